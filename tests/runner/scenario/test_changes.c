/* Params, variants and --set. */
#include <string.h>

#include "tests/runner/scenario/fixture.h"

static const char sized[] =
    STAR("'params': {'size': '$small', 'small': 64, 'end': {'sl': 1}, 'spare': 0}, 'hca': 'ideal',"
         "'traffic': {'a.b': {'pattern': 'permutation', 'size': '$size', 'connection': '$end'}},"
         "'expect': {'verdict': 'ok'},"
         "'variants': {'big': {'set': {'params.size': '1M', 'seed': 5}, 'expect': {'end_ns': 1}},"
         "'other': {}}");

static void the_variant_applies_and_then_the_sets(void)
{
    struct scenario *scenario = accepted(sized, NULL);
    CHECK_EQUAL(scenario->traffic->size_bytes, 64);
    CHECK(!cJSON_HasObjectItem(scenario_resolved(scenario), "variants"));
    scenario_free(scenario);

    struct scenario_changes *changes =
        SETS("seed=6", "traffic.\"a.b\".connection.timeout=$small", "params.small=9");
    changes->variant = "big";
    scenario = accepted(sized, changes);
    CHECK_EQUAL(scenario->traffic->size_bytes, 1 << 20);
    CHECK_EQUAL(scenario->traffic->connection.usual.sl, 1);
    CHECK_EQUAL(scenario->traffic->connection.usual.timeout, 9);
    CHECK_EQUAL(scenario->seed, 6);
    const cJSON *expect = cJSON_GetObjectItem(scenario_resolved(scenario), "expect");
    CHECK(cJSON_HasObjectItem(expect, "end_ns") && !cJSON_HasObjectItem(expect, "verdict"));
    scenario_free(scenario);

    changes->seed = "0xFFFFFFFFFFFFFFFF";
    scenario = accepted(sized, changes);
    CHECK_EQUAL(scenario->seed, UINT64_MAX);
    scenario_free(scenario);
}

static void set_creates_replaces_and_removes(void)
{
    check_same_resolved(
        accepted(STAR("'hca': 'ideal'"), SETS("hca.ack_every=1", "description=a=b, c")),
        accepted(STAR("'hca': {'profile': 'ideal', 'ack_every': 1}, 'description': 'a=b, c'"),
                 NULL));
    check_same_resolved(
        accepted(FLOW("'count': 2"),
                 SETS("traffic.t.count=null", "traffic.t.duration=1us", "traffic.t.pairs.0.1=h2",
                      "traffic.t.pairs.1.0=h3", "traffic.t.pairs.1.1=h4")),
        accepted(
            TRAFFIC("'pattern': 'pairs', 'pairs': [['h0', 'h2'], ['h3', 'h4']], 'duration': '1us'"),
            NULL));
    struct scenario *scenario = accepted(FABRIC("'topology': {'kind': 'custom', 'hosts': ['a', "
                                                "'x'], 'links': [{'between': ['a', 'b']}]}"),
                                         SETS("fabric.topology.hosts.1=b"));
    CHECK_TEXT(scenario->topology.nodes[1].name, "b");
    scenario_free(scenario);
}

static void an_error_names_the_change_that_brought_it(void)
{
    static const char *const cases[][2] = {
        {"params.small=big", "(after --set \"params.small=big\")"},
        {"params.smal=1", "no such param; did you mean \"small\"?"},
        {"hca.ack_evry=1", "hca.ack_evry: unknown key; did you mean \"ack_every\"?"},
        {"traffic.\"a.c\".size=1", "such entry, and a new one needs \"pattern\"; did you mean"},
        {"seed", "use PATH=VALUE"},
        {"a..b=1", "use PATH=VALUE"},
        {"seed.x=1", "seed: it is a single value"},
        {"faults.1.drop.psn=1", "faults.1: this is in a list of 0"},
        {"variants.big.set.seed=1", "a variant cannot be changed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(refusal(sized, SETS("seed=2", cases[i][0], "seed=3")).message, cases[i][1]);
    CHECK(!strstr(refusal(FLOW("'qps': 0"), SETS("seed=2")).message, "--set"));
    CHECK_CONTAINS(refusal(sized, &(struct scenario_changes){.variant = "bog"}).message,
                   "--variant: got \"bog\"; use big or other");
    CHECK_CONTAINS(refusal(sized, &(struct scenario_changes){.seed = "-1"}).message, "--seed: got");
}

static void changing_a_param_that_nothing_uses_is_refused(void)
{
    CHECK_CONTAINS(refusal(sized, SETS("params.spare=1")).message, "params.spare: nothing uses");
}

static void bad_params_and_unchosen_variants_are_refused(void)
{
    static const struct refusal_case cases[] = {
        {STAR("'params': {'size': 1}, 'seed': '$sise'"),
         "seed: '$sise' is not in params; did you mean 'size'?"},
        {STAR("'params': {'a': '$b', 'b': '$a'}"), "no param refers to itself"},
        {STAR("'params': {'a': ['$a', '$a']}"), "params.a.0"},
        {STAR("'variants': {'v': {'sett': {}}}"), "variants.v.sett: unknown key"},
        {STAR("'variants': {'v': {'set': {'fabric.lnk.speed': 1}}}"), "did you mean 'link'?"},
        {STAR("'variants': {'v': {'set': {'a.': 1}}}"), "this is not a path"},
        {STAR("'variants': {'v': {'expect': {'x': {'min': 'a'}}}}"), "variants.v.expect.x.min"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(the_variant_applies_and_then_the_sets),
                     TEST(set_creates_replaces_and_removes),
                     TEST(an_error_names_the_change_that_brought_it),
                     TEST(changing_a_param_that_nothing_uses_is_refused),
                     TEST(bad_params_and_unchosen_variants_are_refused));
}

#include <string.h>

#include "ibtwin/ibtwin.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

#define TWO_HOSTS "\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 2}}"
#define ONE_WRITE                                                                                  \
    "\"traffic\": {\"t\": {\"pattern\": \"pairs\", \"pairs\": [[\"h0\", \"h1\"]], "                \
    "\"size\": 8192, \"count\": 1}}"

#define CHECK_OK(call) CHECK_EQUAL(call, IBTWIN_OK)
#define CHECK_FAILS(simulation, call, status, part)                                                \
    (CHECK_EQUAL(call, status), CHECK_CONTAINS(ibtwin_simulation_error(simulation), part))

static struct ibtwin_simulation *create(const char *json)
{
    struct ibtwin_simulation *simulation;
    REQUIRE(ibtwin_simulation_create(&simulation) == IBTWIN_OK);
    if (json)
        CHECK_OK(ibtwin_scenario_json(simulation, json));
    return simulation;
}

static void add(struct ibtwin_simulation *simulation, const char *name, const char *host,
                ibtwin_program_function *function, void *argument)
{
    struct ibtwin_program_attr attr = {
        .name = name, .host = host, .function = function, .argument = argument};
    CHECK_OK(ibtwin_add_program(simulation, &attr));
}

static double number(struct ibtwin_simulation *simulation, const char *path)
{
    double value = -1;
    CHECK_OK(ibtwin_result_number(simulation, path, &value));
    return value;
}

static const char *text(struct ibtwin_simulation *simulation, const char *path)
{
    const char *value = "";
    CHECK_OK(path ? ibtwin_result_text(simulation, path, &value)
                  : ibtwin_result_json(simulation, &value));
    return value;
}

static void compute_1_ms(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    ibtwin_compute(self, IBTWIN_MS);
}

static void a_scenario_can_be_built_from_nothing(void)
{
    struct ibtwin_simulation *simulation = create(NULL);
    CHECK_FAILS(simulation, ibtwin_run(simulation), IBTWIN_EINVAL, "fabric");
    CHECK_FAILS(simulation, ibtwin_scenario_set(simulation, "seed=1", "2"), IBTWIN_EINVAL, "path");
    CHECK_OK(ibtwin_scenario_set(simulation, "fabric.topology.kind", "direct"));
    CHECK_OK(ibtwin_scenario_set(simulation, "hosts.h0", "{\"cores\": 1}"));
    add(simulation, "a", "h0", compute_1_ms, NULL);
    add(simulation, "b", "h0", compute_1_ms, NULL);
    CHECK_OK(ibtwin_run(simulation));
    CHECK_EQUAL(number(simulation, "end_ns"), 2000000);
    CHECK_OK(ibtwin_scenario_set(simulation, "hosts.h0.cores", "2"));
    CHECK_OK(ibtwin_run(simulation));
    CHECK_EQUAL(number(simulation, "end_ns"), 1000000);
    ibtwin_simulation_free(simulation);
}

static void results_are_read_by_path(void)
{
    struct ibtwin_simulation *simulation = create("{" TWO_HOSTS "," ONE_WRITE "}");
    double value;
    CHECK_FAILS(simulation, ibtwin_result_number(simulation, "seed", &value), IBTWIN_EINVAL,
                "no results");
    CHECK_OK(ibtwin_scenario_seed(simulation, UINT64_MAX));
    CHECK_OK(ibtwin_run(simulation));
    CHECK_EQUAL(number(simulation, "traffic.t.bytes"), 8192);
    CHECK_EQUAL(number(simulation, "finding_counts.mtu_mismatch"), 0);
    CHECK_TEXT(text(simulation, "traffic.t.bytes"), "8192");
    CHECK_TEXT(text(simulation, "seed"), "18446744073709551615");
    CHECK_FAILS(simulation, ibtwin_result_number(simulation, "verdict", &value), IBTWIN_EINVAL,
                "not a number");
    CHECK_FAILS(simulation, ibtwin_result_number(simulation, "traffic.u.bytes", &value),
                IBTWIN_ENOENT, "traffic.u.bytes");
    CHECK_FAILS(simulation, ibtwin_result_number(simulation, NULL, &value), IBTWIN_EINVAL, "NULL");
    ibtwin_simulation_free(simulation);
}

static void a_file_with_a_variant_is_run_and_saved(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("s.json", "{" TWO_HOSTS "," ONE_WRITE ", \"expect\": {\"traffic.t.messages\": 1},"
                            "\"variants\": {\"two\": {\"set\": {\"traffic.t.count\": 2}}}}");
    struct ibtwin_simulation *simulation = create(NULL);
    bool passed = false;
    CHECK_OK(ibtwin_scenario_file(simulation, "s.json"));
    CHECK_OK(ibtwin_run(simulation));
    CHECK(!ibtwin_result_passed(simulation, &passed) && passed);
    CHECK_TEXT(scratch_list(&scratch, "."), "s.json ");

    CHECK_FAILS(simulation, ibtwin_set_output(simulation, "out", "pakets"), IBTWIN_EINVAL,
                "\"packets\"");
    CHECK_FAILS(simulation, ibtwin_set_output(simulation, NULL, "pcap"), IBTWIN_EINVAL, "folder");
    CHECK_OK(ibtwin_set_output(simulation, "out", "packets"));
    CHECK_OK(ibtwin_scenario_variant(simulation, "two"));
    CHECK_OK(ibtwin_run(simulation));
    CHECK(!ibtwin_result_passed(simulation, &passed) && !passed);
    struct ibtwin_expectation expectation = {0};
    CHECK_OK(ibtwin_result_expectation(simulation, 0, &expectation));
    CHECK(!expectation.holds);
    CHECK_TEXT(expectation.got, "2");
    CHECK_EQUAL(ibtwin_result_expectation(simulation, 1, &expectation), IBTWIN_ENOENT);
    CHECK_TEXT(scratch_read(&scratch, "out/summary.json"), text(simulation, NULL));
    CHECK_CONTAINS(scratch_list(&scratch, "out"), "packets.csv");
    CHECK_CONTAINS(scratch_read(&scratch, "out/report.html"), "ok: 2 messages completed");
    CHECK_CONTAINS(scratch_read(&scratch, "out/report.html"), "<svg class=\"map\"");

    CHECK_OK(ibtwin_set_output(simulation, "s.json/out", NULL));
    CHECK_FAILS(simulation, ibtwin_run(simulation), IBTWIN_EMACHINE, "s.json");
    CHECK_EQUAL(ibtwin_result_passed(simulation, &passed), IBTWIN_EINVAL);
    ibtwin_simulation_free(simulation);
    scratch_leave(&scratch);
}

static void a_ladder_can_be_limited(void)
{
    struct scratch scratch = scratch_enter();
    struct ibtwin_simulation *simulation = create("{" TWO_HOSTS "," ONE_WRITE "}");
    CHECK_OK(ibtwin_set_output(simulation, "out", "ladder"));
    CHECK_OK(ibtwin_set_trace_limits(simulation, &(struct ibtwin_trace_limits){.connection = "u"}));
    CHECK_FAILS(simulation, ibtwin_run(simulation), IBTWIN_EINVAL, "no connection");
    CHECK_OK(ibtwin_set_trace_limits(simulation,
                                     &(struct ibtwin_trace_limits){.connection = "t", .steps = 1}));
    CHECK_OK(ibtwin_run(simulation));
    CHECK_CONTAINS(scratch_read(&scratch, "out/ladder.txt"), "Cut off after step 1");
    CHECK_OK(ibtwin_set_trace_limits(simulation, NULL));
    CHECK_OK(ibtwin_run(simulation));
    CHECK_CONTAINS(scratch_read(&scratch, "out/ladder.txt"), "Write completes");
    ibtwin_simulation_free(simulation);
    scratch_leave(&scratch);
}

static void programs_need_a_host_and_a_name_of_their_own(void)
{
    static const struct {
        const char *name, *host, *complaint;
    } cases[] = {{"ours", "h0", "\"ours\": another"},
                 {"theirs", "h0", "\"theirs\": another"},
                 {"new", "h2", "no host is named \"h2\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ibtwin_simulation *simulation =
            create("{" TWO_HOSTS ", \"programs\": {\"theirs\": {\"host\": \"h1\", "
                   "\"steps\": [{\"sleep\": \"1us\"}]}}}");
        struct ibtwin_program_attr idle = {.name = "idle", .host = "h0"};
        CHECK_FAILS(simulation, ibtwin_add_program(simulation, &idle), IBTWIN_EINVAL,
                    "no function");
        add(simulation, "ours", "h1", compute_1_ms, NULL);
        add(simulation, cases[i].name, cases[i].host, compute_1_ms, NULL);
        CHECK_FAILS(simulation, ibtwin_run(simulation), IBTWIN_EINVAL, cases[i].complaint);
        ibtwin_simulation_free(simulation);
    }
}

static void sleep_at_random(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    ibtwin_sleep(self, IBTWIN_MS + ibtwin_random(self, IBTWIN_MS));
}

static void simulations_in_turn_repeat_exactly(void)
{
    struct ibtwin_simulation *first = NULL;
    for (uint64_t i = 0; i < 40; i++) {
        struct ibtwin_simulation *simulation = create("{" TWO_HOSTS "," ONE_WRITE "}");
        add(simulation, "sleeper", "h1", sleep_at_random, NULL);
        CHECK_OK(ibtwin_scenario_seed(simulation, i % 2));
        CHECK_OK(ibtwin_run(simulation));
        if (!first) {
            first = simulation;
            continue;
        }
        if (i % 2)
            CHECK(number(simulation, "end_ns") != number(first, "end_ns"));
        else
            CHECK_TEXT(text(simulation, NULL), text(first, NULL));
        ibtwin_simulation_free(simulation);
    }
    ibtwin_simulation_free(first);
}

static void meddle_then_fail(struct ibtwin_program *self, void *own_simulation)
{
    CHECK_EQUAL(ibtwin_run(own_simulation), IBTWIN_EBUSY);
    CHECK_EQUAL(ibtwin_simulation_free(own_simulation), IBTWIN_EBUSY);
    struct ibtwin_simulation *inner = create("{" TWO_HOSTS "}");
    add(inner, "inner", "h0", compute_1_ms, NULL);
    CHECK_FAILS(inner, ibtwin_run(inner), IBTWIN_EINVAL, "in turn");
    ibtwin_simulation_free(inner);
    ibtwin_assert(self, false, "pigs fly");
}

static void a_program_can_fail_its_run_but_not_start_one(void)
{
    struct ibtwin_simulation *simulation = create("{" TWO_HOSTS "}");
    add(simulation, "meddler", "h0", meddle_then_fail, simulation);
    CHECK_OK(ibtwin_run(simulation));
    enum ibtwin_verdict verdict = IBTWIN_VERDICT_OK;
    CHECK_OK(ibtwin_result_verdict(simulation, &verdict));
    CHECK_EQUAL(verdict, IBTWIN_VERDICT_ASSERTION_FAILED);
    bool is_told = false;
    struct ibtwin_finding finding;
    for (size_t i = 0; !ibtwin_result_finding(simulation, i, &finding); i++)
        is_told |= strstr(finding.message, "pigs fly") && strcmp(finding.severity, "error") == 0;
    CHECK(is_told);
    ibtwin_simulation_free(simulation);
}

static void address_on_roce(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    static const uint8_t second_host[16] = {[10] = 0xFF, 0xFF, 10, 0, 0, 2};
    struct ibtwin_ah_attr attr = {.dlid = 9};
    union ibtwin_gid own;
    struct ibtwin_pd *pd;
    struct ibtwin_ah *ah;
    uint16_t pkey;
    CHECK_OK(ibtwin_find_lid(self, "h1", &attr.dlid));
    CHECK_OK(ibtwin_find_gid(self, "h1", &attr.grh.dgid));
    CHECK_OK(ibtwin_query_gid(self, 0, &own));
    CHECK(attr.dlid == 0 && memcmp(attr.grh.dgid.raw, second_host, 16) == 0);
    CHECK(memcmp(own.raw, second_host, 15) == 0 && own.raw[15] == 1);
    CHECK_EQUAL(ibtwin_find_gid(self, "s0", &own), IBTWIN_ENOENT);
    CHECK_EQUAL(ibtwin_query_pkey(self, 1, &pkey), IBTWIN_EINVAL);
    CHECK_OK(ibtwin_default_pd(self, &pd));
    CHECK_EQUAL(ibtwin_create_ah(self, pd, &attr, &ah), IBTWIN_EINVAL);
    attr.is_global = 1;
    CHECK_OK(ibtwin_create_ah(self, pd, &attr, &ah));
}

static void roce_needs_a_gid(void)
{
    struct ibtwin_simulation *simulation = create("{" TWO_HOSTS "}");
    CHECK_OK(ibtwin_scenario_set(simulation, "fabric.kind", "roce"));
    add(simulation, "a", "h0", address_on_roce, NULL);
    CHECK_OK(ibtwin_run(simulation));
    CHECK_EQUAL(number(simulation, "finding_counts.lid_on_roce"), 1);
    ibtwin_simulation_free(simulation);
}

int main(void)
{
    return RUN_TESTS(TEST(roce_needs_a_gid), TEST(a_scenario_can_be_built_from_nothing),
                     TEST(results_are_read_by_path), TEST(a_file_with_a_variant_is_run_and_saved),
                     TEST(a_ladder_can_be_limited),
                     TEST(programs_need_a_host_and_a_name_of_their_own),
                     TEST(simulations_in_turn_repeat_exactly),
                     TEST(a_program_can_fail_its_run_but_not_start_one));
}

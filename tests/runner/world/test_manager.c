#include <string.h>

#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define TREE(sm) "'hca':'ideal','fabric':{'topology':{'kind':'fat_tree','radix':4},'sm':{" sm "}}"
#define COLD TREE("'start':'cold'")
#define SHIFT(timeout)                                                                             \
    TRAFFIC("'pattern':'shift','by':2,'size':'1MiB','count':1,'connection':{'timeout':" timeout "}")
#define FAULTS(list) ",'faults':[" list "]"
#define PULL "{'link_down':['leaf0','spine1'],'at':'20us'}"
#define PROGRAM(host, steps) ",'programs':{'p':{'host':'" host "','steps':[" steps "]}}"
#define SLEEP(time) PROGRAM("h3", "{'sleep':'" time "'}")

static const struct sweep_result *last_sweep(const struct results *results)
{
    const struct sweep_result *sweep = results->sweeps;
    REQUIRE(sweep);
    while (sweep->next)
        sweep = sweep->next;
    return sweep;
}

static void a_configured_subnet_at_rest_sends_nothing(void)
{
    const struct results *results = simulate(TREE("'hosts':['h0','h7']") SLEEP("1000s"));
    CHECK(!results->sweeps);
    CHECK_EQUAL(results->totals.packets, 0);
    CHECK_BETWEEN(results->totals.events, 1, 2);
}

static void a_cold_start_only_shifts_what_follows(void)
{
    static const char *const loads[] = {
        SHIFT("14"), SLEEP("3us"),
        TRAFFIC("'pattern':'uniform','load':0.3,'size':4096,'start':'5us','duration':'40us'"),
        PROGRAM("h3", "{'wait_event':'PORT_ERR'}") FAULTS("{'link_down':['h3','*'],'at':'7us'}")};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        uint64_t configured_ps = simulate(TREE("") "%s", loads[i])->end_ps;
        const struct results *results = simulate(COLD "%s", loads[i]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->end_ps, last_sweep(results)->end_ps + configured_ps);
    }
}

static void a_cold_subnet_comes_up_with_nothing_to_run(void)
{
    const struct results *results = simulate(COLD);
    CHECK_EQUAL(results->end_ps, last_sweep(results)->end_ps);
    CHECK(!results->software->events);
    /* 6 switches learn of 14 LIDs. */
    CHECK_EQUAL(results->sweeps->routes_changed, 6 * 14);
    CHECK(
        simulate("'fabric':{'topology':{'kind':'direct'},'sm':{'start':'cold'}}" PAIR("'count':1"))
            ->verdict == VERDICT_OK);
}

static void faults_hit_management_packets(void)
{
    const struct results *results = simulate(COLD FAULTS("{'drop':{'from':'h0','nth':3}}"));
    CHECK_BETWEEN(last_sweep(results)->end_ps, 200 * PS_PER_MS, 202 * PS_PER_MS);
}

static void a_trap_brings_new_routes_before_the_first_retry(void)
{
    static const char *const faults[] = {PULL, "{'kill':'spine1','at':'20us'}"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const struct results *results = simulate(TREE("") SHIFT("12") FAULTS("%s"), faults[i]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK(results->totals.retransmitted > 0);
        CHECK_BETWEEN(last_sweep(results)->end_ps, 20 * PS_PER_US, PS_PER_MS);
        CHECK(last_sweep(results)->routes_changed > 0);
    }
}

static void a_lost_trap_is_made_up_for_after_ten_seconds(void)
{
    /* No cable joins the switches, so the trap cannot get to h0. */
    const struct results *results =
        simulate("'fabric':{'topology':{'kind':'custom','hosts':['h0','h3'],'switches':['a','b'],"
                 "'links':[{'between':['h0','a']},{'between':['h3','b']}]}}" SLEEP("11s")
                     FAULTS("{'link_down':['h3','b'],'at':'1s'}"));
    CHECK_EQUAL(last_sweep(results)->start_ps, 10 * PS_PER_S);
}

/* Each leaf keeps two spines, so that the switches are left in one ring. */
static const struct findings *cut_tree_to_a_ring(const char *engine)
{
    struct arena arena = {0};
    const char *faults = "";
    for (uint32_t leaf = 0; leaf < 8; leaf++)
        for (uint32_t step = 2; faults && step < 8; step++)
            faults = arena_format(&arena, "%s,{'link_down':['leaf%u','spine%u']}", faults, leaf,
                                  (leaf + step) % 8);
    REQUIRE(faults);
    const struct results *results =
        simulate("'fabric':{'topology':{'kind':'fat_tree','radix':16,'hosts':64},"
                 "'routing':'%s'}" SLEEP("11s") FAULTS("%s"),
                 engine, faults + 1);
    arena_free(&arena);
    return &results->findings;
}

static void another_engine_is_never_used_silently(void)
{
    CHECK(findings_count(cut_tree_to_a_ring("ftree"), "reroute_fallback") > 0);
    CHECK_EQUAL(findings_count(cut_tree_to_a_ring("auto"), "engine_changed"), 1);
}

static void a_credit_loop_that_a_sweep_makes_is_foretold(void)
{
    /* Shortest paths go all the way round a ring of 16 switches. */
    CHECK_EQUAL(findings_count(cut_tree_to_a_ring("minhop"), "reroute_loop_possible"), 1);
    /* The whole tree needed one lane, and the connections stay on it. */
    CHECK_EQUAL(findings_count(cut_tree_to_a_ring("dfsssp"), "reroute_loop_possible"), 1);
    CHECK_EQUAL(findings_count(cut_tree_to_a_ring("updn"), "reroute_loop_possible"), 0);
    /* A ring with one cut is a line, and a new LID moves no path. */
    const struct results *results = simulate(
        "'fabric':{'topology':{'kind':'ring','switches':8},'routing':'dfsssp','sm':{'lmc':1,"
        "'start':'cold'}}" SLEEP("11s") FAULTS("{'set_lid':'h2','to':200},"
                                               "{'link_down':['s3','s4'],'at':'1s'}"));
    CHECK(last_sweep(results)->start_ps > PS_PER_S && last_sweep(results)->routes_changed > 0);
    CHECK(!results->findings.first);
}

static void all_traffic_keeps_the_lids_of_the_start(void)
{
    static const char *const patterns[] = {"'all_to_all'", "'uniform','load':0.1"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        const struct results *results =
            simulate(TREE("") TRAFFIC("'pattern':%s,'hosts':['h1','h2'],'size':8,'start':'1s'")
                         FAULTS("{'set_lid':'h2','to':99}"),
                     patterns[i]);
        CHECK_EQUAL(results->verdict, VERDICT_ERROR);
        CHECK_EQUAL(findings_count(&results->findings, "no_route"), 1);
    }
}

static void a_host_that_never_got_a_lid_is_named_as_such(void)
{
    const struct results *results =
        simulate(COLD TRAFFIC("'pattern':'pairs','pairs':[['h1','h2']],'size':8")
                     FAULTS("{'drop':{'from':'h2','probability':1}}"));
    bool is_named = false;
    for (const struct finding *each = results->findings.first; each; each = each->next)
        is_named |= strstr(each->message, "no subnet manager has given h2 a LID") != NULL;
    CHECK(is_named);
}

static void a_flap_raises_both_port_events(void)
{
    const struct results *results = simulate(
        TREE("") PROGRAM("h3", "{'wait_event':'PORT_ERR'},{'wait_event':'PORT_ACTIVE'}")
            FAULTS("{'link_down':['h3','*'],'at':'1ms'},{'link_up':['h3','*'],'at':'1s'}"));
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_BETWEEN(results->end_ps, PS_PER_S, PS_PER_S + PS_PER_MS);
}

static void the_master_survives_a_flap_of_its_own_link(void)
{
    const struct results *results = simulate(TREE("") SHIFT("14") FAULTS(
        "{'link_down':['h0','*'],'at':'10us'},{'link_up':['h0','*'],'at':'1ms'}"));
    CHECK_EQUAL(results->verdict, VERDICT_OK);
}

static void traffic_goes_on_without_a_manager_but_is_not_rerouted(void)
{
    CHECK_EQUAL(simulate(TREE("") SHIFT("14") FAULTS("{'stop_sm':'h0'}"))->verdict, VERDICT_OK);
    const struct results *results = simulate(TREE("") SHIFT("14") FAULTS("{'stop_sm':'h0'}," PULL));
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK(!results->sweeps);
}

static void the_best_standby_takes_over_after_forty_seconds(void)
{
    static const char *const faults[] = {"{'stop_sm':'h0'}", "{'kill':'h0'}"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const struct results *results =
            simulate(TREE("'hosts':['h0','h6','h2']") SLEEP("200s") FAULTS("%s"), faults[i]);
        CHECK(last_sweep(results) == results->sweeps);
        CHECK_EQUAL(results->sweeps->master, 6);
        CHECK_BETWEEN(results->sweeps->end_ps, 40 * PS_PER_S, 41 * PS_PER_S);
    }
}

static void a_healed_subnet_has_one_master_again(void)
{
    const struct results *results = simulate(
        TREE("'hosts':['h0','h6']") PROGRAM("h3", "{'wait_event':'LID_CHANGE'},{'sleep':'100s'}")
            FAULTS("{'link_down':['leaf0','spine*']},{'link_up':['leaf0','spine*'],'at':'55s'},"
                   "{'set_lid':'h3','to':99,'at':'70s'}"));
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    uint32_t by_standby = 0;
    for (const struct sweep_result *sweep = results->sweeps; sweep; sweep = sweep->next)
        by_standby += sweep->master == 6;
    CHECK_EQUAL(by_standby, 1);
    CHECK_EQUAL(last_sweep(results)->master, 0);
}

static void a_new_lid_is_an_event_and_the_current_value(void)
{
    static const char *const hosts[] = {"h0", "h3"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const struct results *results =
            simulate(TREE("") PROGRAM("%s", "{'wait_event':'LID_CHANGE'},{'assert':'lid(%s)==999'},"
                                            "{'wait_event':'PORT_ERR'},{'sleep':'1ms'}")
                         FAULTS("{'set_lid':'%s','to':999},{'link_down':['%s','*'],'at':'1s'}"),
                     hosts[i], hosts[i], hosts[i], hosts[i]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        /* Each switch drops one entry and gains one, and traps still find the master. */
        CHECK_EQUAL(results->sweeps->routes_changed, 2 * 6);
        CHECK(last_sweep(results)->start_ps >= PS_PER_S);
    }
}

static void a_stall_is_judged_only_when_the_manager_is_done(void)
{
    const struct results *results = simulate(TREE("'hosts':['h0','h6']") PROGRAM(
        "h3", "{'wait_event':'CQ_ERR'}") FAULTS("{'stop_sm':'h0'}"));
    CHECK_EQUAL(results->verdict, VERDICT_DEADLOCK);
    CHECK_EQUAL(last_sweep(results)->master, 6);
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_configured_subnet_at_rest_sends_nothing),
        TEST(a_cold_start_only_shifts_what_follows),
        TEST(a_cold_subnet_comes_up_with_nothing_to_run), TEST(faults_hit_management_packets),
        TEST(a_trap_brings_new_routes_before_the_first_retry),
        TEST(a_lost_trap_is_made_up_for_after_ten_seconds), TEST(a_flap_raises_both_port_events),
        TEST(another_engine_is_never_used_silently),
        TEST(a_credit_loop_that_a_sweep_makes_is_foretold),
        TEST(all_traffic_keeps_the_lids_of_the_start),
        TEST(a_host_that_never_got_a_lid_is_named_as_such),
        TEST(the_master_survives_a_flap_of_its_own_link),
        TEST(traffic_goes_on_without_a_manager_but_is_not_rerouted),
        TEST(the_best_standby_takes_over_after_forty_seconds),
        TEST(a_healed_subnet_has_one_master_again),
        TEST(a_new_lid_is_an_event_and_the_current_value),
        TEST(a_stall_is_judged_only_when_the_manager_is_done));
}

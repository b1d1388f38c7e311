/* ibtwin check as a health report, ibtwin show, and fabric.qos. */
#include <string.h>
#include <sys/stat.h>

#include "tests/runner/cli/program.h"

#define TREE "--set=fabric.topology={\"kind\": \"fat_tree\", \"radix\": 8}"
#define CHANGE(change) "--set=fabric.changes=[" change "]"
#define FROM_FILES                                                                                 \
    "--set=fabric.topology={\"kind\": \"file\", \"path\": \"net\", \"tables\": \"dumps\"}"
#define ADAPTIVE "--set=fabric.adaptive_routing=true"
#define FROM_CONF "--set=fabric.qos.file=opensm.conf"

static void a_tree_s_tiers_and_weak_spots_are_found(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out = IBTWIN(&scratch, "check", "s.json", TREE, "--json").out;
    CHECK_CONTAINS(out, "\"findings\": []");
    CHECK_CONTAINS(out, "\"worst_oversubscription\": 1");
    /* A leaf's 4 hosts reach 28 others over 4 uplinks. */
    CHECK_CONTAINS(out, "\"max_routes_per_link\": 28,");
    const char *removal = CHANGE("{\"remove\": [\"leaf2\", \"spine1\"]}");
    out = IBTWIN(&scratch, "check", "s.json", TREE, removal).out;
    CHECK_CONTAINS(out, ": 1 finding\n");
    CHECK_CONTAINS(out, "\"leaf2\" has 3 uplinks for 4 hosts, where others have 4");
    CHECK_CONTAINS(out, "1.33:1");
    const char *slowing = CHANGE("{\"change\": [\"leaf0\", \"spine0\"], \"speed\": \"1xEDR\"}, "
                                 "{\"change\": [\"leaf1\", \"h4\"], \"speed\": \"4xFDR\"}, "
                                 "{\"change\": [\"leaf7\", \"*\"], \"speed\": \"4xQDR\"}");
    out = IBTWIN(&scratch, "check", "s.json", TREE, slowing).out;
    CHECK_CONTAINS(out, ": 2 findings\n");
    CHECK_CONTAINS(out, "runs at 1xEDR, narrower than its neighbours at 4xEDR");
    CHECK_CONTAINS(out, "leaf1[1] -> h4[1] runs at 4xFDR, slower");
    scratch_leave(&scratch);
}

static void a_ring_has_a_loop_and_no_tiers(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out = IBTWIN(&scratch, "check", "s.json", "--json", "--routing=minhop",
                             "--set=fabric.topology={\"kind\": \"ring\", \"switches\": 5}")
                          .out;
    CHECK_CONTAINS(out, "\"tiers\": []");
    CHECK_CONTAINS(out, "The routes let 5 links wait");
    CHECK(!strstr(out, "credit_loop_possible"));
    scratch_leave(&scratch);
}

static void what_is_shown_is_read_back_and_followed(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *net = IBTWIN(&scratch, "show", "ibnetdiscover", "s.json", TREE).out;
    const char *tables = IBTWIN(&scratch, "show", "dump_fts", "s.json", TREE).out;
    CHECK_CONTAINS(tables, "0x0001 001 : (Channel Adapter portguid ");
    scratch_write("net", net);
    REQUIRE(mkdir("dumps", 0700) == 0);
    scratch_write("dumps/all", tables);
    CHECK_CONTAINS(IBTWIN(&scratch, "run", "s.json", FROM_FILES, "--out=first").out,
                   "32 hosts, 12 switches, 64 cables, file routing");

    scratch_write("dumps/all", "Unicast lids [0x0-0x2c] of switch Lid 33 guid 0x0 (leaf0):\n");
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", FROM_FILES, "--out=cut").status, 1);
    struct outcome check = IBTWIN(&scratch, "check", "net", "--tables=dumps");
    CHECK_EQUAL(check.status, 1);
    CHECK_CONTAINS(check.out, "Line 1 of all starts the table of \"leaf0\", which is cut short");
    CHECK_CONTAINS(check.out, "none for 992 ordered pairs");

    CHECK_TEXT(IBTWIN(&scratch, "show", "ibnetdiscover", "first").out, net);
    CHECK_TEXT(IBTWIN(&scratch, "show", "dump_fts", "first").out, tables);
    CHECK_CONTAINS(IBTWIN(&scratch, "show", "dump_ft", "net").err, "did you mean \"dump_fts\"");
    CHECK_CONTAINS(IBTWIN(&scratch, "check", "net", "--tables=net").err, "no line starts");
    scratch_leave(&scratch);
}

static void only_lanes_in_use_are_called_starved(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *qos = "--set=fabric.qos={\"sl2vl\": [0, 1, 15], \"vlarb_low\": []}";
    CHECK_CONTAINS(IBTWIN(&scratch, "check", "s.json", qos).out, ": 0 findings");
    CHECK_CONTAINS(IBTWIN(&scratch, "check", "s.json", qos, "--set=traffic.t.connection.sl=1").out,
                   "SL 1 maps to VL 1, which has no weight");
    const char *bare = IBTWIN(&scratch, "check", "s.json", qos, "--set=traffic=null").out;
    CHECK_CONTAINS(bare, ": 2 findings");
    CHECK_CONTAINS(bare, "SL 2 maps to VL 15, so its packets are discarded");
    scratch_leave(&scratch);
}

static void a_configuration_file_becomes_tables_in_the_result(void)
{
    struct scratch scratch = enter_with_scenario();
    scratch_write("opensm.conf", "qos TRUE\nqos_vlarb_high (null)\nqos_vlarb_low 1:0x40\n");
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", FROM_CONF, "--out=a").status, 0);
    IBTWIN(&scratch, "run", "s.json", "--set=fabric.qos.vlarb_low=[[1, 64]]", "--out=b");
    const char *tables = strstr(scratch_read(&scratch, "b/scenario.json"), "\"enabled\"");
    REQUIRE(tables);
    CHECK_CONTAINS(scratch_read(&scratch, "a/scenario.json"), tables);
    scratch_write("opensm.conf", "qos FALSE\nqos_vlarb_high 1:4\n");
    struct outcome run = IBTWIN(&scratch, "run", "s.json", FROM_CONF, "--out=a");
    CHECK_EQUAL(run.status, 0);
    CHECK_CONTAINS(run.out, "note: qos_off");
    CHECK_CONTAINS(IBTWIN(&scratch, "check", "s.json", "--set=fabric.qos.vlarb_low=[[15, 1]]").err,
                   "fabric.qos.vlarb_low.0.0: got 15");
    scratch_leave(&scratch);
}

static const char *summary_twice(struct scratch *scratch, const char *first, const char *second)
{
    const char *summary = IBTWIN(scratch, "run", "s.json", first, second, "--json", "--out=a").out;
    CHECK_TEXT(IBTWIN(scratch, "run", "a/scenario.json", "--json", "--out=b").out, summary);
    return summary;
}

static void the_resolved_scenario_repeats_the_run(void)
{
    struct scratch scratch = enter_with_scenario();
    scratch_write("opensm.conf", "qos TRUE\nqos_ca_high_limit 6\n");
    CHECK_CONTAINS(summary_twice(&scratch, FROM_CONF, TREE), "qos_setting_unused");
    CHECK_CONTAINS(summary_twice(&scratch, ADAPTIVE, "--set=traffic.t.connection.type=uc"),
                   "\"ok\"");
    scratch_leave(&scratch);
}

static void loops_that_the_engine_cannot_see_are_foretold(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *ring = "--set=fabric={\"routing\": \"dfsssp\", \"topology\": {\"kind\": \"ring\", "
                       "\"switches\": 7}}";
    static const char *const spoilers[] = {"--set=fabric.qos.sl2vl=[0, 0]",
                                           "--set=traffic.t.connection.sl=3"};
    for (size_t i = 0; i < COUNT_OF(spoilers); i++) {
        CHECK_CONTAINS(IBTWIN(&scratch, "check", "s.json", ring, spoilers[i]).out,
                       "The routes let 7 links wait");
        CHECK_CONTAINS(summary_twice(&scratch, ring, spoilers[i]), "credit_loop_possible");
    }
    CHECK_CONTAINS(summary_twice(&scratch, ring, "--set=fabric.qos.sl2vl=[4, 5]"),
                   "\"findings\": []");

    scratch_write("net", IBTWIN(&scratch, "show", "ibnetdiscover", "s.json", ring).out);
    scratch_write("dumps", IBTWIN(&scratch, "show", "dump_fts", "s.json", ring).out);
    CHECK_CONTAINS(summary_twice(&scratch, FROM_FILES, "--seed=1"), "credit_loop_possible");

    CHECK_CONTAINS(summary_twice(&scratch, ring, ADAPTIVE), "adaptive_loop_possible");
    CHECK_CONTAINS(IBTWIN(&scratch, "check", "s.json", ring, ADAPTIVE).out,
                   "adaptive_loop_possible");
    CHECK(!strstr(summary_twice(&scratch, TREE, ADAPTIVE), "loop_possible"));
    scratch_leave(&scratch);
}

static void ends_that_differ_in_placement_draw_a_warning(void)
{
    struct scratch scratch = enter_with_scenario();
    static const char *const ends[] = {
        "--set=traffic.t.connection.at.h0.out_of_order_placement=false",
        "--set=traffic.t.connection.at.h1.out_of_order_placement=false"};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *message = i ? "only h0 has out_of_order" : "only h1 has out_of_order";
        CHECK_CONTAINS(summary_twice(&scratch, ADAPTIVE, ends[i]), message);
        CHECK_CONTAINS(IBTWIN(&scratch, "check", "s.json", ADAPTIVE, ends[i]).out, message);
    }
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_tree_s_tiers_and_weak_spots_are_found), TEST(a_ring_has_a_loop_and_no_tiers),
        TEST(what_is_shown_is_read_back_and_followed), TEST(only_lanes_in_use_are_called_starved),
        TEST(a_configuration_file_becomes_tables_in_the_result),
        TEST(the_resolved_scenario_repeats_the_run),
        TEST(ends_that_differ_in_placement_draw_a_warning),
        TEST(loops_that_the_engine_cannot_see_are_foretold));
}

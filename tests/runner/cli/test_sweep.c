/* ibtwin sweep: its table, its requirements and its bad input. */
#include <stdlib.h>
#include <string.h>

#include "tests/runner/cli/sweep_fixture.h"

/*
 * Each of 12 hosts writes to the one six further on, which is on another leaf. With radix 8, 1:1
 * needs 3 leaves and 4 spines, and 3:1 needs 2 leaves and 2 spines and gives a third of 100 Gb/s.
 */
#define TREE                                                                                       \
    "--set=fabric.topology={\"kind\": \"fat_tree\", \"radix\": 8, \"levels\": 2, \"hosts\": 12}",  \
        "--set=traffic.t={\"pattern\": \"shift\", \"by\": 6, \"size\": \"256KiB\"}",               \
        "--vary=fabric.topology.oversubscription=1,3"

static void the_first_vary_changes_slowest_and_seeds_fastest(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome swept = SWEEP("--vary=traffic.t.size=1,2KiB", "--vary=traffic.t.count=3,4",
                                 "--seeds=2", "--seed=7", "--json", "--out=a", "--jobs=3");
    CHECK_EQUAL(swept.status, 0);
    CHECK_CONTAINS(swept.out, "\"traffic.t.size\": \"2KiB\",\n        \"traffic.t.count\": 4\n");
    CHECK_EQUAL(count_parts(swept.out, "\"bytes\": 8192,"), 2);
    const char *csv = scratch_read(&scratch, "a/sweep.csv");
    CHECK_CONTAINS(csv, "traffic.t.size,traffic.t.count,seed,verdict,fabric.hosts,");
    static const char *const rows[] = {"\n1,3,7,ok,", "\n1,3,8,ok,", "\n1,4,7,ok,",
                                       "\n2KiB,3,7,ok,"};
    const char *at = csv;
    for (size_t i = 0; at && i < COUNT_OF(rows); i++)
        at = strstr(at, rows[i]);
    CHECK(at != NULL);
    CHECK_EQUAL(count_parts(csv, "\n"), 9);
    CHECK_TEXT(SWEEP("--vary=traffic.t.size=1,2KiB", "--vary=traffic.t.count=3,4", "--seeds=2",
                     "--seed=7", "--json", "--out=b", "--jobs=1")
                   .out,
               swept.out);
    CHECK_TEXT(scratch_read(&scratch, "b/sweep.csv"), csv);
    scratch_leave(&scratch);
}

static void the_cheapest_passing_plan_is_named(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome both = SWEEP(TREE, "--require=traffic.t.flow_gbps.mean>25Gb/s");
    CHECK_EQUAL(both.status, 0);
    CHECK_CONTAINS(both.out, "2 of 2 meet");
    CHECK_CONTAINS(both.out, "with 4 switches and 16 cables: fabric.topology.oversubscription=3\n");
    struct outcome one = SWEEP(TREE, "--require", "traffic.t.flow_gbps.mean >= 5GB/s");
    CHECK_CONTAINS(one.out, "with 7 switches and 24 cables: fabric.topology.oversubscription=1\n");
    CHECK_CONTAINS(one.out, "  fail\n");
    CHECK_CONTAINS(one.out, "] -> spine");
    CHECK_CONTAINS(one.err, "Ran 0 cases and reused 2");
    struct outcome none = SWEEP(TREE, "--require=traffic.t.flow_gbps.mean>40",
                                "--require=fabric.switches=4", "--json");
    CHECK_EQUAL(none.status, 1);
    CHECK_CONTAINS(none.out, "\"cheapest\": null");
    scratch_leave(&scratch);
}

static void a_narrow_table_keeps_the_rates_of_other_entries(void)
{
    struct scratch scratch = enter_with_scenario();
    setenv("COLUMNS", "100", 1);
    const char *out =
        SWEEP(TREE, "--set=traffic.first_job={\"pattern\": \"permutation\"}",
              "--set=traffic.second_job={\"pattern\": \"permutation\"}", "--seeds=3",
              "--vary=traffic.t.connection.sl=0,1", "--require=traffic.t.latency_ns.p99<1s")
            .out;
    unsetenv("COLUMNS");
    CHECK_CONTAINS(out, "first_job  second_job\n");
    CHECK_CONTAINS(out, " gbps        gbps  result\n");
    CHECK_CONTAINS(out, "  ~");
    CHECK_BETWEEN(strstr(out, "result\n") - strchr(out, '\n'), 0, 100 - strlen("result") + 1);
    scratch_leave(&scratch);
}

static void cables_decide_between_equal_numbers_of_switches(void)
{
    struct scratch scratch = enter_with_scenario();
    CHECK_CONTAINS(SWEEP("--vary=fabric.topology.hosts=4,2,3", "--require=traffic.t.bytes=4KiB",
                         "--require=finding_counts.credit_loop=0")
                       .out,
                   "with 1 switch and 2 cables: fabric.topology.hosts=2\n");
    scratch_leave(&scratch);
}

static void every_seed_must_pass_and_end_well(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome spread = SWEEP("--seeds=3", "--require=seed<3");
    CHECK_EQUAL(spread.status, 1);
    CHECK_CONTAINS(spread.out, "2 (1..3)  fail 1/3\n");
    struct outcome cut = SWEEP("--set=time_limit=50ns", "--require=end_ns<1us");
    CHECK_EQUAL(cut.status, 1);
    CHECK_CONTAINS(cut.out, "time_limit\n");
    CHECK_EQUAL(SWEEP("--set=time_limit=50ns", "--require=verdict=time_limit").status, 0);
    scratch_leave(&scratch);
}

static void a_refused_case_is_reported_and_the_rest_go_on(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome some = SWEEP("--vary=traffic.t.size==\033x,64", "--out=out");
    CHECK_EQUAL(some.status, 0);
    CHECK_CONTAINS(some.out, "Not run: traffic.t.size==\\x1bx\n  s.json: traffic.t.size: got");
    CHECK_CONTAINS(scratch_read(&scratch, "out/sweep.csv"), "\n'=\033x,1,,");
    CHECK_EQUAL(saved_cases(&scratch, "out"), 1);
    struct outcome all = SWEEP("--vary=traffic.t.size=x,y", "--json");
    CHECK_EQUAL(all.status, 1);
    CHECK_EQUAL(count_parts(all.out, "\"error\": "), 2);
    scratch_leave(&scratch);
}

static void what_changed_nothing_is_named(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out =
        SWEEP("--vary=traffic.t.connection.max_rd_atomic=1,16", "--vary=traffic.t.size=1,64").out;
    CHECK_CONTAINS(out, "varying traffic.t.connection.max_rd_atomic had no effect");
    CHECK_EQUAL(count_parts(out, "varying"), 1);
    CHECK_CONTAINS(out,
                   "warning: no_effect, in 2 of 4 cases\n  traffic.t.connection.max_rd_atomic");
    out = SWEEP("--vary=traffic.u.size=1,2").out;
    CHECK_CONTAINS(out, "Not run: traffic.u.size=2, likewise\n");
    CHECK_EQUAL(count_parts(out, "varying"), 0);
    scratch_leave(&scratch);
}

static void bad_input_writes_nothing(void)
{
    static const char *const cases[][2] = {
        {"--require=traffic.t.latency_ns.p98<1us", "did you mean \"p99\"?"},
        {"--require=traffic.t.latency.p99<1us", "latency_ns"},
        {"--require=fabric.routing<3", "this is a word"},
        {"--require=traffic.u.gbps>1", "did you mean \"t\"?"},
        {"--require=end_n<1", "did you mean \"end_ns\"?"},
        {"--require=traffic.t.latency_ns<1us", "no single value"},
        {"--require=traffic.t.gbps>2us", "90Gb/s for gbps"},
        {"--require=traffic.t.gbps=high", "use a number"},
        {"--require=verdict=okk", "did you mean \"ok\"?"},
        {"--require=end_ns", "write 'PATH<VALUE'"},
        {"--vary=fabric.topolgy.hosts=2,3", "did you mean \"topology\"?"},
        {"--vary=seed=2,3", "also given by --seeds"},
        {"--set=traffic.t.count=x", "traffic.t.count"},
        {"--shard=2/2", "K from 0 to N - 1"},
    };
    struct scratch scratch = enter_with_scenario();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome refused = SWEEP(cases[i][0], "--seeds=2", SIX_SIZES);
        CHECK_EQUAL(refused.status, 2);
        CHECK_CONTAINS(refused.err, cases[i][1]);
    }
    CHECK_TEXT(scratch_list(&scratch, "."), "s.json ");
    scratch_leave(&scratch);
}

static void a_path_that_no_run_brings_is_bad_input(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome refused = SWEEP("--require=measures.lock.count>1");
    CHECK_EQUAL(refused.status, 2);
    CHECK_CONTAINS(refused.err, "the summary has no \"lock\"");
    scratch_leave(&scratch);
}

static void the_users_files_stay(void)
{
    struct scratch scratch = enter_with_scenario();
    CHECK_EQUAL(SWEEP("--out=.").status, 0);
    scratch_write("cases/notes.json", "mine");
    CHECK_EQUAL(SWEEP("--out=.", SIX_SIZES).status, 0);
    CHECK_TEXT(scratch_read(&scratch, "cases/notes.json"), "mine");
    scratch_write("cases/sweep.csv", "mine too");
    CHECK_EQUAL(SWEEP("--out=cases").status, 2);
    CHECK_TEXT(scratch_read(&scratch, "cases/sweep.csv"), "mine too");
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(the_first_vary_changes_slowest_and_seeds_fastest),
                     TEST(the_cheapest_passing_plan_is_named),
                     TEST(a_narrow_table_keeps_the_rates_of_other_entries),
                     TEST(cables_decide_between_equal_numbers_of_switches),
                     TEST(every_seed_must_pass_and_end_well),
                     TEST(a_refused_case_is_reported_and_the_rest_go_on),
                     TEST(what_changed_nothing_is_named), TEST(bad_input_writes_nothing),
                     TEST(a_path_that_no_run_brings_is_bad_input), TEST(the_users_files_stay));
}

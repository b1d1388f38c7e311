/* ibtwin check */
#include "tests/runner/cli/program.h"

#define CONNECTION(keys) "--set=connections.c={\"between\": [\"h0\", \"h1\"], " keys "}"
#define TRAFFIC(keys) "--set=traffic.t.connection={" keys "}"
#define AT_H0(keys) "\"at\": {\"h0\": {" keys "}}"
#define DOWN "\"state\": \"RESET\", "
#define READS "--set=traffic.t.op=read"
#define NO_CHANGE "--set=seed=1"
#define READER                                                                                     \
    "--set=programs.p={\"host\": \"h0\", \"steps\": [{\"repeat\": 2, \"do\": [{\"post\": "         \
    "\"read\", \"qp\": \"c\", \"length\": 0}]}]}"
#define TWO_ISLANDS                                                                                \
    "--set=fabric.topology={\"kind\": \"custom\", \"hosts\": [\"h0\", \"h1\", \"a\", \"b\", "      \
    "\"c\"], \"switches\": [\"s\"], \"links\": [{\"between\": [\"h0\", \"a\"]}, {\"between\": "    \
    "[\"h1\", \"s\"]}, {\"between\": [\"b\", \"s\"]}, {\"between\": [\"c\", \"s\"]}]}"

static void each_mistake_draws_its_warning_once(void)
{
    static const struct {
        const char *first, *second, *count;
    } cases[] = {
        {CONNECTION(AT_H0("\"path_mtu\": 256")), NO_CHANGE, "\"mtu_mismatch\": 1"},
        {CONNECTION(DOWN AT_H0("\"path_mtu\": 256")), NO_CHANGE, "\"mtu_mismatch\": 1"},
        {CONNECTION(DOWN AT_H0("\"rq_psn\": 5")), NO_CHANGE, "\"psn_mismatch\": 1"},
        {CONNECTION(DOWN AT_H0("\"max_rd_atomic\": 17")), NO_CHANGE, "\"read_depth_mismatch\": 1"},
        {CONNECTION(DOWN AT_H0("\"type\": \"uc\"")), NO_CHANGE, "\"type_mismatch\": 1"},
        {CONNECTION(DOWN AT_H0("\"dlid\": 77")), NO_CHANGE, "\"address_mismatch\": 1"},
        {CONNECTION(AT_H0("\"min_rnr_timer\": 0")), NO_CHANGE, "\"rnr_timer_zero\": 1"},
        {CONNECTION(AT_H0("\"timeout\": 0")), NO_CHANGE, "\"timer_disabled\": 1"},
        {CONNECTION(AT_H0("\"cq_size\": 639")), NO_CHANGE, "\"cq_too_small\": 1"},
        {CONNECTION("\"max_rd_atomic\": 0"), READER, "\"read_depth_zero\": 1"},
        {TRAFFIC(AT_H0("\"path_mtu\": 256")), NO_CHANGE, "\"mtu_mismatch\": 1"},
        {TRAFFIC(AT_H0("\"max_rd_atomic\": 17")), READS, "\"read_depth_mismatch\": 1"},
        {TRAFFIC("\"max_rd_atomic\": 0"), READS, "\"read_depth_zero\": 1"},
        {TRAFFIC("\"min_rnr_timer\": 0"), NO_CHANGE, "\"rnr_timer_zero\": 1"},
        {TWO_ISLANDS, NO_CHANGE, "\"no_route\": 1"},
        /* Between islands of two and three hosts, both ways. */
        {TWO_ISLANDS, NO_CHANGE, "\"unreachable_pairs\": 12"},
        /* None of these is a mistake. */
        {CONNECTION("\"cq_size\": 640, \"max_rd_atomic\": 0"), NO_CHANGE, "\"findings\": []"},
        {TRAFFIC("\"max_rd_atomic\": 4, \"max_dest_rd_atomic\": 3"), NO_CHANGE, "\"findings\": []"},
        {CONNECTION(DOWN "\"max_rd_atomic\": 4, \"max_dest_rd_atomic\": 3"),
         "--set=hca={\"round_depths\": true}", "\"findings\": []"},
    };
    struct scratch scratch = enter_with_scenario();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome check =
            IBTWIN(&scratch, "check", "s.json", "--json", cases[i].first, cases[i].second);
        CHECK_EQUAL(check.status, 0);
        CHECK_TEXT(check.err, "");
        CHECK_CONTAINS(check.out, cases[i].count);
    }
    CHECK_TEXT(scratch_list(&scratch, "."), "s.json ");
    scratch_leave(&scratch);
}

static void a_run_shares_the_warnings_about_settings(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *change = CONNECTION("\"min_rnr_timer\": 0, \"cq_size\": 1");
    const char *const names[] = {"run", "check"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct outcome outcome = IBTWIN(&scratch, names[i], "s.json", change);
        CHECK_CONTAINS(outcome.out, "warning: rnr_timer_zero");
        CHECK_CONTAINS(outcome.out, "warning: cq_too_small");
    }
    CHECK_TEXT(IBTWIN(&scratch, "check", "s.json", change, "--quiet").out, "");
    scratch_leave(&scratch);
}

static void a_topology_file_is_known_by_its_content(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("a \"b\".json", "Switch 2 \"s\"\n[1] \"a\"[1]\n[2] \"b\"[1]\n\n"
                                  "Hca 1 \"a\"\n[1] \"s\"[1]\n\nHca 1 \"b\"\n[1] \"s\"[2]\n");
    struct outcome check = IBTWIN(&scratch, "check", "./a \"b\".json", "--routing", "minhop");
    CHECK_EQUAL(check.status, 0);
    CHECK_CONTAINS(check.out, "2 hosts, 1 switch, 2 cables, minhop routing");
    check = IBTWIN(&scratch, "check", "a \"b\".json", "--routing", "minhpo");
    CHECK_EQUAL(check.status, 2);
    CHECK_CONTAINS(check.err, "did you mean \"minhop\"");
    scratch_leave(&scratch);
}

static void a_misspelt_expectation_is_refused(void)
{
    static const char *const cases[][2] = {
        {"--set=expect={\"finding_counts.retry_exceded\": 0}", "did you mean \"retry_exceeded\""},
        {"--set=expect={\"findings.0.code\": \"no_rout\"}", "did you mean \"no_route\""},
        {"--set=expect={\"verdict\": \"dedlock\"}", "did you mean \"deadlock\""},
        {"--set=expect={\"verdict\": 0}", "a verdict"},
    };
    struct scratch scratch = enter_with_scenario();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome check = IBTWIN(&scratch, "check", "s.json", cases[i][0]);
        CHECK_EQUAL(check.status, 2);
        CHECK_CONTAINS(check.err, cases[i][1]);
    }
    CHECK_EQUAL(IBTWIN(&scratch, "check", "s.json", "--set=expect.verdict=OK").status, 0);
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(
        TEST(each_mistake_draws_its_warning_once), TEST(a_run_shares_the_warnings_about_settings),
        TEST(a_topology_file_is_known_by_its_content), TEST(a_misspelt_expectation_is_refused));
}

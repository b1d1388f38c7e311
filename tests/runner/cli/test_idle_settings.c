/* The warning that a setting had no effect, and its silence once it has. */
#include "tests/runner/cli/result_fixture.h"

#define HCA(keys) "--set=hca={\"profile\": \"ideal\", " keys "}"
#define INCAST ENTRY(t, "\"pattern\": \"incast\", \"to\": \"h1\", \"count\": 64")
#define TREE "--set=fabric.topology={\"kind\": \"fat_tree\", \"radix\": 4, \"levels\": 2}"

static const struct {
    const char *path, *setting;
    const char *waking[2]; /* gives it an effect */
} cases[] = {
    {"traffic.t.connection.max_rd_atomic", T "connection.max_rd_atomic=4", {T "op=read"}},
    {"traffic.t.connection.max_recv_wr", T "connection.max_recv_wr=64", {T "op=send"}},
    {"traffic.t.connection.path_mtu", T "connection.path_mtu=1024", {T "size=2048"}},
    {"traffic.t.depth", T "depth=64", {T "count=17"}},
    {"traffic.t.inline", T "inline=64", {T "size=64"}},
    {"traffic.t.relaxed_ordering",
     T "relaxed_ordering=false",
     {HCA("\"ordered_write_time\": \"50ns\"")}},
    {"hca.ordered_write_time",
     HCA("\"ordered_write_time\": \"50ns\""),
     {T "relaxed_ordering=false"}},
    {"hca.atomic_rate", HCA("\"atomic_rate\": 1000"), {T "op=fetch_add", T "size=8"}},
    {"hca.event_cost", HCA("\"event_cost\": \"1us\""), {T "events=true"}},
    {"hca.inline_cost", HCA("\"inline_cost\": \"1us\""), {T "inline=256"}},
    {"hca.numa_latency", HCA("\"numa_latency\": \"1us\""), {"--set=hca.numa=remote"}},
    {"hca.pcie_width", HCA("\"pcie_width\": 4"), {"--set=hca.pcie_generation=3"}},
    {"hca.qp_cache", HCA("\"qp_cache\": 2"), {T "qps=3", T "count=3"}},
    {"fabric.congestion_control", "--set=fabric.congestion_control=true", {HOSTS(4), INCAST}},
    {"fabric.adaptive_routing", "--set=fabric.adaptive_routing=true", {TREE, INCAST}},
};

static void an_idle_setting_is_named_and_a_working_one_is_not(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RUN(T "size=256", cases[i].setting);
        CHECK_TEXT(result_text("findings.0.code"), "no_effect");
        CHECK_CONTAINS(result_text("findings.0.message"), cases[i].path);
        RUN(T "size=256", cases[i].setting, cases[i].waking[0], cases[i].waking[1]);
        CHECK_TEXT(result_text("findings.0.message"), "");
    }
}

/* So a resolved scenario, which spells every default out, gives the same findings. */
static void a_default_that_is_spelt_out_draws_nothing(void)
{
    RUN(T "connection.max_rd_atomic=16", T "depth=16", "--set=fabric.adaptive_routing=false");
    CHECK(!result_has("findings.0"));
}

static void a_failed_run_may_not_have_come_to_it(void)
{
    RUN("--set=fabric.congestion_control=true", "--set=faults=[{\"kill\": \"h1\"}]");
    CHECK_TEXT(result_text("verdict"), "error");
    CHECK_EQUAL(result_number("finding_counts.no_effect"), 0);
}

int main(void)
{
    return RUN_TESTS(TEST(an_idle_setting_is_named_and_a_working_one_is_not),
                     TEST(a_default_that_is_spelt_out_draws_nothing),
                     TEST(a_failed_run_may_not_have_come_to_it));
}

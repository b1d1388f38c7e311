/* Busy links, their victims and the bounds, in the summary and on the terminal. */
#include <string.h>

#include "tests/runner/cli/result_fixture.h"
#include "tests/runner/cli/sweep_fixture.h"

/* h0 and h1 are on s0, and the others on s1. The trunk has room for two hosts. */
#define LINK(a, b) "{\"between\": [\"" #a "\", \"" #b "\"]}, "
#define DUMBBELL                                                                                   \
    "--set=fabric.topology={\"kind\": \"custom\", \"switches\": [\"s0\", \"s1\"], "                \
    "\"hosts\": [\"h0\", \"h1\", \"h2\", \"h3\", \"h4\", \"h5\"], \"links\": [" LINK(h0, s0)       \
        LINK(h1, s0) LINK(h2, s1) LINK(h3, s1) LINK(h4, s1)                                        \
            LINK(h5, s1) "{\"between\": [\"s0\", \"s1\"], \"speed\": \"4xHDR\"}]}"
#define HOT ENTRY(hot, "\"pattern\": \"incast\", \"to\": \"h5\", \"hosts\": \"h[1-3]\", " FOR_2_MS)
#define FOR_2_MS "\"duration\": \"2ms\""
#define VICTIM ENTRY(t, PAIR(h0, h4) FOR_2_MS)
#define HOT_LINK "s1[4] -> h5[1]"
#define TREE(keys) "--set=fabric.topology={\"kind\": \"fat_tree\", \"levels\": 2, " keys "}"

/* The trunk's buffer drains at h1's third of the hot link, and h0 gets as many turns as h1. */
static void a_victim_names_the_link_that_it_never_crosses(void)
{
    RUN(DUMBBELL, HOT, VICTIM);
    CHECK_NEAR(result_number("traffic.t.gbps"), FULL_GBPS / 3, 0.05);
    CHECK_TEXT(result_text("traffic.t.limit"), "backpressure");
    CHECK_TEXT(result_text("traffic.t.limit_at"), HOT_LINK);
    CHECK_TEXT(result_text("traffic.hot.limit"), "link");
    CHECK_TEXT(result_text("traffic.hot.limit_at"), HOT_LINK);
    CHECK_TEXT(result_text("victims.0.traffic"), "t");
    CHECK_TEXT(result_text("victims.0.root"), HOT_LINK);
    CHECK_EQUAL(result_number("victims.0.flows"), 1);
    CHECK(!result_has("victims.1"));
}

/* Half of each host's flows stand behind those for the other uplink, which is as full. */
static void an_entry_is_no_victim_of_the_links_that_it_fills(void)
{
    RUN(TREE("\"radix\": 8, \"oversubscription\": 3"),
        ENTRY(t, "\"pattern\": \"all_to_all\", \"size\": \"32KiB\""));
    CHECK_NEAR(result_number("traffic.t.gbps"), 16 * FULL_GBPS * 47 / 42, 0.01);
    CHECK_TEXT(result_text("traffic.t.limit"), "link");
    CHECK_CONTAINS(result_text("traffic.t.limit_at"), "-> spine");
    CHECK_EQUAL(result_number("traffic.t.time_shares.backpressure"), 0);
    CHECK_TEXT(result_text("victims.0.traffic"), "t");
}

static void a_slow_adapter_has_victims_too(void)
{
    RUN(DUMBBELL, VICTIM, ENTRY(slow, PAIR(h1, h5) FOR_2_MS),
        ADAPTER(h5, "\"numa\": \"remote\", \"numa_rate\": \"20Gb/s\""));
    CHECK_TEXT(result_text("traffic.slow.limit"), "pcie");
    CHECK_TEXT(result_text("traffic.t.limit"), "backpressure");
    CHECK_TEXT(result_text("traffic.t.limit_at"), HOT_LINK);
}

static void each_flow_has_its_own_limit(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out = IBTWIN(&scratch, "run", "s.json", "--out=r", DUMBBELL, HOT, VICTIM).out;
    const char *csv = scratch_read(&scratch, "r/flows.csv");
    CHECK_EQUAL(count_parts(csv, ",link," HOT_LINK ","), 3);
    CHECK_EQUAL(count_parts(csv, ",backpressure," HOT_LINK ","), 1);
    CHECK_CONTAINS(out, "  t: backpressure from " HOT_LINK);
    CHECK_CONTAINS(out, "  " HOT_LINK ", 100% busy: hot 100% (3 flows)\n");
    CHECK_CONTAINS(out, "  t: 1 of 1 flow, held by " HOT_LINK "\n");
    scratch_leave(&scratch);
}

static void a_link_is_shared_by_bytes(void)
{
    RUN(HOSTS(4), ENTRY(t, PAIR(h0, h1) LARGE "\"count\": 4"),
        ENTRY(u, "\"pattern\": \"incast\", \"to\": \"h1\", \"hosts\": \"h[2-3]\", " LARGE
                 "\"count\": 6"));
    CHECK_TEXT(result_text("busiest_links.0.link"), "s0[2] -> h1[1]");
    CHECK_NEAR(result_number("busiest_links.0.utilisation"), 1, 0.001);
    CHECK_TEXT(result_text("busiest_links.0.shared_by.0.traffic"), "u");
    CHECK_NEAR(result_number("busiest_links.0.shared_by.0.share"), 12.0 / 16, 1e-5);
    CHECK_EQUAL(result_number("busiest_links.0.shared_by.0.flows"), 2);
    CHECK_NEAR(result_number("busiest_links.0.shared_by.1.share"), 4.0 / 16, 1e-5);
    CHECK_NEAR(result_number("busiest_links.1.utilisation"), 6.0 / 16, 0.001);
}

/* An output goes round its inputs, so the probe waits for at most a packet from each of seven. */
static void the_tail_of_a_probe_is_explained(void)
{
    RUN(HOSTS(9), T "size=64", T "depth=1", T "count=500",
        ENTRY(u, "\"pattern\": \"incast\", \"to\": \"h1\", \"hosts\": \"h[2-8]\", "
                 "\"duration\": \"1s\", \"background\": true"));
    CHECK_TEXT(result_text("traffic.t.limit"), "link");
    CHECK_TEXT(result_text("traffic.t.tail.limit_at"), "s0[2] -> h1[1]");
    CHECK_BETWEEN(result_number("traffic.t.tail.wait_ns"), 6 * 4122 * 0.08, 7 * 4138 * 0.08);
}

static void bounds_are_those_of_links_and_buses(void)
{
    RUN(T "count=10", T "depth=1");
    CHECK_NEAR(result_number("traffic.t.bound.gbps"), 100 * 4096.0 / 4138, 1e-5);
    CHECK_NEAR(result_number("traffic.t.bound.latency_ns"), ROUND_TRIP_NS, 1e-5);
    RUN(ADAPTER(h1, "\"numa\": \"remote\", \"numa_rate\": \"40Gb/s\""));
    CHECK_NEAR(result_number("traffic.t.bound.gbps"), 40, 1e-3);
    RUN(ENTRY(t, "\"pattern\": \"perftest\", \"test\": \"ib_write_lat\", \"size\": 8, "
                 "\"pairs\": [[\"h0\", \"h1\"]]"));
    CHECK_NEAR(result_number("traffic.t.bound.latency_ns"), 120 + (8 + 42) * 0.08, 1e-5);
    /* Two leaves of six hosts have two uplinks each. */
#define SHIFT                                                                                      \
    TREE("\"radix\": 8, \"hosts\": 12, \"oversubscription\": 3"),                                  \
        ENTRY(t, LARGE "\"pattern\": \"shift\", \"by\": 6")
    RUN(SHIFT);
    CHECK_NEAR(result_number("traffic.t.bound.gbps"), 4 * FULL_GBPS, 1e-4);
    CHECK_EQUAL(result_number("fabric.cables"), 12 + 4);
    RUN(SHIFT, "--set=fabric.adaptive_routing=true");
    CHECK_NEAR(result_number("traffic.t.bound.gbps"), 4 * FULL_GBPS, 1e-4);
    CHECK_TEXT(result_text("traffic.t.limit"), "link");
}

static void the_summary_of_a_large_run_fits_a_screen(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out =
        IBTWIN(&scratch, "run", "s.json",
               TREE("\"radix\": 32, \"hosts\": 512, \"oversubscription\": 3"), T "size=64",
               ENTRY(a, "\"pattern\": \"permutation\", \"size\": \"256KiB\""),
               ENTRY(b, "\"pattern\": \"incast\", \"to\": \"h9\""),
               ENTRY(c, "\"pattern\": \"shift\", \"by\": 100"))
            .out;
    CHECK_CONTAINS(out, "Victims of back-pressure");
    CHECK_BETWEEN(count_parts(out, "\n"), 20, 36);
    for (; *out; out += strcspn(out, "\n") + 1)
        CHECK_BETWEEN(strcspn(out, "\n"), 0, 120);
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(a_victim_names_the_link_that_it_never_crosses),
                     TEST(an_entry_is_no_victim_of_the_links_that_it_fills),
                     TEST(a_slow_adapter_has_victims_too), TEST(each_flow_has_its_own_limit),
                     TEST(a_link_is_shared_by_bytes), TEST(the_tail_of_a_probe_is_explained),
                     TEST(bounds_are_those_of_links_and_buses),
                     TEST(the_summary_of_a_large_run_fits_a_screen));
}

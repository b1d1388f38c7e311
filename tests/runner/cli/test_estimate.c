/* ibtwin estimate */
#include <math.h>

#include "tests/runner/cli/result_fixture.h"

static void check_rate(double gbps, const char *limit)
{
    CHECK_NEAR(result_number("traffic.t.gbps"), gbps, 0.003);
    CHECK_TEXT(result_text("traffic.t.limit"), limit);
}

static void one_message_takes_a_round_trip(void)
{
    ESTIMATE(T "start=1us");
    CHECK_NEAR(result_number("end_ns"), 1000 + ROUND_TRIP_NS, 1e-5);
    CHECK_NEAR(result_number("traffic.t.idle_latency_ns"), ROUND_TRIP_NS, 1e-5);
    CHECK(!result_has("traffic.t.latency_ns") && !result_has("verdict"));
}

static void each_bound_of_a_lone_flow_is_named(void)
{
    ESTIMATE(T "size=1GiB", "--set=fabric.link.efficiency=0.5");
    check_rate(FULL_GBPS / 2, "link");
    ESTIMATE(T "count=1000", T "depth=1");
    check_rate(4096 * 8 / ROUND_TRIP_NS, "send_window");
    ESTIMATE(T "count=1000", T "op=read", T "connection.max_rd_atomic=1");
    check_rate(4096 * 8 / (2 * 120 + (4126 + 42) * 0.08), "read_depth");
    /* 65 blocks to a packet, so 15 fit. */
    ESTIMATE(T "size=1GiB", "--set=fabric.link.delay=50us", "--set=fabric.switch.buffer=64KiB");
    check_rate(15 * 4096 * 8 / (100000 + 100 + 4122 * 0.08), "link_credits");
}

static void threads_and_chains_share_out_the_cost_of_posting(void)
{
    ESTIMATE(T "count=100000", T "size=64", T "qps=4", T "threads=2", T "post_list=4",
             "--set=hca.doorbell_cost=400ns");
    check_rate(2 * 4 * 64 * 8 / 400.0, "cpu");
}

static void adapters_and_threads_are_charged(void)
{
#define TINY T "size=8", T "count=100000", T "depth=128"
#define POST_1_US "--set=hca={\"profile\": \"ideal\", \"doorbell_cost\": \"1us\"}"
    ESTIMATE(TINY, ADAPTER(h1, "\"message_rate\": 1000000"));
    check_rate(0.064, "message_rate");
    ESTIMATE(TINY, T "op=fetch_add", ADAPTER(h1, "\"atomic_address_rate\": 1000000"));
    check_rate(0.064, "message_rate");
    ESTIMATE(T "size=1GiB", T "relaxed_ordering=false",
             ADAPTER(h1, "\"ordered_write_time\": \"64ns\", \"pcie_payload\": 256"));
    check_rate(256 * 8 / 64.0, "pcie");
    ESTIMATE(TINY, POST_1_US, T "post_list=4");
    check_rate(4 * 0.064, "cpu");
    ESTIMATE(TINY, POST_1_US, T "qps=2", T "threads=3");
    check_rate(2 * 0.064, "cpu");
    /* Entries have threads of their own, and share only the cores. */
#define RIVAL ENTRY(u, PAIR(h0, h1) "\"size\": 8, \"count\": 100000")
    ESTIMATE(TINY, POST_1_US, RIVAL);
    check_rate(0.064, "cpu");
    ESTIMATE(TINY, POST_1_US, RIVAL, "--set=hosts.h0.cores=1");
    check_rate(0.032, "cpu");
}

static void every_pattern_has_an_estimate(void)
{
#define MANY LARGE "\"count\": 1000, \"pattern\": "
    static const struct {
        const char *entry, *limit;
        double gbps;
    } cases[] = {
        {ENTRY(t, MANY "\"permutation\""), "link", 4 * FULL_GBPS},
        {ENTRY(t, MANY "\"shift\", \"by\": 1"), "link", 4 * FULL_GBPS},
        {ENTRY(t, MANY "\"all_to_all\""), "link", 4 * FULL_GBPS},
        {ENTRY(t, MANY "\"incast\", \"to\": \"h0\""), "link", FULL_GBPS},
        {ENTRY(t, MANY "\"outcast\", \"from\": \"h0\""), "link", FULL_GBPS},
        {ENTRY(t, MANY "\"uniform\", \"load\": 0.5"), "offered_load", 2 * FULL_GBPS},
        {ENTRY(t, MANY "\"perftest\", \"test\": \"ib_read_bw\", \"pairs\": [[\"h0\", \"h1\"]]"),
         "link", FULL_GBPS},
        {ENTRY(t, MANY "\"rpc\", \"servers\": \"h0\", \"reply_size\": 0"), "link", FULL_GBPS},
        {ENTRY(t, MANY "\"storage\", \"servers\": \"h[0-1]\", \"op\": \"read\""), "link",
         2 * FULL_GBPS},
        /* A rank sends three quarters of the buffer, and in an all-reduce twice. */
        {ENTRY(t, MANY "\"allreduce\", \"chunk\": \"64KiB\""), "link", FULL_GBPS * 4 / 6},
        {ENTRY(t, MANY "\"allgather\", \"chunk\": \"64KiB\""), "link", FULL_GBPS * 4 / 3},
        {ENTRY(t, MANY "\"reduce_scatter\", \"chunk\": \"64KiB\""), "link", FULL_GBPS * 4 / 3},
        {ENTRY(t, "\"size\": \"1GiB\", \"pattern\": \"broadcast\""), "link", FULL_GBPS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ESTIMATE("--set=fabric.topology.hosts=4", cases[i].entry);
        check_rate(cases[i].gbps, cases[i].limit);
    }
}

static void it_writes_only_where_it_is_told_to(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out = IBTWIN(&scratch, "estimate", "s.json", "--json", "--out=e").out;
    CHECK_CONTAINS(out, "blind_to");
    CHECK_TEXT(scratch_read(&scratch, "e/estimate.json"), out);
    scratch_leave(&scratch);
}

static void a_flow_speeds_up_when_its_rival_ends(void)
{
    ESTIMATE(HOSTS(3), ENTRY(t, PAIR(h0, h1) LARGE "\"count\": 300"),
             ENTRY(u, PAIR(h2, h1) LARGE "\"count\": 100"));
    check_rate(FULL_GBPS * 3 / 4, "link");
    CHECK_NEAR(result_number("traffic.u.gbps"), FULL_GBPS / 2, 0.001);
    CHECK_TEXT(result_text("busiest_links.0.link"), "s0[2] -> h1[1]");
    CHECK_NEAR(result_number("busiest_links.0.utilisation"), 1, 0.001);
    CHECK_TEXT(result_text("blind_to.1.code"), "backpressure");
}

static void a_background_entry_is_cut_short(void)
{
    ESTIMATE(HOSTS(3), ENTRY(t, PAIR(h0, h1) LARGE "\"count\": 100, \"start\": \"1ms\""),
             ENTRY(u, PAIR(h2, h1) LARGE "\"duration\": \"1s\", \"background\": true"));
    check_rate(FULL_GBPS / 2, "link");
    CHECK_EQUAL(result_number("traffic.u.messages"), 100 + floor(1e6 * FULL_GBPS / 8 / (1 << 20)));
}

static void what_is_posted_within_a_duration_is_carried(void)
{
    ESTIMATE(ENTRY(t, PAIR(h0, h1) LARGE "\"duration\": \"1ms\", \"depth\": 4"));
    CHECK_EQUAL(result_number("traffic.t.messages"), 4 + floor(1e6 * FULL_GBPS / 8 / (1 << 20)));
    ESTIMATE(ENTRY(t, PAIR(h0, h1) LARGE "\"count\": 1000"), "--set=time_limit=1ms");
    CHECK_EQUAL(result_number("end_ns"), 1000000);
    check_rate(FULL_GBPS, "link");
}

static void waits_for_answers_are_named_where_they_happen(void)
{
    ESTIMATE(T "size=64", T "count=1");
    CHECK_TEXT(result_text("traffic.t.limit"), "send_window");
    CHECK_TEXT(result_text("traffic.t.limit_at"), "h0");
    /* It is the target that Reads what a client writes. */
    ESTIMATE(ENTRY(t, "\"pattern\": \"storage\", \"op\": \"write\", \"servers\": \"h1\", "
                      "\"size\": 4096, \"count\": 300"),
             T "connection.max_rd_atomic=1");
    CHECK_TEXT(result_text("traffic.t.limit"), "read_depth");
    CHECK_TEXT(result_text("traffic.t.limit_at"), "h1");
}

static void expectations_are_held_or_named(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome outcome =
        IBTWIN(&scratch, "estimate", "s.json",
               "--set=expect={\"verdict\": \"ok\", \"traffic.t.gbps\": {\"min\": 99}}");
    CHECK_EQUAL(outcome.status, 1);
    CHECK_CONTAINS(outcome.out, "1 of 1 FAILED");
    CHECK_CONTAINS(outcome.out, "\n  Whether these are as expected: verdict.\n");
    CHECK_TEXT(IBTWIN(&scratch, "estimate", "s.json", "--json", "--set=expect.verdict=ok").err, "");
    scratch_write("e.json", "{\"traffic.t.latency_ns.p99\": {\"max\": 1}}");
    outcome = IBTWIN(&scratch, "estimate", "s.json", "--expect=e.json");
    CHECK_EQUAL(outcome.status, 2);
    CHECK_CONTAINS(outcome.err, "an estimate has no \"traffic.t.latency_ns.p99\"");
    CHECK_TEXT(scratch_list(&scratch, "."), "e.json s.json ");
    scratch_leave(&scratch);
}

static void what_has_no_answer_is_refused_or_named(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome outcome = IBTWIN(&scratch, "estimate", "s.json", "--set=traffic={}");
    CHECK_EQUAL(outcome.status, 2);
    CHECK_CONTAINS(outcome.err, "nothing to estimate");
    outcome = IBTWIN(&scratch, "estimate", "s.json", T "op=read", T "connection.max_rd_atomic=0");
    CHECK_EQUAL(outcome.status, 2);
    CHECK_CONTAINS(outcome.err, "max_rd_atomic is 0");
    outcome = IBTWIN(&scratch, "estimate", "s.json", "--set=fabric.adaptive_routing=true");
    CHECK_CONTAINS(outcome.out, "Adaptive routing");
    scratch_leave(&scratch);
}

/* Other draws or other routes would put other flows together on the uplinks. */
static void it_has_the_draws_and_routes_of_a_run(void)
{
#define FABRIC                                                                                     \
    "--set=fabric.topology={\"kind\": \"fat_tree\", \"radix\": 6, \"levels\": 2}", "--seed=5",     \
        ENTRY(t, "\"pattern\": \"permutation\", \"size\": \"1MiB\"")
    RUN(FABRIC);
    double slowest_gbps = result_number("traffic.t.flow_gbps.min");
    double mean_gbps = result_number("traffic.t.flow_gbps.mean");
    CHECK(slowest_gbps < 51);
    ESTIMATE(FABRIC);
    CHECK_NEAR(result_number("traffic.t.flow_gbps.min"), slowest_gbps, 0.01);
    CHECK_NEAR(result_number("traffic.t.flow_gbps.mean"), mean_gbps, 0.02);
}

int main(void)
{
    return RUN_TESTS(
        TEST(one_message_takes_a_round_trip), TEST(each_bound_of_a_lone_flow_is_named),
        TEST(threads_and_chains_share_out_the_cost_of_posting),
        TEST(adapters_and_threads_are_charged), TEST(every_pattern_has_an_estimate),
        TEST(it_writes_only_where_it_is_told_to), TEST(a_flow_speeds_up_when_its_rival_ends),
        TEST(a_background_entry_is_cut_short), TEST(what_is_posted_within_a_duration_is_carried),
        TEST(waits_for_answers_are_named_where_they_happen), TEST(expectations_are_held_or_named),
        TEST(what_has_no_answer_is_refused_or_named), TEST(it_has_the_draws_and_routes_of_a_run));
}

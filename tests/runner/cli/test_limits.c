/* Each limit of a run, in a scenario whose rate follows from arithmetic. */
#include <string.h>

#include "tests/runner/cli/result_fixture.h"

#define BULK T "size=1MiB", T "count=16"
#define TINY T "size=8", T "count=4000", T "depth=128"
/* At a million a second, with the first at once. */
#define TINY_BOUND_GBPS (0.064 * 4000 / 3999)
#define H0_UP "h0[1] -> s0[1]"
#define H1_DOWN "s0[2] -> h1[1]"

static void check_limit(const char *limit, const char *place, double gbps)
{
    CHECK_TEXT(result_text("traffic.t.limit"), limit);
    CHECK_TEXT(result_text("traffic.t.limit_at"), place);
    CHECK_NEAR(result_number("traffic.t.gbps"), gbps, 0.02);
}

static void a_full_link_is_found_along_the_path(void)
{
    RUN(BULK);
    check_limit("link", H0_UP, FULL_GBPS);
    RUN(BULK, T "op=read");
    check_limit("link", "h1[1] -> s0[2]", FULL_GBPS);
    RUN(BULK, "--set=fabric.changes=[{\"change\": [\"s0\", \"h1\"], \"speed\": \"1xEDR\"}]");
    check_limit("link", H1_DOWN, FULL_GBPS / 4);
}

/* Every message fits in a buffer, so the senders are never held. */
static void a_wait_after_the_last_packet_left_counts(void)
{
    RUN(HOSTS(9), ENTRY(t, "\"pattern\": \"incast\", \"to\": \"h1\", \"size\": \"64KiB\""));
    check_limit("link", H1_DOWN, FULL_GBPS);
}

static void a_long_cable_lacks_credits(void)
{
    /* 65 blocks to a packet, so 15 fit. */
    RUN(BULK, "--set=fabric.changes=[{\"change\": [\"h0\", \"s0\"], \"delay\": \"20us\"}]",
        "--set=fabric.switch.buffer=64KiB");
    check_limit("link_credits", H0_UP, 15 * 4096 * 8 / (40000 + 100 + 4122 * 0.08));
}

static void windows_are_told_apart(void)
{
    RUN(T "count=500", T "depth=1");
    check_limit("send_window", "h0", 4096 * 8 / ROUND_TRIP_NS);
    RUN(T "count=500", T "depth=1", T "op=read");
    check_limit("send_window", "h0", 4096 * 8 / ROUND_TRIP_NS);
    RUN(T "count=500", T "op=read", T "connection.max_rd_atomic=1");
    check_limit("read_depth", "h0", 4096 * 8 / ROUND_TRIP_NS);
    RUN(T "count=1");
    check_limit("send_window", "h0", 4096 * 8 / ROUND_TRIP_NS);
}

/* Of each message, 15 packets wait for the one before, and the first for a round trip. */
static void time_is_shared_between_limits(void)
{
    RUN(T "count=100", T "size=64KiB", T "depth=1");
    double link_ns = 15 * 4122 * 0.08;
    double window_share = ROUND_TRIP_NS / (link_ns + ROUND_TRIP_NS);
    CHECK_NEAR(result_number("traffic.t.time_shares.send_window"), window_share, 0.005);
    CHECK_NEAR(result_number("traffic.t.time_shares.link"), 1 - window_share, 0.005);
}

/* Of each 100 Reads, 99 wait for the request before, which is 42 bytes to the response's 38. */
static void small_reads_fill_the_link_with_their_requests(void)
{
    RUN(TINY, T "op=read", T "cq_mod=100", T "connection.max_rd_atomic=128",
        T "connection.max_dest_rd_atomic=128");
    CHECK_TEXT(result_text("traffic.t.limit"), "link");
    CHECK_TEXT(result_text("traffic.t.limit_at"), H0_UP);
    double batch_ns = 100 * 64 / result_number("traffic.t.gbps");
    CHECK_NEAR(result_number("traffic.t.time_shares.link"), 99 * 42 * 0.08 / batch_ns, 0.03);
}

static void the_slow_adapter_is_named_at_either_end(void)
{
    static const char *const ops[] = {T "op=write", T "op=read", T "op=send"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        RUN(TINY, ops[i], ADAPTER(h0, "\"message_rate\": 1000000"));
        check_limit("message_rate", "h0", 0.064);
        CHECK_NEAR(result_number("traffic.t.bound.gbps"), TINY_BOUND_GBPS, 1e-5);
        RUN(TINY, ops[i], ADAPTER(h1, "\"message_rate\": 1000000"));
        check_limit("message_rate", "h1", 0.064);
        CHECK_NEAR(result_number("traffic.t.bound.gbps"), TINY_BOUND_GBPS, 1e-5);
        CHECK_EQUAL(result_number("finding_counts.read_depth_bound"), 0);
        RUN(BULK, ops[i], ADAPTER(h0, "\"numa\": \"remote\", \"numa_rate\": \"40Gb/s\""));
        check_limit("pcie", "h0", 40);
        RUN(BULK, ops[i], ADAPTER(h1, "\"numa\": \"remote\", \"numa_rate\": \"40Gb/s\""));
        check_limit("pcie", "h1", 40);
    }
    RUN(TINY, T "op=fetch_add", ADAPTER(h1, "\"atomic_rate\": 1000000"));
    check_limit("message_rate", "h1", 0.064);
    CHECK_NEAR(result_number("traffic.t.bound.gbps"), TINY_BOUND_GBPS, 1e-5);
}

static void a_slow_thread_is_cpu_and_keeps_one_core_busy(void)
{
    RUN(TINY, ADAPTER(h0, "\"post_cost\": \"1us\""), "--set=hosts.h0.cores=4");
    check_limit("cpu", "h0", 0.064);
    CHECK_NEAR(result_number("hosts.h0.cpu_busy"), 0.25, 0.001);
    CHECK(!result_has("hosts.h1"));
    RUN(HOSTS(4),
        ENTRY(t, "\"pattern\": \"rpc\", \"servers\": \"h1\", \"size\": 8, \"reply_size\": 8, "
                 "\"service_time\": \"1us\", \"count\": 1000"));
    check_limit("cpu", "h1", 0.128);
}

static void a_collective_is_held_by_its_slowest_link_or_by_latency(void)
{
#define RING HOSTS(4), ENTRY(t, "\"pattern\": \"allgather\", \"size\": \"16MiB\"")
    RUN(RING, "--set=fabric.changes=[{\"change\": [\"s0\", \"h1\"], \"speed\": \"1xEDR\"}]");
    CHECK_TEXT(result_text("traffic.t.limit"), "link");
    CHECK_CONTAINS(result_text("traffic.t.limit_at"), "h1[1]");
    CHECK_NEAR(result_number("traffic.t.bound.bus_gbps"), FULL_GBPS / 4, 1e-4);
    RUN(RING, T "size=64", T "count=10");
    CHECK_TEXT(result_text("traffic.t.limit"), "latency");
}

static void a_receiver_holds_by_credits_or_by_draining_slowly(void)
{
    RUN(BULK, "--set=faults=[{\"throttle\": \"h1\", \"to\": \"10Gb/s\"}]");
    check_limit("receiver", "h1", FULL_GBPS / 10);
    RUN(T "op=send", T "size=64", T "count=1000", T "connection.max_recv_wr=1");
    CHECK_TEXT(result_text("traffic.t.limit"), "receiver");
    CHECK_TEXT(result_text("traffic.t.limit_at"), "h1");
}

/* At 1 Mb/s a packet takes 33 ms to drain, so nothing leaves h1's buffer during the run. */
static void a_receiver_that_has_all_but_stopped_is_still_the_root(void)
{
    static const char *const kinds[] = {"--set=fabric.kind=infiniband", "--set=fabric.kind=roce"};
    static const char *const links[] = {"--set=fabric.link={}",
                                        "--set=fabric.link={\"speed\": \"100GbE\"}"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        RUN(kinds[i], links[i], HOSTS(3), BULK, "--set=time_limit=2ms",
            ENTRY(victim, PAIR(h0, h2) LARGE "\"count\": 16"),
            ENTRY(done, PAIR(h0, h2) "\"size\": 8"),
            "--set=faults=[{\"throttle\": \"h1\", \"to\": \"1Mb/s\"}]",
            "--set=expect.verdict=time_limit");
        CHECK_TEXT(result_text("traffic.t.limit"), "receiver");
        CHECK_TEXT(result_text("traffic.victim.limit"), "backpressure");
        CHECK_TEXT(result_text("traffic.victim.limit_at"), H1_DOWN);
        CHECK(strcmp(result_text("traffic.done.limit"), "backpressure") != 0);
    }
}

/* Nothing follows the lost packet, so it costs a timeout of 4.096 us << 10. */
static void a_timeout_is_retransmission(void)
{
    RUN(T "size=1MiB", T "connection.timeout=10",
        "--set=faults=[{\"drop\": {\"opcode\": \"RDMA_WRITE_LAST\"}}]");
    double sending_ns = 256 * 4122 * 0.08;
    check_limit("retransmission", "h0", (8 << 20) / (sending_ns + 4194304));
    CHECK_NEAR(result_number("traffic.t.time_shares.link"), sending_ns / (sending_ns + 4194304),
               0.02);
    CHECK_EQUAL(result_number("finding_counts.time_lost_to_resends"), 1);
}

static void an_open_loop_is_held_only_when_it_falls_behind(void)
{
#define UNIFORM ENTRY(t, "\"pattern\": \"uniform\", \"load\": 0.3, \"size\": 4096, \"count\": 3000")
    RUN(UNIFORM);
    CHECK_TEXT(result_text("traffic.t.limit"), "offered_load");
    RUN(UNIFORM, T "depth=1", "--set=fabric.link.delay=1us");
    CHECK_TEXT(result_text("traffic.t.limit"), "send_window");
    /* Most of these flows have one message, whose packets do wait for each other. */
    RUN(UNIFORM, HOSTS(32), T "size=256KiB", T "count=4", T "load=0.01");
    CHECK_TEXT(result_text("traffic.t.limit"), "offered_load");
}

static void pacing_is_the_limit_only_if_it_leaves_the_link_idle(void)
{
#define INCAST HOSTS(8), ENTRY(t, "\"pattern\": \"incast\", \"to\": \"h1\", \"duration\": \"5ms\"")
    RUN(INCAST, "--set=fabric.congestion_control=true");
    CHECK_BETWEEN(result_number("traffic.t.gbps"), 0.8 * FULL_GBPS, FULL_GBPS);
    CHECK_TEXT(result_text("traffic.t.limit"), "link");
    CHECK_TEXT(result_text("traffic.t.limit_at"), H1_DOWN);
    RUN(INCAST, "--set=fabric.congestion_control.ccti_timer=1000");
    CHECK_BETWEEN(result_number("traffic.t.gbps"), 0, 0.8 * FULL_GBPS);
    CHECK_TEXT(result_text("traffic.t.limit"), "congestion_control");
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_full_link_is_found_along_the_path), TEST(a_wait_after_the_last_packet_left_counts),
        TEST(small_reads_fill_the_link_with_their_requests), TEST(a_long_cable_lacks_credits),
        TEST(windows_are_told_apart), TEST(time_is_shared_between_limits),
        TEST(the_slow_adapter_is_named_at_either_end),
        TEST(a_slow_thread_is_cpu_and_keeps_one_core_busy),
        TEST(a_collective_is_held_by_its_slowest_link_or_by_latency),
        TEST(a_receiver_holds_by_credits_or_by_draining_slowly), TEST(a_timeout_is_retransmission),
        TEST(a_receiver_that_has_all_but_stopped_is_still_the_root),
        TEST(an_open_loop_is_held_only_when_it_falls_behind),
        TEST(pacing_is_the_limit_only_if_it_leaves_the_link_idle));
}

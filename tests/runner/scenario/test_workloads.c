/* Placement, perftest's defaults, and the keys of open loops and threads. */
#include "tests/runner/scenario/fixture.h"

#define PERFTEST(keys) TRAFFIC("'pattern': 'perftest', 'pairs': [['h0', 'h1']], 'test': " keys)
#define JOBS                                                                                       \
    STAR(                                                                                          \
        "'traffic': {'a': {'pattern': 'pairs', 'pairs': [['h0', 'h2']]},"                          \
        "'b': {'pattern': 'all_to_all', 'hosts': 3}, 'c': {'pattern': 'all_to_all', 'hosts': 3}}")

static uint32_t host_bits(struct host_list list)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < list.count; i++)
        bits += 1U << list.hosts[i];
    return bits;
}

static void packed_jobs_take_the_first_unused_hosts(void)
{
    struct scenario *scenario = accepted(JOBS, NULL);
    CHECK_EQUAL(host_bits(scenario->traffic[1].hosts), 0x1A);
    CHECK_EQUAL(host_bits(scenario->traffic[2].hosts), 0xE0);
    scenario_free(scenario);
    CHECK_CONTAINS(refusal(JOBS, SETS("traffic.c.hosts=4")).message, "only 3 of the 8");
}

static void random_jobs_take_any_unused_hosts(void)
{
    struct arena arena = {0};
    uint32_t ever = 0;
    for (uint32_t seed = 1; seed <= 20; seed++) {
        const char *set = arena_format(&arena, "seed=%u", seed);
        struct scenario *scenario = accepted(JOBS, SETS("traffic.b.placement=random", set));
        uint32_t bits = host_bits(scenario->traffic[1].hosts);
        CHECK_EQUAL(bits + host_bits(scenario->traffic[2].hosts), 0xFA);
        ever |= bits;
        scenario_free(scenario);
    }
    CHECK_EQUAL(ever, 0xFA);
    arena_free(&arena);
}

static void perftest_has_the_defaults_of_the_tool(void)
{
    static const struct {
        const char *text;
        uint32_t size_bytes, count, depth, inline_bytes, cq_mod;
    } cases[] = {
        {PERFTEST("'ib_write_bw'"), 65536, 5000, 128, 0, 1},
        {PERFTEST("'ib_read_bw', 'size': 8192"), 8192, 1000, 128, 0, 100},
        {PERFTEST("'ib_send_bw', 'events': true"), 65536, 1000, 128, 0, 100},
        {PERFTEST("'ib_atomic_bw', 'depth': 16"), 8, 1000, 16, 0, 16},
        {PERFTEST("'ib_write_lat'"), 2, 1000, 1, 220, 1},
        {PERFTEST("'ib_send_lat', 'cq_mod': 100"), 2, 1000, 1, 236, 1},
        {PERFTEST("'ib_send_lat', 'connection': {'type': 'ud'}"), 2, 1000, 1, 188, 1},
        {PERFTEST("'ib_read_lat'"), 2, 1000, 1, 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scenario *scenario = accepted(cases[i].text, NULL);
        CHECK_EQUAL(scenario->traffic->size_bytes, cases[i].size_bytes);
        CHECK_EQUAL(scenario->traffic->count, cases[i].count);
        CHECK_EQUAL(scenario->traffic->depth, cases[i].depth);
        CHECK_EQUAL(scenario->traffic->inline_bytes, cases[i].inline_bytes);
        CHECK_EQUAL(scenario->traffic->cq_mod, cases[i].cq_mod);
        scenario_free(scenario);
    }
}

static void what_cannot_run_is_refused(void)
{
    static const struct refusal_case cases[] = {
        {PERFTEST("'ib_write_lat', 'events': true"), "spins on memory"},
        {PERFTEST("'ib_read_lat', 'qps': 2"), "one message in flight"},
        {PERFTEST("'ib_read_bw', 'inline': 64"), "no data to put inline"},
        {PERFTEST("'ib_atomic_bw', 'size': 64"), "8, the size of every atomic"},
        {FLOW("'post_list': 17"), "at most 16, or raise depth"},
        {FLOW("'rate': 1000, 'cq_mod': 2"), "open loop"},
        {FLOW("'rate': 1000, 'load': 0.5"), "rate"},
        {FLOW("'rate': 'fast'"), "arrivals in a second"},
        {FLOW("'rate': '1Gb/s', 'size': 0"), "a larger size"},
        {TRAFFIC("'pattern': 'uniform'"), "load: missing"},
        {FLOW("'size': {'distribution': 'uniform', 'min': 9, 'max': 8}"), "no more than max"},
        {FLOW("'size': {'distribution': 'weighted', 'points': [[8, 0]]}"), "one point above 0"},
        {FLOW("'size': {'distribution': 'cdf', 'points': [[8, 0.5]]}"), "end it at 1"},
        {FLOW("'size': {'distribution': 'cdf', 'points': [[8, 0.5], [4, 1]]}"), "rising order"},
        {FLOW("'op': 'send', 'connection': {'type': 'ud'}, 'size': {'distribution': 'exponential', "
              "'mean': 64}"),
         "a datagram is one packet"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

#define READS(keys) TRAFFIC("'pattern': 'storage', 'op': 'read', 'servers': 'h1', " keys)
#define CONNECTION(keys)                                                                           \
    STAR("'hosts': {'h1': {'hca': {'max_qp_wr': 64, 'max_sge': 4}}},"                              \
         "'connections': {'c': {'between': ['h0', 'h1']" keys "}}")

static void default_queues_suit_the_adapters_and_the_depth(void)
{
    struct scenario *scenario = accepted(CONNECTION(""), NULL);
    const struct connection_end *end = &scenario->connections->sides[0].attributes;
    CHECK_EQUAL(end->max_send_wr, 64);
    CHECK_EQUAL(end->max_recv_wr, 64);
    CHECK_EQUAL(end->max_send_sge, 4);
    CHECK_EQUAL(end->max_recv_sge, 4);
    scenario_free(scenario);
    scenario = accepted(READS("'depth': 100"), NULL);
    CHECK_EQUAL(scenario->traffic->connection.usual.max_send_wr, 200);
    scenario_free(scenario);
    scenario_free(accepted(READS("'connection': {'at': {'h0': {'max_send_wr': 16}}}"), NULL));
    scenario_free(accepted(FLOW("'depth': 32768"), SETS("hca=connectx-6")));
}

static void queues_beyond_the_adapter_or_below_the_depth_are_refused(void)
{
    static const struct refusal_case cases[] = {
        {CONNECTION(", 'max_send_wr': 65"), "max_send_wr: got 65; use at most 64"},
        {CONNECTION(", 'max_recv_wr': 65"), "max_recv_wr: got 65; use at most 64"},
        {CONNECTION(", 'max_send_sge': 5"), "max_send_sge: got 5; use at most 4"},
        {CONNECTION(", 'max_recv_sge': 5"), "max_recv_sge: got 5; use at most 4"},
        {READS("'connection': {'max_send_wr': 31}"), "got 31; use at least 32"},
    };
    check_refusals(cases, COUNT_OF(cases));
    CHECK_CONTAINS(refusal(FLOW("'depth': 16352"), SETS("hca=connectx-3")).message,
                   "traffic.t.depth: got 16352, but the adapter of \"h0\" has room for 16351");
    CHECK_CONTAINS(refusal(READS("'depth': 16385"), SETS("hca=connectx-6")).message,
                   "room for 16384");
}

/* Each of 8 hosts has a QP to each other host, and one from it. */
static void uniform_traffic_keeps_within_max_qp(void)
{
#define UNIFORM TRAFFIC("'pattern': 'uniform', 'load': 0.5, 'count': 100")
    scenario_free(accepted(UNIFORM, SETS("hca.max_qp=14")));
    CHECK_CONTAINS(refusal(UNIFORM, SETS("hca.max_qp=13")).message, "may need 14 QPs");
}

int main(void)
{
    return RUN_TESTS(TEST(packed_jobs_take_the_first_unused_hosts),
                     TEST(random_jobs_take_any_unused_hosts),
                     TEST(perftest_has_the_defaults_of_the_tool), TEST(what_cannot_run_is_refused),
                     TEST(uniform_traffic_keeps_within_max_qp),
                     TEST(default_queues_suit_the_adapters_and_the_depth),
                     TEST(queues_beyond_the_adapter_or_below_the_depth_are_refused));
}

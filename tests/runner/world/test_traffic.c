#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

/* A 4 KiB Write is 4,138 bytes on the wire, and its ACK 30. */
enum {
    WRITE_PS = 4138 * 80,
    ROUND_TRIP_PS = WRITE_PS + 30 * 80 + 2 * 10000
};

static void patterns_make_their_flows(void)
{
    /* A hex digit for each sender, h0 last, with a bit for each of its receivers. */
    static const struct {
        const char *keys;
        uint32_t matrix;
    } cases[] = {
        {"'pairs','pairs':[['h3','h1']]", 0x2000},
        {"'shift','by':1", 0x1842},
        {"'shift','by':-1", 0x4218},
        {"'incast','to':'h0'", 0x1110},
        {"'outcast','from':'h1'", 0x00D0},
        {"'all_to_all'", 0x7BDE},
        {"'permutation','hosts':'h[2-3]'", 0x4800},
        {"'uniform','load':0.1,'count':50", 0x7BDE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct traffic_results *t =
            simulate(STAR TRAFFIC("'size':8,'pattern':%s"), cases[i].keys)->traffic[0];
        uint32_t matrix = 0;
        for (size_t f = 0; f < t->flow_count; f++)
            matrix += 1U << (4 * t->flows[f]->from + t->flows[f]->to);
        CHECK_EQUAL(matrix, cases[i].matrix);
    }
}

static void posting_follows_depth_qps_start_and_duration(void)
{
    CHECK_EQUAL(simulate(DIRECT PAIR("'size':4096,'count':5,'depth':1,'start':'1us'"))->end_ps,
                PS_PER_US + UINT64_C(5) * ROUND_TRIP_PS);
    CHECK_EQUAL(simulate(DIRECT PAIR("'size':4096,'count':5,'depth':1,'qps':2"))->end_ps,
                4 * WRITE_PS + ROUND_TRIP_PS);
    CHECK_EQUAL(simulate(DIRECT PAIR("'size':4096,'depth':1,'duration':'1us'"))->end_ps,
                3 * ROUND_TRIP_PS);
}

static void dma_adds_latency_and_costs_no_bandwidth(void)
{
    CHECK_EQUAL(simulate(DIRECT PAIR("'size':4096") ",'hca':{'dma_read_latency':'2us'}")->end_ps,
                2 * PS_PER_US + ROUND_TRIP_PS);
    CHECK_EQUAL(
        simulate(DIRECT PAIR("'size':4096,'op':'read'") ",'hca':{'dma_write_latency':'2us'}")
            ->end_ps,
        2 * PS_PER_US + (42 + 4126) * UINT64_C(80) + 20000);
    const struct results *results = simulate(DIRECT PAIR(
        "'size':'1MiB','count':16") ",'hca':{'dma_read_latency':'2us','dma_write_latency':'1us'}");
    CHECK_NEAR(tally_gbps(&results->traffic[0]->tally), 100.0 * 4096 / 4122, 0.004);
}

static void every_link_serialises_at_its_rate(void)
{
    static const uint32_t widths[] = {1, 2, 4, 8, 12};
    static const struct {
        const char *name;
        double lane_gbps;
    } speeds[] = {{"SDR", 2},  {"DDR", 4},  {"QDR", 8},   {"FDR10", 10}, {"FDR", 14.0625 * 64 / 66},
                  {"EDR", 25}, {"HDR", 50}, {"NDR", 100}, {"XDR", 200}};
    for (size_t s = 0; s < COUNT_OF(speeds); s++)
        for (size_t w = 0; w < COUNT_OF(widths); w++) {
            const struct results *results =
                simulate("'fabric':{'topology':{'kind':'direct'},'link':{'efficiency':1,'speed':'%"
                         "ux%s'}}" PAIR("'size':4096"),
                         widths[w], speeds[s].name);
            double want_ps = (4138 + 30) * 8000.0 / (widths[w] * speeds[s].lane_gbps) + 20000;
            CHECK_BETWEEN(results->end_ps, want_ps - 1, want_ps + 1);
        }
}

static void uniform_waits_as_an_md1_queue(void)
{
    const struct traffic_results *t =
        simulate(DIRECT TRAFFIC("'pattern':'uniform','load':0.5,'size':4096,'count':20000"))
            ->traffic[0];
    CHECK_NEAR(tally_gbps(&t->tally), 2 * 50.0 * 4096 / 4138, 0.03);
    /* The wait is half a service time. The ACK then finds the reverse link busy half the time. */
    CHECK_BETWEEN(t->latency_ps.sum / 40000 - ROUND_TRIP_PS, 0.7 * WRITE_PS, 0.9 * WRITE_PS);
}

int main(void)
{
    return RUN_TESTS(TEST(every_link_serialises_at_its_rate), TEST(patterns_make_their_flows),
                     TEST(posting_follows_depth_qps_start_and_duration),
                     TEST(dma_adds_latency_and_costs_no_bandwidth),
                     TEST(uniform_waits_as_an_md1_queue));
}

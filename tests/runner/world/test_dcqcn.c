/* DCQCN from end to end, by the times at which packets leave (C4, C5). */
#include <math.h>

#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define FRAME_PS ((4096 + 82) * UINT64_C(80))
#define PERIOD_PS (55 * PS_PER_US)

/* h0 and h2 are twice as fast as h1, and the switch has room enough never to pause them. */
#define FUNNEL(settings)                                                                           \
    "'fabric':{'kind':'roce','congestion_control':{'kmin':0,'kmax':0," settings "},"               \
    "'switch':{'buffer':'64MiB'},'topology':{'kind':'custom','hosts':['h0','h1','h2'],"            \
    "'switches':['s'],'links':[{'between':['h0','s']},{'between':['h2','s']},"                     \
    "{'between':['h1','s'],'speed':'50GbE'}]}}"

static struct record {
    uint64_t time_ps;
    uint32_t from, to;
    uint8_t opcode;
} records[1 << 14];
static size_t record_count;

static void record(void *context, const struct packet_record *packet)
{
    (void)context;
    if (record_count < COUNT_OF(records))
        records[record_count++] =
            (struct record){packet->time_ps, packet->from, packet->to, packet->wire->opcode};
}

static void start_recording(void)
{
    static const struct trace_hooks hooks = {.packet_sent = record};
    simulated_hooks = &hooks;
    record_count = 0;
}

/* The first from that time on: a CNP to that host, or else whatever it sends. */
static uint64_t next_ps(bool is_cnp, uint32_t host, uint64_t since_ps)
{
    for (const struct record *at = records; at < records + record_count; at++)
        if (at->time_ps >= since_ps && (at->opcode == WIRE_CNP) == is_cnp &&
            (is_cnp ? at->to : at->from) == host)
            return at->time_ps;
    return TIME_NEVER;
}

static uint64_t gap_ps(bool is_cnp, uint32_t host, uint64_t since_ps)
{
    uint64_t first_ps = next_ps(is_cnp, host, since_ps);
    return next_ps(is_cnp, host, first_ps + 1) - first_ps;
}

static void one_cnp_halves_the_rate_and_each_period_halves_the_loss(void)
{
    static const char *const flows[] = {"'pairs':[['h0','h1']]",
                                        "'pairs':[['h1','h0']],'op':'read'"};
    for (size_t i = 0; i < COUNT_OF(flows); i++) {
        start_recording();
        simulate(FUNNEL("'cnp_interval':'1s'") TRAFFIC("'pattern':'pairs','size':'8MiB',%s"),
                 flows[i]);
        uint64_t cnp_ps = next_ps(true, 0, 0);
        CHECK_EQUAL(next_ps(true, 0, cnp_ps + 1), TIME_NEVER);
        for (uint32_t step = 0; step < 8; step++)
            CHECK_NEAR(gap_ps(false, 0, cnp_ps + step * PERIOD_PS + PERIOD_PS / 2),
                       FRAME_PS / (1 - pow(0.5, step + 1)), 1e-5);
    }
}

/* Nothing may slow these senders, so every packet is marked. */
static void each_flow_draws_one_cnp_an_interval(void)
{
    start_recording();
    simulate(FUNNEL("'min_rate':'100Gb/s'") TRAFFIC("'pattern':'incast','to':'h1','size':'4MiB'"));
    for (uint32_t host = 0; host <= 2; host += 2)
        for (uint32_t i = 0; i < 20; i++)
            CHECK_BETWEEN(gap_ps(true, host, i * PERIOD_PS), 50 * PS_PER_US,
                          50 * PS_PER_US + 5 * FRAME_PS);
}

static void the_senders_to_one_datagram_qp_are_separate_flows(void)
{
    start_recording();
    simulate(FUNNEL(
        "'pmax':1") ",'memory':{'m':{'each':{'k':'0..1'},'host':'h{2*k}','size':4096}},"
                    "'connections':{'c':{'each':{'k':'0..1'},'between':['h{2*k}','h1'],'type':'ud'}"
                    "},"
                    "'programs':{'p':{'each':{'k':'0..1'},'host':'h{2*k}','steps':[{'repeat':20,'"
                    "do':["
                    "{'post':'send','qp':'c[k]','local':'m[k]','length':4096,'remote_qpn':2}]},"
                    "{'sleep':'40us'}]}}");
    for (uint32_t host = 0; host <= 2; host += 2) {
        CHECK_BETWEEN(next_ps(true, host, 0), 0, 10 * PS_PER_US);
        CHECK_EQUAL(next_ps(true, host, next_ps(true, host, 0) + 1), TIME_NEVER);
    }
}

#define INCAST                                                                                     \
    "'fabric':{'kind':'roce','congestion_control':%s,'switch':{'buffer':'128KiB'},"                \
    "'topology':{'kind':'star','hosts':5}}" TRAFFIC(                                               \
        "'pattern':'incast','to':'h0','size':'64KiB','duration':'30ms'")

static uint64_t pauses(void)
{
    uint64_t count = 0;
    for (uint32_t host = 1; host < 5; host++)
        count += world_port_counters(simulated_world(), host, 1).rcv_pauses;
    return count;
}

static void an_incast_settles_on_fair_shares_with_few_pauses(void)
{
    simulated_hooks = NULL;
    simulate(INCAST, "false");
    uint64_t pauses_without = pauses();
    const struct results *results = simulate(INCAST, "true");
    CHECK(results->verdict == VERDICT_OK && !results->totals.dropped);
    CHECK(10 * pauses() < pauses_without);
    const struct traffic_results *traffic = results->traffic[0];
    for (uint32_t i = 0; i < traffic->flow_count; i++)
        CHECK_NEAR(tally_gbps(&traffic->flows[i]->tally), 100.0 * 4096 / 4178 / 4, 0.2);
    /* The last messages end within their own time at a fair share: no timer outlasts them. */
    CHECK_BETWEEN(results->end_ps, 30 * PS_PER_MS, 31 * PS_PER_MS);
}

int main(void)
{
    return RUN_TESTS(TEST(one_cnp_halves_the_rate_and_each_period_halves_the_loss),
                     TEST(each_flow_draws_one_cnp_an_interval),
                     TEST(the_senders_to_one_datagram_qp_are_separate_flows),
                     TEST(an_incast_settles_on_fair_shares_with_few_pauses));
}

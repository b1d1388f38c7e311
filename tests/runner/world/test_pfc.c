/* C3. At 100 GbE a byte takes 80 ps. A Write's first frame has 4,194 on the link, the next 4,178.
 */
#include <inttypes.h>
#include <stdio.h>

#include "fabric/network.h"
#include "fabric/pfc.h"
#include "runner/host/cluster.h"
#include "runner/scenario/scenario.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define BYTE_PS UINT64_C(80)
#define FIRST UINT64_C(4194)
#define MIDDLE UINT64_C(4178)
#define LARGEST UINT64_C(4210)
#define PAUSE UINT64_C(84)
#define GAP UINT64_C(20)

/* h1 drains nothing within the run. */
#define STUCK_RECEIVER                                                                             \
    "'time_limit':'1ms','fabric':{'kind':'roce','pfc':%s,'link':{'delay':'1us'},'topology':{"      \
    "'kind':'direct'}},'faults':[{'throttle':'h1','to':'1Mb/s'}],'traffic':{"                      \
    "'t':{'pattern':'pairs','pairs':[['h0','h1']],'size':'1MiB'}%s}"

/* h0 sends at 100 Gb/s over 1 us of cable, and s0 passes that on at 10. */
#define FUNNEL                                                                                     \
    "'time_limit':'500us','fabric':{'kind':'roce','pfc':%s,'switch':{'buffer':'%s'},'topology':{"  \
    "'kind':'custom','hosts':['h0','h1'],'switches':['s0'],'links':[{'between':['h0','s0'],"       \
    "'delay':'1us'},{'between':['h1','s0'],'speed':'10GbE'}]}}" PAIR(                              \
        "'size':'1MiB','connection':{'type':'uc','sl':%u}")

static const struct pfc_port *pfc_at(uint32_t node)
{
    return network_link_port(world_network(simulated_world()), (struct cable_end){node, 1})->pfc;
}

static struct port_counters counters_at(uint32_t node)
{
    return world_port_counters(simulated_world(), node, 1);
}

static void frames_cost_82_bytes_at_every_speed(void)
{
    static const uint32_t speeds[] = {10, 25, 40, 50, 100, 200, 400, 800};
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        const struct results *results =
            simulate("'fabric':{'kind':'roce','link':{'speed':'%uGbE'},'topology':{'kind':'star',"
                     "'hosts':2}}" PAIR("'size':'4MiB','connection':{'path_mtu':1024}"),
                     speeds[i]);
        CHECK_NEAR(tally_gbps(&results->traffic[0]->tally), speeds[i] * 1024.0 / 1106, 0.01);
        CHECK_EQUAL(counters_at(0).rcv_pauses, 0);
    }
}

/* The 23rd frame is the first above xoff: 4,174 + 22 x 4,158 > 131,072 - 37,714. */
static const uint64_t crossing_ps = (FIRST + 22 * MIDDLE) * BYTE_PS + PS_PER_US;

static void a_pause_takes_its_own_time_and_the_cables(void)
{
    simulate(STUCK_RECEIVER, "true", "");
    CHECK_EQUAL(pfc_at(1)->plan.headroom_bytes, 25000 + PAUSE + 3 * LARGEST);
    uint64_t paused_ps = crossing_ps + PAUSE * BYTE_PS + PS_PER_US;
    CHECK_EQUAL(counters_at(0).paused_ps, PS_PER_MS - paused_ps);
    uint64_t frames = 1 + divide_up(paused_ps - FIRST * BYTE_PS, MIDDLE * BYTE_PS);
    CHECK_EQUAL(counters_at(0).xmit_packets, frames);
    CHECK_EQUAL(counters_at(1).most_held_bytes, FIRST - GAP + (frames - 1) * (MIDDLE - GAP));
    CHECK_EQUAL(counters_at(1).xmit_packets, 0);
}

static void a_pause_waits_for_the_frame_in_progress(void)
{
    simulate(STUCK_RECEIVER, "true",
             ",'back':{'pattern':'pairs','pairs':[['h1','h0']],'size':'1MiB','start':'100ns',"
             "'connection':{'type':'uc'}}");
    uint64_t second_ps = 100 * PS_PER_NS + FIRST * BYTE_PS;
    uint64_t free_ps =
        second_ps + divide_up(crossing_ps - second_ps, MIDDLE * BYTE_PS) * MIDDLE * BYTE_PS;
    CHECK_EQUAL(pfc_at(0)->paused_since_ps[0], free_ps + PAUSE * BYTE_PS + PS_PER_US);
}

static void a_pause_is_renewed_halfway_through_its_quanta(void)
{
    simulate(STUCK_RECEIVER, "{'quanta':1000}", "");
    uint64_t frames = divide_up(PS_PER_MS - crossing_ps, BYTE_PS * 64 * 1000 / 2);
    CHECK_EQUAL(counters_at(1).xmit_pauses, frames);
    CHECK_EQUAL(counters_at(0).rcv_pauses, frames);
    CHECK_EQUAL(counters_at(1).busy_ps, frames * PAUSE * BYTE_PS);
}

static void without_pfc_what_does_not_fit_is_dropped(void)
{
    const struct results *results = simulate(STUCK_RECEIVER, "false", "");
    uint64_t kept = 1 + (131072 - (FIRST - GAP)) / (MIDDLE - GAP);
    CHECK_EQUAL(results->totals.dropped, 256 - kept);
    CHECK_EQUAL(counters_at(1).overflow_packets, 256 - kept);
    CHECK_EQUAL(counters_at(1).xmit_pauses, 0);
    CHECK_EQUAL(findings_count(&results->findings, "buffer_overflow"), 1);
}

static const struct results *with_headroom(uint64_t bytes)
{
    char settings[64];
    snprintf(settings, sizeof settings, "{'xoff':40000,'headroom':%" PRIu64 "}", bytes);
    return simulate(FUNNEL, settings, "128KiB", 0U);
}

static void headroom_holds_to_the_byte(void)
{
    /* Two cables and the switch's latency, a pause and two frames. */
    uint64_t needed = 2100 * PS_PER_NS / BYTE_PS + PAUSE + 2 * LARGEST;
    CHECK_EQUAL(findings_count(&with_headroom(needed - 1)->findings, "pfc_headroom_too_small"), 1);
    const struct results *results = with_headroom(needed);
    CHECK_EQUAL(findings_count(&results->findings, "pfc_headroom_too_small"), 0);
    CHECK_EQUAL(results->totals.dropped, 0);
    /* A tenth of the round trip's bytes drains meanwhile, a frame at a time. */
    uint64_t used = counters_at(2).most_held_bytes - 40000;
    CHECK_BETWEEN(used, 0.9 * 25000 - LARGEST, needed);
    CHECK_EQUAL(with_headroom(used)->totals.dropped, 0);
    CHECK(with_headroom(used - 1)->totals.dropped > 0);
}

static void resuming_in_time_keeps_the_output_busy(void)
{
    simulate(FUNNEL, "true", "128KiB", 0U);
    CHECK_NEAR(world_port_counters(simulated_world(), 2, 2).busy_ps, 500 * PS_PER_US, 0.005);
    simulate(FUNNEL, "{'xon':0}", "128KiB", 0U);
    CHECK_BETWEEN(world_port_counters(simulated_world(), 2, 2).busy_ps, 450 * PS_PER_US,
                  492 * PS_PER_US);
}

static void only_the_named_priorities_are_lossless(void)
{
    CHECK_EQUAL(simulate(FUNNEL, "{'priorities':[3]}", "128KiB", 3U)->totals.dropped, 0);
    CHECK_EQUAL(simulate(FUNNEL, "{'priorities':[3]}", "128KiB", 11U)->totals.dropped, 0);
    CHECK(simulate(FUNNEL, "{'priorities':[3]}", "128KiB", 2U)->totals.dropped > 0);
}

static void a_ring_deadlocks_only_with_pauses(void)
{
#define RING                                                                                       \
    "'fabric':{'kind':'roce','pfc':%s,'topology':{'kind':'ring',"                                  \
    "'switches':7}}" TRAFFIC("'pattern':'shift','by':3,'size':'1MiB','connection':{'timeout':%u}")
    const struct results *results = simulate(RING, "true", 0U);
    CHECK_EQUAL(results->verdict, VERDICT_DEADLOCK);
    REQUIRE(results->stall.cycle_length == 7);
    CHECK_CONTAINS(results->stall.waiters[0].who, "priority 0");
    CHECK_CONTAINS(results->stall.waiters[0].waits_for, "the end of a pause");
    results = simulate(RING, "false", 8U);
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_EQUAL(findings_count(&results->findings, "credit_loop_possible"), 0);
}

/* h2 pauses s1, s1 pauses s0, and s0 both its hosts, of which h1 sends to the healthy h3. */
static void a_storm_is_followed_to_its_edge(void)
{
    const struct results *results = simulate(
        "'time_limit':'1ms','fabric':{'kind':'roce','topology':{'kind':'custom','hosts':['h0','h1',"
        "'h2','h3'],'switches':['s0','s1'],'links':[{'between':['h0','s0']},{'between':['h1','s0']}"
        ","
        "{'between':['h2','s1']},{'between':['h3','s1']},{'between':['s0','s1']}]}},'faults':[{"
        "'throttle':'h2','to':'1Mb/s'}]" TRAFFIC(
            "'pattern':'pairs','pairs':[['h0','h2'],['h1','h3']],'size':'4MiB'"));
    REQUIRE(findings_count(&results->findings, "pause_storm") == 1);
    CHECK_CONTAINS(results->findings.first->message, "h2 kept s1[1] paused");
    CHECK_CONTAINS(results->findings.first->message,
                   "spread to 4 links, as far as h1[1], and held packets for h3");
}

struct fate_counts {
    uint64_t all, dropped, latest_ps;
};

static void count_fate(void *context, const struct packet_record *record)
{
    struct fate_counts *counts = context;
    CHECK(record->time_ps >= counts->latest_ps);
    counts->latest_ps = record->time_ps;
    counts->all++;
    counts->dropped += record->fate == FATE_DROPPED;
}

static void records_tell_of_tail_drops_in_order(void)
{
    struct error error = {0};
    struct scenario *scenario = parse_on_ideal(
        "{\"fabric\": {\"kind\": \"roce\", \"pfc\": false, \"topology\": {\"kind\": \"star\", "
        "\"hosts\": 4}}, \"traffic\": {\"t\": {\"pattern\": \"incast\", \"to\": \"h0\", \"size\": "
        "\"256KiB\"}}}",
        &error);
    struct world *world = scenario ? world_create(scenario, &error) : NULL;
    struct fate_counts counts = {0};
    struct trace_hooks hooks = {.context = &counts, .packet_sent = count_fate};
    const struct results *results = world ? world_run(world, &hooks, &error) : NULL;
    REQUIRE(results);
    CHECK(counts.dropped > 0);
    CHECK_EQUAL(counts.dropped, results->totals.dropped);
    CHECK_EQUAL(counts.all, results->totals.packets);
    world_free(world);
    scenario_free(scenario);
}

/* The buffer is the least that draws no finding, so the headroom is tried at its tightest. */
static void with_enough_headroom_nothing_is_dropped(void)
{
    static const uint64_t speeds[] = {10, 25, 40, 50, 100, 200, 400, 800};
    static const char *const topologies[] = {"'kind':'star','hosts':8",
                                             "'kind':'fat_tree','radix':4",
                                             "'kind':'fat_tree','radix':4,'levels':3,'hosts':8"};
    static const char *const ops[] = {"write", "read", "send"};
    for (uint64_t seed = 1; seed <= test_seed_count(60); seed++) {
        uint64_t state = seed;
        uint64_t gbps = speeds[test_random(&state, COUNT_OF(speeds))];
        uint64_t delay_ns = test_random(&state, 3000);
        uint64_t latency_ns = 1 + test_random(&state, 500);
        uint64_t mtu = UINT64_C(256) << test_random(&state, 5);
        uint64_t frame = mtu + 114;
        uint64_t buffer = divide_up((2 * delay_ns + latency_ns) * gbps, 8) + PAUSE + 3 * frame + 1;
        uint64_t quanta = 256 + test_random(&state, 2000);
        const char *topology = topologies[test_random(&state, COUNT_OF(topologies))];
        const char *op = ops[test_random(&state, COUNT_OF(ops))];
        uint64_t size = 1 + test_random(&state, 60000);
        uint64_t sl = test_random(&state, 2);
        const struct results *results = simulate(
            "'seed':%" PRIu64 ",'fabric':{'kind':'roce','pfc':{'quanta':%" PRIu64 "},'link':{"
            "'speed':'%" PRIu64 "GbE','delay':'%" PRIu64 "ns'},'switch':{'latency':'%" PRIu64
            "ns','buffer':%" PRIu64 "},'topology':{%s}},'hca':{'buffer':%" PRIu64 "},'faults':[{"
            "'throttle':'h1','to':'3Gb/s'}],'traffic':{'a':{'pattern':'all_to_all','op':'%s',"
            "'size':%" PRIu64 ",'connection':{'path_mtu':%" PRIu64 "}},'b':{'pattern':'incast',"
            "'to':'h0','size':'200KiB','connection':{'path_mtu':%" PRIu64 ",'sl':%" PRIu64 "}}}",
            seed, quanta, gbps, delay_ns, latency_ns, buffer, topology, buffer + frame, op, size,
            mtu, mtu, sl);
        CHECK_EQUAL(findings_count(&results->findings, "pfc_headroom_too_small"), 0);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->totals.dropped, 0);
        CHECK(world_settles_with_whole_credits(simulated_world()));
        for (uint32_t host = 0; host < 8; host++)
            CHECK_EQUAL(pfc_at(host)->paused_lanes, 0);
    }
}

static void every_byte_of_buffer_comes_back_after_losses(void)
{
    static const char *const troubles[] = {
        "{'drop':{'probability':0.05}}", "{'corrupt':{'probability':0.05}}",
        "{'kill':'spine0','at':'20us'}",
        "{'link_down':['h0','leaf0'],'at':'20us'},{'link_up':['h0','leaf0'],'at':'21us'}",
        "{'link_down':['leaf1','spine*'],'at':'20us'},{'link_up':['leaf1','spine1'],'at':'90us'}"};
    for (size_t i = 0; i < 2 * COUNT_OF(troubles); i++) {
        const struct results *results = simulate(
            "'fabric':{'kind':'roce','pfc':%s,'topology':{'kind':'fat_tree','radix':4}},'faults':["
            "%s]" TRAFFIC(
                "'pattern':'incast','to':'h0','size':'256KiB','connection':{'timeout':8}"),
            i % 2 ? "true" : "false", troubles[i / 2]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK(results->totals.dropped > 0);
        CHECK(world_settles_with_whole_credits(simulated_world()));
    }
}

int main(void)
{
    return RUN_TESTS(
        TEST(frames_cost_82_bytes_at_every_speed), TEST(a_pause_takes_its_own_time_and_the_cables),
        TEST(a_pause_waits_for_the_frame_in_progress),
        TEST(a_pause_is_renewed_halfway_through_its_quanta),
        TEST(without_pfc_what_does_not_fit_is_dropped), TEST(headroom_holds_to_the_byte),
        TEST(resuming_in_time_keeps_the_output_busy), TEST(only_the_named_priorities_are_lossless),
        TEST(a_ring_deadlocks_only_with_pauses), TEST(a_storm_is_followed_to_its_edge),
        TEST(records_tell_of_tail_drops_in_order), TEST(with_enough_headroom_nothing_is_dropped),
        TEST(every_byte_of_buffer_comes_back_after_losses));
}

#include <math.h>

#include "fabric/ethernet.h"
#include "runner/analysis/flow_paths.h"
#include "runner/host/cluster.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define TREE(shape) "'fabric':{'kind':'roce','topology':{'kind':'fat_tree'," shape "}}"
/* Each host of leaf0 sends to one of leaf1, and there are four spines. */
#define ACROSS "'pattern':'pairs','pairs':[['h0','h4'],['h1','h5'],['h2','h6'],['h3','h7']],"

static uint64_t sent_from_to(const char *from, const char *to)
{
    const struct topology *topology = world_network(simulated_world())->topology;
    uint32_t node = topology_find(topology, from);
    for (uint8_t port = 1; port <= topology->nodes[node].port_count; port++)
        if (topology->nodes[node].ports[port].peer.node == topology_find(topology, to))
            return world_port_counters(simulated_world(), node, port).xmit_packets;
    return 0;
}

static const char *const spines[] = {"spine0", "spine1", "spine2", "spine3"};

static void flows_collide_like_balls_in_bins(void)
{
    enum {
        SEEDS = 200
    };
    uint32_t used = 0;
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        simulate("'seed':%u," TREE("'radix':8") TRAFFIC(ACROSS "'size':'32KiB'"), seed);
        for (size_t i = 0; i < COUNT_OF(spines); i++) {
            uint64_t packets = sent_from_to("leaf0", spines[i]);
            CHECK_EQUAL(packets % 8, 0); /* a flow keeps to one path */
            used += packets > 0;
        }
    }
    CHECK_NEAR((double)used / SEEDS, 4 * (1 - pow(0.75, 4)), 0.05);
}

/* 1,024 pairs of QPs on four links: the standard deviation is 14. */
static void more_qps_spread_evenly(void)
{
    simulate(TREE("'radix':8") TRAFFIC(ACROSS "'size':64,'qps':256,'count':256"));
    for (size_t i = 0; i < COUNT_OF(spines); i++)
        CHECK_BETWEEN(sent_from_to("leaf0", spines[i]), 256 - 56, 256 + 56);
}

/* With one hash for both tiers, half of the cores would get nothing. */
static void the_tiers_choose_independently(void)
{
    static const char *const cores[] = {"core0", "core1", "core2", "core3"};
    simulate(TREE("'radix':4,'levels':3") TRAFFIC(
        "'pattern':'pairs','pairs':[['h0','h15']],'size':64,'qps':1024,'count':1024"));
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        CHECK_BETWEEN(sent_from_to("spine0", cores[i]) + sent_from_to("spine1", cores[i]), 256 - 56,
                      256 + 56);
}

static void the_analysis_knows_each_path(void)
{
    const struct results *results = simulate(TREE("'radix':8,'levels':3") TRAFFIC(
        "'pattern':'pairs','pairs':[['h0','h100']],'size':'8KiB','qps':5,'count':3"));
    struct arena arena = {0};
    struct flow_paths paths;
    REQUIRE(flow_paths_init(&paths, simulated_world(), &arena));
    flow_paths_select(&paths, 0, results->traffic[0]->flows[0]);
    for (uint32_t link = 0; link < 2 * results->scenario->topology.cable_count; link++)
        CHECK_EQUAL(flow_paths_take(&paths, WITH_PAYLOAD, link) ||
                        flow_paths_take(&paths, AGAINST_PAYLOAD, link),
                    link_utilisation(&paths, link) > 0);
    arena_free(&arena);
}

/* leaf0 steps round its own dead cable at once. Only new routes tell it of the one at leaf1. */
static void routes_follow_a_failure_without_a_manager(void)
{
#define FAILURE                                                                                    \
    TREE("'radix':8")                                                                              \
    ",'faults':[{'link_down':['%s','spine0']}],'traffic':{'t':{" ACROSS                            \
    "'size':64,'qps':64,'count':64,'start':'%s','connection':{'type':'uc'}},"                      \
    "'last':{'pattern':'pairs','pairs':[['h8','h9']],'start':'2ms'}}"
    simulate(FAILURE, "leaf0", "1us");
    CHECK_EQUAL(sent_from_to("leaf0", "spine1") + sent_from_to("leaf0", "spine2") +
                    sent_from_to("leaf0", "spine3"),
                256);
    simulate(FAILURE, "leaf1", "990us");
    CHECK_BETWEEN(sent_from_to("leaf0", "spine0"), 64 - 28, 64 + 28);
    const struct results *results = simulate(FAILURE, "leaf1", "1001us");
    CHECK_EQUAL(sent_from_to("leaf0", "spine0"), 0);
    CHECK_EQUAL(results->totals.dropped, 0);
    CHECK(!results->sweeps);
}

static void static_routes_follow_it_too(void)
{
    const struct results *results = simulate(
        "'fabric':{'kind':'roce','routing':'ftree','topology':{'kind':'fat_tree','radix':8}},"
        "'faults':[{'link_down':['leaf1','spine0']}]" TRAFFIC(ACROSS "'size':64,'start':'2ms'"));
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_EQUAL(results->totals.dropped, 0);
}

/* C4 */
static void the_chance_of_a_mark_rises_with_the_queue(void)
{
    struct dcqcn_settings settings = {.kmin_bytes = 5000, .kmax_bytes = 205000, .pmax = 0.25};
    CHECK(ecn_probability(&settings, 5000) == 0);
    CHECK(ecn_probability(&settings, 105000) == 0.125);
    CHECK(ecn_probability(&settings, 205000) == 0.25);
    CHECK(ecn_probability(&settings, 205001) == 1);

    /*
     * Two senders of 1,000 frames of 66 blocks, which no CNP can slow: the queue rises evenly to
     * 4.2 MB and falls again, so the mean chance is half of that at the peak.
     */
    simulate("'fabric':{'kind':'roce','switch':{'buffer':'8MiB'},'congestion_control':{'kmin':0,"
             "'kmax':4224000,'pmax':0.5,'min_rate':'100Gb/"
             "s'},'topology':{'kind':'star','hosts':3}}" TRAFFIC(
                 "'pattern':'incast','to':'h0','size':4096000"));
    CHECK_NEAR(world_port_counters(simulated_world(), 3, 1).marked_packets, 2000 * 0.25, 0.12);
}

int main(void)
{
    return RUN_TESTS(TEST(flows_collide_like_balls_in_bins), TEST(more_qps_spread_evenly),
                     TEST(the_tiers_choose_independently), TEST(the_analysis_knows_each_path),
                     TEST(routes_follow_a_failure_without_a_manager),
                     TEST(static_routes_follow_it_too),
                     TEST(the_chance_of_a_mark_rises_with_the_queue));
}

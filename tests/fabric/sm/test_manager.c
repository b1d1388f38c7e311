#include "tests/fabric/sm/fixture.h"

static void make_tree(struct bench *bench, uint32_t radix, uint32_t levels)
{
    REQUIRE(topology_fat_tree(&bench->topology,
                              &(struct fat_tree_shape){radix, levels, 0, 1, false}, BENCH_CABLE,
                              &(struct error){0}));
}

static void check_is_as_configured(const struct bench *bench)
{
    for (uint32_t node = 0; node < topology_node_count(&bench->topology); node++)
        CHECK_EQUAL(network_lid(bench->network, node), bench->topology.nodes[node].lid);
    CHECK_EQUAL(bench_changed_routes(bench), 0);
    CHECK_EQUAL(bench_unreachable_pairs(bench), 0);
}

static uint32_t first_uplink(const struct bench *bench)
{
    const struct topology *topology = &bench->topology;
    const struct node *leaf = &topology->nodes[topology->nodes[0].ports[1].peer.node];
    return leaf->ports[leaf->port_count].cable;
}

static void a_cold_start_ends_as_a_configured_one_with_every_engine(void)
{
    for (enum routing_engine engine = 0; engine < ROUTING_ENGINE_COUNT; engine++) {
        struct bench bench = {.engine = engine};
        if (engine == ROUTING_FTREE)
            make_tree(&bench, 4, 3);
        else
            REQUIRE(topology_torus(&bench.topology, &(struct torus_shape){{3, 4}, 2, 2},
                                   BENCH_CABLE, &(struct error){0}));
        bench_build(&bench, true);
        CHECK(bench_unreachable_pairs(&bench) > 0);
        bench_sweep(&bench, 0);
        check_is_as_configured(&bench);
        CHECK_EQUAL(bench.sweep_count, 1);
        CHECK_EQUAL(bench.last_sweep.mads, bench.sent);
        CHECK_EQUAL(bench.most_outstanding, 4);
        bench_free(&bench);
    }
}

static void a_star_takes_the_requests_that_arithmetic_says(void)
{
    struct bench bench = {0};
    REQUIRE(topology_star(&bench.topology, 3, BENCH_CABLE, &(struct error){0}));
    bench_build(&bench, true);
    bench_sweep(&bench, 0);
    /* NodeInfo and NodeDescription of 4 nodes, SwitchInfo, 3 + 4 ports, and the standby. */
    uint32_t reads = 4 + 4 + 1 + 7 + 1;
    /* 4 LIDs, the table's top and one block, and two steps for each of 6 ports. */
    uint32_t writes = 4 + 1 + 1 + 2 * 6;
    CHECK_EQUAL(bench.last_sweep.mads, reads + writes);
    CHECK_EQUAL(bench.last_sweep.routes_changed, 4);
    bench_free(&bench);
}

static void nodes_outside_the_address_book_get_lids_too(void)
{
    struct bench bench = {.lacks_address_book = true};
    make_tree(&bench, 4, 2);
    bench_build(&bench, true);
    bench_sweep(&bench, 0);
    CHECK_EQUAL(bench_unreachable_pairs(&bench), 0);
    bench_free(&bench);
}

static void any_one_lost_request_costs_one_timeout(void)
{
    for (uint64_t lost = 1, sent = 1; lost <= sent; lost++) {
        struct bench bench = {.lost_datagram = lost};
        make_tree(&bench, 4, 2);
        bench_build(&bench, true);
        bench_sweep(&bench, 0);
        check_is_as_configured(&bench);
        CHECK_EQUAL(bench.last_sweep.end_ps, 200 * PS_PER_MS);
        sent = bench.sent - 8; /* a late answer can spare a few probes from the other side */
        bench_free(&bench);
    }
}

static void a_lossy_wire_only_delays_the_subnet(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(30); seed++) {
        struct bench bench = {.loss_percent = 3, .seed = seed};
        make_tree(&bench, 4, 2);
        bench_build(&bench, true);
        bench_sweep(&bench, 0);
        CHECK(bench.now_ps > 0);
        CHECK_EQUAL(bench_unreachable_pairs(&bench), 0);
        CHECK_EQUAL(findings_count(&bench.findings, "sweep_incomplete"), bench.sweep_count - 1);
        bench_free(&bench);
    }
}

static void a_wire_that_loses_all_is_given_up_on(void)
{
    struct bench bench = {.loss_percent = 100};
    make_tree(&bench, 4, 2);
    bench_build(&bench, true);
    bench_sweep(&bench, 0);
    CHECK_EQUAL(findings_count(&bench.findings, "sweep_incomplete"), 4);
    CHECK_EQUAL(bench.now_ps, 30 * PS_PER_S + 4 * (200 * PS_PER_MS));
    bench_free(&bench);
}

static void a_sweep_writes_only_the_blocks_that_differ(void)
{
    struct bench bench = {0};
    make_tree(&bench, 16, 2);
    bench_build(&bench, false);
    CHECK_EQUAL(sm_deadline_ps(bench.managers[0]), TIME_NEVER);
    bench_sweep(&bench, 0);
    CHECK_EQUAL(bench.table_writes, 0);

    uint32_t host = 70;
    network_set_cable(bench.network, bench.topology.nodes[host].ports[1].cable, false);
    bench_sweep(&bench, 0);
    /* Each of the 24 switches loses one entry, in one of its three blocks. */
    CHECK_EQUAL(bench.table_writes, 24);
    CHECK_EQUAL(bench.last_sweep.routes_changed, 24);
    CHECK_EQUAL(bench_changed_routes(&bench), 24);
    bench_free(&bench);
}

static void an_unreported_change_waits_for_the_periodic_sweep(void)
{
    struct bench bench = {.now_ps = 12 * PS_PER_S};
    make_tree(&bench, 4, 2);
    bench_build(&bench, false);
    network_set_cable(bench.network, first_uplink(&bench), false);
    CHECK(bench_unreachable_pairs(&bench) > 0);
    sm_expect_change(bench.managers[0], bench.now_ps);
    bench_settle(&bench);
    CHECK_EQUAL(bench.last_sweep.start_ps, 20 * PS_PER_S);
    CHECK_EQUAL(bench_unreachable_pairs(&bench), 0);
    CHECK_EQUAL(bench.last_sweep.routes_changed, bench_changed_routes(&bench));
    bench_free(&bench);
}

static void a_standby_takes_over_after_four_misses_and_keeps_the_routes(void)
{
    struct bench bench = {0};
    make_tree(&bench, 4, 2);
    bench_build(&bench, false);
    sm_watch_master(bench.managers[1], 0, 1);
    bench_settle(&bench);
    CHECK_EQUAL(bench.sent, 1);
    CHECK_EQUAL(sm_state(bench.managers[1]), SM_STANDBY);

    sm_stop(bench.managers[0]);
    sm_watch_master(bench.managers[1], bench.now_ps, 1);
    bench_settle(&bench);
    CHECK_EQUAL(sm_state(bench.managers[1]), SM_MASTER);
    /* It polled at 10 s, and then in vain at 20, 30, 40 and 50 s. */
    CHECK_EQUAL(bench.last_sweep.start_ps, 50 * PS_PER_S + 4 * (200 * PS_PER_MS));
    CHECK_EQUAL(bench.table_writes, 0);
    CHECK_EQUAL(bench.agents.of_node[0].master_lid, bench.topology.host_count);
    bench_free(&bench);
}

static void of_two_masters_the_higher_priority_stays(void)
{
    for (uint32_t first = 0; first < BENCH_MANAGERS; first++) {
        struct bench bench = {0};
        make_tree(&bench, 4, 2);
        bench_build(&bench, false);
        sm_adopt(bench.managers[1], &bench.topology, &bench.routing);
        bench_sweep(&bench, first);
        CHECK_EQUAL(sm_state(bench.managers[0]), SM_MASTER);
        CHECK_EQUAL(sm_state(bench.managers[1]), SM_STANDBY);
        bench_free(&bench);
    }
}

static void random_flaps_leave_what_is_joined_reachable(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(20); seed++) {
        struct bench bench = {0};
        uint64_t random = seed;
        make_tree(&bench, 6, 2);
        bench_build(&bench, false);
        for (uint32_t round = 0; round < 4; round++) {
            /* Each leaf keeps an uplink to the spine at its port 6. */
            uint32_t host = (uint32_t)test_random(&random, bench.topology.host_count);
            uint32_t leaf = bench.topology.nodes[host].ports[1].peer.node;
            network_set_cable(bench.network,
                              bench.topology.nodes[leaf].ports[4 + test_random(&random, 2)].cable,
                              test_random(&random, 4) == 0);
            bench_sweep(&bench, 0);
            CHECK_EQUAL(bench_unreachable_pairs(&bench), 0);
        }
        bench_free(&bench);
    }
}

static void a_subnet_that_cannot_be_routed_keeps_its_tables(void)
{
    struct bench bench = {0};
    make_tree(&bench, 32, 2);
    bench_build(&bench, false);
    sm_free(bench.managers[0]);
    /* 512 hosts with 128 LIDs each are too many. */
    bench.managers[0] = sm_create(&(struct sm_settings){.guid = bench.topology.nodes[0].guid,
                                                        .priority = SM_HIGHEST_PRIORITY,
                                                        .lmc = 7,
                                                        .findings = &bench.findings});
    REQUIRE(bench.managers[0]);
    bench_sweep(&bench, 0);
    CHECK_EQUAL(findings_count(&bench.findings, "reroute_failed"), 1);
    CHECK_EQUAL(bench.table_writes, 0);
    check_is_as_configured(&bench);
    bench_free(&bench);
}

int main(void)
{
    return RUN_TESTS(TEST(a_cold_start_ends_as_a_configured_one_with_every_engine),
                     TEST(a_star_takes_the_requests_that_arithmetic_says),
                     TEST(nodes_outside_the_address_book_get_lids_too),
                     TEST(any_one_lost_request_costs_one_timeout),
                     TEST(a_lossy_wire_only_delays_the_subnet),
                     TEST(a_wire_that_loses_all_is_given_up_on),
                     TEST(a_sweep_writes_only_the_blocks_that_differ),
                     TEST(an_unreported_change_waits_for_the_periodic_sweep),
                     TEST(a_standby_takes_over_after_four_misses_and_keeps_the_routes),
                     TEST(of_two_masters_the_higher_priority_stays),
                     TEST(a_subnet_that_cannot_be_routed_keeps_its_tables),
                     TEST(random_flaps_leave_what_is_joined_reachable));
}

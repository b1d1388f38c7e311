#include "tests/fabric/routing/fixture.h"

static void every_engine_routes_a_cable_and_a_star(void)
{
    for (enum routing_engine engine = 0; engine < ROUTING_ENGINE_COUNT; engine++) {
        struct fabric direct = {0};
        struct fabric star = {0};
        REQUIRE(topology_direct(&direct.topology, &any_cable, &direct.error));
        REQUIRE(topology_star(&star.topology, 3, &any_cable, &star.error));
        REQUIRE(fabric_route(&direct, engine) && fabric_route(&star, engine));
        CHECK_EQUAL(routing_path_length(&direct.routing, &direct.topology, 1, 0), 1);
        CHECK_EQUAL(routing_path_length(&star.routing, &star.topology, 2, 0), 2);
        CHECK_EQUAL(routing_table(&star.routing, 0)[star.topology.nodes[3].lid], 0);
        CHECK(!direct.findings.first && !star.findings.first);
        fabric_free(&direct);
        fabric_free(&star);
    }
}

static void minhop_shares_destinations_among_ports(void)
{
    struct fabric fabric = fabric_from_shape((struct fat_tree_shape){8, 2, 0, 1, false});
    REQUIRE(fabric_route(&fabric, ROUTING_MINHOP));
    CHECK_EQUAL(busiest_link(&fabric, 1, 31), 4 * 28 / 4);
    fabric_free(&fabric);
}

static void auto_takes_ftree_for_a_tree(void)
{
    struct fabric fabric = fabric_from_shape((struct fat_tree_shape){4, 3, 0, 1, false});
    REQUIRE(fabric_route(&fabric, ROUTING_AUTO));
    CHECK_EQUAL(fabric.routing.engine, ROUTING_FTREE);
    CHECK(!fabric.findings.first);
    fabric_free(&fabric);
}

static void ftree_refuses_a_ring_and_auto_says_so(void)
{
    for (uint32_t size = 3; size <= 8; size++) {
        struct sketch ring = {.switch_count = size};
        for (uint32_t at = 0; at < size; at++)
            ring.hosts[at] = ring.cables[at][(at + 1) % size] = 1;
        struct fabric fabric = fabric_from_sketch(&ring);
        CHECK(!fabric_route(&fabric, ROUTING_FTREE));
        CHECK_CONTAINS(fabric.error.message, "ftree cannot route");
        CHECK_CONTAINS(fabric.error.message, size % 2 ? "on one level" : "up and then down");
        CHECK_CONTAINS(fabric.error.message, "use updn");
        REQUIRE(fabric_route(&fabric, ROUTING_AUTO));
        CHECK_EQUAL(fabric.routing.engine, ROUTING_UPDN);
        CHECK_EQUAL(findings_count(&fabric.findings, "routing_fallback"), 1);
        fabric_free(&fabric);
    }
}

static void a_loop_in_the_tables_never_arrives(void)
{
    struct fabric fabric = fabric_from_shape((struct fat_tree_shape){2, 2, 0, 1, false});
    REQUIRE(fabric_route(&fabric, ROUTING_MINHOP));
    CHECK_EQUAL(routing_path_length(&fabric.routing, &fabric.topology, 0, 1), 4);
    routing_table(&fabric.routing, 2)[fabric.topology.nodes[1].lid] = 1; /* back to leaf0 */
    CHECK_EQUAL(routing_path_length(&fabric.routing, &fabric.topology, 0, 1), 0);
    fabric_free(&fabric);
}

int main(void)
{
    return RUN_TESTS(TEST(every_engine_routes_a_cable_and_a_star),
                     TEST(minhop_shares_destinations_among_ports),
                     TEST(auto_takes_ftree_for_a_tree), TEST(ftree_refuses_a_ring_and_auto_says_so),
                     TEST(a_loop_in_the_tables_never_arrives));
}

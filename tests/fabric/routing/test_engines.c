#include "fabric/topology/lids.h"
#include "tests/fabric/routing/oracle.h"

static void dor_loops_on_a_torus_but_not_on_a_mesh(void)
{
    struct fabric fabric = fabric_from_torus((struct torus_shape){{5, 5}, 2, 1});
    REQUIRE(fabric_route(&fabric, ROUTING_DOR));
    CHECK(has_credit_loop(&fabric));
    CHECK_EQUAL(findings_count(&fabric.findings, "credit_loop_possible"), 1);
    struct path path;
    REQUIRE(trace_path(&fabric, 0, 6, &path) && path.length == 4);
    CHECK_EQUAL(path.exits[2].node, topology_find(&fabric.topology, "s1"));
    fabric_free(&fabric);

    /* A hypercube has no cable that wraps round. */
    fabric = fabric_from_torus((struct torus_shape){{2, 2, 2, 2}, 4, 1});
    REQUIRE(fabric_route(&fabric, ROUTING_DOR));
    CHECK(!has_credit_loop(&fabric) && !fabric.findings.first);
    fabric_free(&fabric);
}

static void dfsssp_keeps_a_torus_short_even_and_free_of_loops(void)
{
    struct fabric fabric = fabric_from_torus((struct torus_shape){{5, 5}, 2, 2});
    REQUIRE(fabric_route(&fabric, ROUTING_DFSSSP));
    CHECK(!has_credit_loop(&fabric));
    /* The other switches are 60 hops from each in all, and each has 4 links. */
    uint32_t even_share = 2 * 2 * 60 / 4;
    CHECK_BETWEEN(busiest_link(&fabric, 1, 49), even_share, 1.1 * even_share);
    fabric_free(&fabric);
}

static void updn_loses_nothing_on_a_fat_tree(void)
{
    struct fabric fabric = fabric_from_shape((struct fat_tree_shape){8, 3, 0, 1, false});
    REQUIRE(fabric_route(&fabric, ROUTING_UPDN));
    CHECK_BETWEEN(busiest_link(&fabric, 1, 127), 124, 1.1 * 124);
    fabric_free(&fabric);
}

static void each_lid_of_a_host_has_its_own_path(void)
{
    static const enum routing_engine engines[] = {ROUTING_MINHOP, ROUTING_UPDN, ROUTING_FTREE,
                                                  ROUTING_DFSSSP};
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        struct fabric fabric = fabric_from_shape((struct fat_tree_shape){8, 2, 0, 1, false});
        REQUIRE(topology_assign_lids(&fabric.topology, 2, &fabric.error));
        REQUIRE(fabric_route(&fabric, engines[i]));
        uint32_t uplinks = 0;
        for (uint16_t bits = 0; bits < 4; bits++) {
            struct path path;
            REQUIRE(trace_to_lid(&fabric, 0, fabric.topology.nodes[31].lid + bits, &path));
            uplinks |= 1U << path.exits[1].port;
        }
        CHECK_EQUAL(uplinks, 0xF << 5);
        CHECK_EQUAL(busiest_link(&fabric, 1, 31), 28);
        fabric_free(&fabric);
    }
}

static bool path_uses(const struct fabric *fabric, const struct path *path, uint32_t cable)
{
    for (uint32_t i = 0; i < path->length; i++)
        if (fabric->topology.nodes[path->exits[i].node].ports[path->exits[i].port].cable == cable)
            return true;
    return false;
}

static void a_pulled_cable_moves_only_its_own_routes_and_gets_some_back(void)
{
    for (enum routing_engine engine = 0; engine < ROUTING_ENGINE_COUNT; engine++) {
        struct fat_tree_shape shape = {8, 2, 0, 1, false};
        struct fabric whole = fabric_from_shape(shape);
        struct fabric mended = fabric_from_shape(shape);
        uint32_t cable = whole.topology.nodes[32].ports[5].cable; /* leaf0 to spine0 */
        struct fabric damaged = fabric_without_cable(&whole, cable);
        REQUIRE(fabric_route(&whole, engine) && fabric_reroute(&damaged, &whole, engine) &&
                fabric_reroute(&mended, &damaged, engine));
        uint32_t needless_moves = 0;
        uint32_t returned = 0;
        for (uint32_t pair = 0; pair < 32 * 32; pair++) {
            struct path paths[3];
            const struct fabric *fabrics[] = {&whole, &damaged, &mended};
            for (size_t i = 0; i < COUNT_OF(paths); i++)
                REQUIRE(trace_path(fabrics[i], pair / 32, pair % 32, &paths[i]));
            needless_moves += paths[0].length > 1 && !path_uses(&whole, &paths[0], cable) &&
                              paths[0].exits[1].port != paths[1].exits[1].port;
            returned += path_uses(&mended, &paths[2], cable);
        }
        CHECK_EQUAL(needless_moves, 0);
        CHECK(returned > 0);
        fabric_free(&whole);
        fabric_free(&damaged);
        fabric_free(&mended);
    }
}

/* Leaves s0 and s1 have lost different spines, so their packets must turn at s2. */
static void ftree_joins_leaves_that_share_no_spine(void)
{
    struct sketch sketch = {.switch_count = 6, .hosts = {2, 2, 2, 2}};
    sketch.cables[0][4] = sketch.cables[1][5] = 1;
    sketch.cables[2][4] = sketch.cables[2][5] = sketch.cables[3][4] = sketch.cables[3][5] = 1;
    struct fabric fabric = fabric_from_sketch(&sketch);
    REQUIRE(fabric_route(&fabric, ROUTING_FTREE));
    CHECK_EQUAL(routing_path_length(&fabric.routing, &fabric.topology, 0, 2), 6);
    CHECK(!has_credit_loop(&fabric));
    fabric_free(&fabric);
}

int main(void)
{
    return RUN_TESTS(TEST(dor_loops_on_a_torus_but_not_on_a_mesh),
                     TEST(dfsssp_keeps_a_torus_short_even_and_free_of_loops),
                     TEST(updn_loses_nothing_on_a_fat_tree),
                     TEST(each_lid_of_a_host_has_its_own_path),
                     TEST(a_pulled_cable_moves_only_its_own_routes_and_gets_some_back),
                     TEST(ftree_joins_leaves_that_share_no_spine));
}

#include "tests/fabric/routing/fixture.h"

/* Routes the fabric by ftree and frees it. Returns the most flows on a link in any one shift. */
static uint32_t worst_shift(struct fabric fabric)
{
    REQUIRE(fabric_route(&fabric, ROUTING_FTREE));
    uint32_t worst = 0;
    for (uint32_t by = 1; by < fabric.topology.host_count; by++)
        worst = (uint32_t)max_u64(worst, busiest_link(&fabric, by, by));
    fabric_free(&fabric);
    return worst;
}

/* The leaves come first, and then the spines. */
static struct sketch two_levels(uint32_t leaves, uint8_t hosts, uint32_t spines, uint8_t cables)
{
    struct sketch sketch = {.switch_count = leaves + spines};
    for (uint32_t leaf = 0; leaf < leaves; leaf++) {
        sketch.hosts[leaf] = hosts;
        for (uint32_t spine = leaves; spine < leaves + spines; spine++)
            sketch.cables[leaf][spine] = cables;
    }
    return sketch;
}

static void no_shift_has_contention_on_a_full_tree(void)
{
    for (uint32_t levels = 2; levels <= 3; levels++)
        for (uint32_t radix = 2; radix <= 12; radix += 2)
            CHECK_EQUAL(
                worst_shift(fabric_from_shape((struct fat_tree_shape){radix, levels, 0, 1, false})),
                1);
}

static void nor_on_a_tree_of_whole_leaves_or_pods(void)
{
    CHECK_EQUAL(worst_shift(fabric_from_shape((struct fat_tree_shape){16, 2, 5 * 8, 1, false})), 1);
    CHECK_EQUAL(worst_shift(fabric_from_shape((struct fat_tree_shape){8, 3, 3 * 16, 1, false})), 1);
    CHECK_EQUAL(worst_shift(fabric_from_shape((struct fat_tree_shape){16, 2, 4 * 8, 1, true})), 1);
    CHECK_EQUAL(worst_shift(fabric_from_shape((struct fat_tree_shape){8, 3, 2 * 16, 1, true})), 1);
}

/* Where a shift wraps round from a part-filled leaf, two runs of destinations can overlap. */
static void a_part_filled_leaf_at_most_doubles_a_link(void)
{
    for (uint32_t hosts = 17; hosts < 64; hosts += 3)
        CHECK_BETWEEN(
            worst_shift(fabric_from_shape((struct fat_tree_shape){8, 3, hosts, 1, false})), 1, 2);
}

static void oversubscribed_uplinks_share_alike(void)
{
    CHECK_EQUAL(worst_shift(fabric_from_shape((struct fat_tree_shape){16, 2, 48, 3, false})),
                12 / 4);
    CHECK_EQUAL(worst_shift(fabric_from_shape((struct fat_tree_shape){8, 3, 0, 3, false})), 6 / 2);
}

static void parallel_cables_are_used_evenly(void)
{
    struct sketch sketch = two_levels(4, 6, 2, 3);
    CHECK_EQUAL(worst_shift(fabric_from_sketch(&sketch)), 1);
}

static void a_leaf_without_hosts_changes_nothing(void)
{
    struct sketch sketch = two_levels(5, 4, 4, 1);
    sketch.hosts[0] = 0;
    CHECK_EQUAL(worst_shift(fabric_from_sketch(&sketch)), 1);
}

static void a_missing_cable_is_shared_out(void)
{
    struct sketch sketch = two_levels(6, 12, 4, 1);
    sketch.cables[0][6] = 0;
    struct fabric fabric = fabric_from_sketch(&sketch);
    REQUIRE(fabric_route(&fabric, ROUTING_FTREE));
    /* The first leaf's 12 hosts reach 60 others over 3 cables. Allow one destination more. */
    uint32_t even_share = 12 * 60 / 3;
    CHECK_BETWEEN(busiest_link(&fabric, 1, 71), even_share, even_share + 12);
    fabric_free(&fabric);
}

static void so_is_one_that_every_leaf_misses(void)
{
    struct sketch sketch = two_levels(8, 8, 8, 1);
    for (uint32_t leaf = 0; leaf < 8; leaf++)
        sketch.cables[leaf][8 + leaf] = 0;
    struct fabric fabric = fabric_from_sketch(&sketch);
    REQUIRE(fabric_route(&fabric, ROUTING_FTREE));
    uint32_t even_share = 8 * 56 / 7;
    CHECK_BETWEEN(busiest_link(&fabric, 1, 63), even_share, even_share + 8);
    fabric_free(&fabric);
}

static void hosts_may_sit_on_one_spine_but_not_on_two(void)
{
    struct sketch sketch = two_levels(3, 4, 2, 1);
    sketch.hosts[3] = 5;
    struct fabric fabric = fabric_from_sketch(&sketch);
    REQUIRE(fabric_route(&fabric, ROUTING_FTREE));
    CHECK_EQUAL(routing_path_length(&fabric.routing, &fabric.topology, 0, 16), 3);
    fabric_free(&fabric);

    sketch.hosts[4] = 1;
    fabric = fabric_from_sketch(&sketch);
    CHECK(!fabric_route(&fabric, ROUTING_FTREE));
    CHECK_CONTAINS(fabric.error.message, "the hosts on \"s4\" to those on \"s3\"");
    fabric_free(&fabric);
}

int main(void)
{
    return RUN_TESTS(
        TEST(no_shift_has_contention_on_a_full_tree), TEST(nor_on_a_tree_of_whole_leaves_or_pods),
        TEST(a_part_filled_leaf_at_most_doubles_a_link), TEST(oversubscribed_uplinks_share_alike),
        TEST(parallel_cables_are_used_evenly), TEST(a_leaf_without_hosts_changes_nothing),
        TEST(a_missing_cable_is_shared_out), TEST(so_is_one_that_every_leaf_misses),
        TEST(hosts_may_sit_on_one_spine_but_not_on_two));
}

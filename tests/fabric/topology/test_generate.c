#include "fabric/topology/generate.h"
#include "tests/fabric/topology/fixture.h"

static void direct_and_star(void)
{
    struct topology topology;
    struct error error = {0};
    REQUIRE(topology_direct(&topology, &usual_cable, &error));
    check_topology(&topology, 0, 2, 1);
    CHECK_TEXT(peer_name(&topology, "h0", 1), "h1");
    CHECK_EQUAL(topology.cables[0].settings.delay_ps, usual_cable.delay_ps);
    topology_free(&topology);

    REQUIRE(topology_star(&topology, 254, &usual_cable, &error));
    check_topology(&topology, 1, 254, 254);
    CHECK_TEXT(peer_name(&topology, "s0", 254), "h253");
    CHECK_EQUAL(node_named(&topology, "h0")->lid, 1);
    CHECK_EQUAL(node_named(&topology, "s0")->lid, 255);
    topology_free(&topology);

    static const uint32_t impossible[] = {0, 255, 1000000000};
    for (size_t i = 0; i < COUNT_OF(impossible); i++) {
        CHECK(!topology_star(&topology, impossible[i], &usual_cable, &error));
        CHECK_CONTAINS(error.message, "use 1 to 254");
    }
}

static void fat_trees_have_the_textbook_sizes(void)
{
    static const struct {
        struct fat_tree_shape shape;
        uint32_t switches, hosts, cables;
        double oversubscription;
    } cases[] = {
        {{8, 2, 0, 1, false}, 8 + 4, 32, 32 + 32, 1},
        {{8, 3, 0, 1, false}, 32 + 32 + 16, 128, 3 * 128, 1},
        {{54, 3, 0, 1, false}, 5 * 54 * 54 / 4, 39366, 3 * 39366, 1},
        {{16, 2, 48, 3, false}, 4 + 4, 48, 48 + 4 * 4, 3},
        {{8, 2, 0, 2, false}, 8 + 3, 40, 40 + 8 * 3, 5.0 / 3},
        {{36, 2, 1, 1.4, false}, 1 + 15, 1, 1 + 15, 1.4},
        {{8, 3, 17, 1, false}, 5 + 8 + 16, 17, 17 + 5 * 4 + 8 * 4, 1},
        {{64, 2, 512, 1, true}, 16 + 8, 512, 2 * 512, 1},
        {{64, 2, 512, 3, true}, 11 + 4, 512, 512 + 11 * 16, 3},
        {{8, 3, 32, 1, true}, 8 + 8 + 4, 32, 3 * 32, 1},
        {{8, 3, 0, 3, false}, 32 + 16 + 8, 192, 192 + 32 * 2 + 16 * 4, 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct topology topology;
        struct error error = {0};
        REQUIRE(topology_fat_tree(&topology, &cases[i].shape, &usual_cable, &error));
        check_topology(&topology, cases[i].switches, cases[i].hosts, cases[i].cables);
        CHECK_NEAR(topology.oversubscription, cases[i].oversubscription, 1e-12);
        topology_free(&topology);
    }
}

static void hosts_fill_the_leaves_in_order(void)
{
    struct topology topology;
    struct error error = {0};
    REQUIRE(topology_fat_tree(&topology, &(struct fat_tree_shape){4, 3, 5, 1, false}, &usual_cable,
                              &error));
    CHECK_TEXT(peer_name(&topology, "h1", 1), "leaf0");
    CHECK_TEXT(peer_name(&topology, "h4", 1), "leaf2");
    CHECK_TEXT(peer_name(&topology, "leaf2", 2), "");
    CHECK_TEXT(peer_name(&topology, "leaf2", 4), "spine3");
    CHECK_TEXT(peer_name(&topology, "spine3", 3), "core2");
    topology_free(&topology);
}

static void impossible_trees_name_the_key(void)
{
    static const struct {
        struct fat_tree_shape shape;
        const char *message;
    } cases[] = {
        {{8, 4, 0, 1, false}, "levels: got 4"},
        {{1, 2, 0, 1, false}, "radix: got 1"},
        {{256, 2, 0, 1, false}, "radix: got 256"},
        {{7, 3, 0, 1, false}, "use an even radix"},
        {{8, 2, 0, 0, false}, "oversubscription: got 0"},
        {{8, 2, 0, 0.1, false}, "no port for hosts"},
        {{8, 2, 33, 1, false}, "hosts: got 33, but radix 8 with 2 levels holds 32"},
        {{254, 3, 0, 1, false}, "radix: got 254"},
        {{64, 3, 49000, 1, false}, "49151 unicast LIDs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct topology topology;
        struct error error = {0};
        CHECK(!topology_fat_tree(&topology, &cases[i].shape, &usual_cable, &error));
        CHECK_CONTAINS(error.message, cases[i].message);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(direct_and_star), TEST(fat_trees_have_the_textbook_sizes),
                     TEST(hosts_fill_the_leaves_in_order), TEST(impossible_trees_name_the_key));
}

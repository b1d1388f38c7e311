#include "fabric/topology/builder.h"
#include "tests/fabric/topology/fixture.h"

/* Adds the nodes and cables, which must not fail. */
static struct topology_builder *start(const struct node_description *nodes, size_t node_count,
                                      const struct cable *cables, size_t cable_count)
{
    struct error error = {0};
    struct topology_builder *builder = topology_builder_create(&error);
    REQUIRE(builder);
    for (size_t i = 0; i < node_count; i++)
        REQUIRE(topology_builder_add_node(builder, &nodes[i], &error));
    for (size_t i = 0; i < cable_count; i++)
        REQUIRE(topology_builder_add_cable(builder, &cables[i], &error));
    return builder;
}

static void hosts_come_first_and_valid_lids_are_kept(void)
{
    const struct node_description nodes[] = {
        {.name = "switch", .is_switch = true}, {.name = "plain"},
        {.name = "keeps", .lid = 2},           {.name = "clashes", .lid = 2, .guid = 77},
        {.name = "multicast", .lid = 0xC000},  {.name = "high", .lid = 0xBFFF}};
    const struct cable cables[] = {{.ends = {{1, 0}, {0, 2}}}, {.ends = {{2, 0}, {0, 0}}},
                                   {.ends = {{3, 1}, {0, 0}}}, {.ends = {{4, 0}, {0, 9}}},
                                   {.ends = {{5, 0}, {0, 0}}}, {.ends = {{0, 0}, {0, 5}}}};
    struct topology_builder *builder = start(nodes, COUNT_OF(nodes), cables, COUNT_OF(cables));
    struct topology topology;
    struct error error = {0};
    REQUIRE(topology_builder_finish(builder, &topology, &error));
    topology_builder_free(builder);
    check_topology(&topology, 1, 5, 6);
    static const uint16_t lids[] = {1, 2, 3, 4, 0xBFFF, 5};
    for (size_t i = 0; i < COUNT_OF(lids); i++)
        CHECK_EQUAL(topology.nodes[i].lid, lids[i]);
    static const char *const peers[] = {"keeps",  "plain", "clashes", "high",     "switch",
                                        "switch", "",      "",        "multicast"};
    REQUIRE(node_named(&topology, "switch")->port_count == COUNT_OF(peers));
    for (size_t i = 0; i < COUNT_OF(peers); i++)
        CHECK_TEXT(peer_name(&topology, "switch", (uint8_t)(i + 1)), peers[i]);
    CHECK_EQUAL(node_named(&topology, "clashes")->guid, 77);
    CHECK(topology.nodes[0].guid != topology.nodes[1].guid);
    CHECK(topology.nodes[0].guid != topology.nodes[5].guid);
    CHECK_EQUAL(topology_find(&topology, "absent"), NO_NODE);
    topology_free(&topology);
}

static void with_an_lmc_only_aligned_free_blocks_are_kept(void)
{
    const struct node_description nodes[] = {{.name = "keeps", .lid = 8},
                                             {.name = "unaligned", .lid = 21},
                                             {.name = "inside", .is_switch = true, .lid = 10}};
    const struct cable cables[] = {{.ends = {{0, 0}, {2, 0}}}, {.ends = {{1, 0}, {2, 0}}}};
    struct topology_builder *builder = start(nodes, COUNT_OF(nodes), cables, COUNT_OF(cables));
    struct topology topology;
    topology_builder_set_lmc(builder, 2);
    REQUIRE(topology_builder_finish(builder, &topology, &(struct error){0}));
    topology_builder_free(builder);
    CHECK_EQUAL(topology.nodes[0].lid, 8);
    CHECK_EQUAL(topology.nodes[1].lid, 4);
    CHECK_EQUAL(topology.nodes[2].lid, 1);
    CHECK_EQUAL(topology.lid_limit, 12);
    topology_free(&topology);
}

static void impossible_cables_are_refused(void)
{
    const struct node_description nodes[] = {{.name = "cabled"},
                                             {.name = "free"},
                                             {.name = "big", .is_switch = true, .port_count = 8},
                                             {.name = "full", .is_switch = true, .port_count = 1}};
    const struct cable cables[] = {{.ends = {{0, 0}, {2, 1}}}, {.ends = {{3, 0}, {2, 2}}}};
    static const struct {
        struct cable_end end;
        const char *message;
    } cases[] = {{{0, 0}, "\"cabled\" has one port"},
                 {{1, 2}, "\"free\" has no port 2"},
                 {{2, 9}, "no port 9; use 1 to 8"},
                 {{2, 1}, "port 1 of switch \"big\" has two cables"},
                 {{3, 0}, "ports of switch \"full\" are cabled"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct topology_builder *builder = start(nodes, COUNT_OF(nodes), cables, COUNT_OF(cables));
        struct error error = {0};
        struct cable cable = {.ends = {cases[i].end, {2, 0}}};
        CHECK(!topology_builder_add_cable(builder, &cable, &error));
        CHECK_CONTAINS(error.message, cases[i].message);
        topology_builder_free(builder);
    }
}

static void check_unfinished(struct node_description first, struct node_description second,
                             const char *message)
{
    struct topology_builder *builder =
        start((struct node_description[]){first, second}, 2, NULL, 0);
    struct topology topology;
    struct error error = {0};
    CHECK(!topology_builder_finish(builder, &topology, &error));
    CHECK_CONTAINS(error.message, message);
    topology_builder_free(builder);
}

static void the_whole_is_checked_at_the_end(void)
{
    const struct node_description a_switch = {.name = "a", .is_switch = true};
    check_unfinished(a_switch, (struct node_description){.name = "a"}, "\"a\" is used twice");
    check_unfinished(a_switch, (struct node_description){.name = "b"}, "\"b\" has no cable");
    check_unfinished(a_switch, (struct node_description){.name = "b", .is_switch = true},
                     "no hosts");
}

static void ports_and_lids_run_out(void)
{
    const struct node_description node = {.name = "s", .is_switch = true};
    struct topology_builder *builder = start(&node, 1, NULL, 0);
    struct error error = {0};
    uint32_t loopbacks = 0;
    while (topology_builder_add_cable(builder, &(struct cable){0}, &error))
        loopbacks++;
    CHECK_EQUAL(loopbacks, 254 / 2);
    uint32_t nodes = 1;
    while (topology_builder_add_node(builder, &node, &error))
        nodes++;
    CHECK_EQUAL(nodes, 0xBFFF);
    CHECK_CONTAINS(error.message, "49151 unicast LIDs");
    topology_builder_free(builder);
}

int main(void)
{
    return RUN_TESTS(TEST(hosts_come_first_and_valid_lids_are_kept),
                     TEST(with_an_lmc_only_aligned_free_blocks_are_kept),
                     TEST(impossible_cables_are_refused), TEST(the_whole_is_checked_at_the_end),
                     TEST(ports_and_lids_run_out));
}

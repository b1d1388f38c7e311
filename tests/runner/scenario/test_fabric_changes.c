/* `fabric.changes`, the way that it names cables, and the keys of the direct topologies. */
#include "tests/runner/scenario/fixture.h"

/* 8 hosts on 4 leaves, 2 spines, and 16 cables. A leaf's uplinks are its ports 3 and 4. */
#define TREE(changes)                                                                              \
    FABRIC("'topology': {'kind': 'fat_tree', 'radix': 4}, 'changes': [" changes "]")

static void each_change_leaves_what_arithmetic_says(void)
{
    static const struct {
        const char *text;
        uint32_t hosts, switches, cables;
        const char *finding;
    } cases[] = {
        {TREE("{'remove': ['spine1', 'leaf0']}"), 8, 6, 15, NULL},
        {TREE("{'remove': ['leaf*[3]', '*']}"), 8, 6, 12, NULL},
        {TREE("{'remove': 'spine0'}"), 8, 5, 12, NULL},
        {TREE("{'remove': 'leaf0'}"), 6, 5, 12, "hosts_removed"},
        {TREE("{'remove': ['h0', '*']}, {'remove': 'h7'}, {'add': ['h0', 'leaf3']}"), 7, 6, 15,
         NULL},
        {TREE("{'add': ['leaf*', 'leaf*']}"), 8, 6, 22, "port_added"},
        {FABRIC("'topology': {'kind': 'ring', 'switches': 7}"), 7, 7, 14, NULL},
        {FABRIC("'topology': {'kind': 'ring', 'switches': 2}"), 2, 2, 3, NULL},
        {FABRIC("'topology': {'kind': 'torus', 'dimensions': [4, 1, 3, 2], 'hosts_per_switch': 2}"),
         48, 24, 48 + 24 + 24 + 12, NULL},
        {FABRIC("'topology': {'kind': 'dragonfly', 'groups': 9, 'switches_per_group': 4, "
                "'global_links': 2}"),
         36, 36, 36 + 9 * 6 + 36, NULL},
        {FABRIC("'topology': {'kind': 'dragonfly', 'groups': 3, 'switches_per_group': 5}"), 15, 15,
         15 + 3 * 10 + 3 * 2, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scenario *scenario = accepted(cases[i].text, NULL);
        CHECK_EQUAL(scenario->topology.host_count, cases[i].hosts);
        CHECK_EQUAL(scenario->topology.switch_count, cases[i].switches);
        CHECK_EQUAL(scenario->topology.cable_count, cases[i].cables);
        CHECK(cases[i].finding ? findings_count(&scenario->findings, cases[i].finding) > 0
                               : !scenario->findings.first);
        scenario_free(scenario);
    }
}

static void a_change_sets_only_the_keys_that_it_has(void)
{
    struct scenario *scenario = accepted(TREE("{'change': ['h0', '*'], 'length': '100m'}, "
                                              "{'change': ['h*', 'leaf0'], 'speed': '1xSDR'}"),
                                         NULL);
    const struct cable *cables = scenario->topology.cables;
    CHECK_EQUAL(cables[0].settings.delay_ps, 500000);
    CHECK_EQUAL(cables[1].settings.delay_ps, 10000);
    CHECK_TEXT(link_speed_text(cables[0].settings.speed).text, "1xSDR");
    CHECK_TEXT(link_speed_text(cables[2].settings.speed).text, "4xEDR");
    scenario_free(scenario);
}

static void hosts_get_aligned_blocks_of_lids(void)
{
    struct scenario *scenario = accepted(TREE(""), SETS("fabric.sm.lmc=2"));
    const struct topology *topology = &scenario->topology;
    for (uint32_t lid = 4; lid < 4 + 8 * 4; lid++)
        CHECK_EQUAL(topology->node_by_lid[lid], lid / 4 - 1);
    CHECK_EQUAL(topology->nodes[8].lid, 1);
    CHECK_EQUAL(topology->lid_limit, 1 + 8 * 4 + 6);
    scenario_free(scenario);
}

static void mistakes_are_refused(void)
{
    static const struct refusal_case cases[] = {
        {TREE("{'remove': ['leaf0', 'leaf1']}"), "no cable joins \"leaf0\" to \"leaf1\""},
        {TREE("{'remove': 'spin0'}"), "did you mean \"spine0\""},
        {TREE("{'remove': ['leaf0[0]', '*']}"), "use a port from 1"},
        {TREE("{'remove': 7}"), "use two ends"},
        {TREE("{'remove': 'h*'}"), "no hosts"},
        {TREE("{'remove': 'h0', 'speed': '4xHDR'}"), "give remove alone"},
        {TREE("{'add': ['h0', 'leaf1']}"), "port 1 of \"h0\" has a cable"},
        {TREE("{'remove': 'spine0'}, {'add': ['leaf0', 'spine0']}"), "has been removed"},
        {TREE("{'change': ['h0', '*']}"), "nothing is changed"},
        {TREE("{}"), "one of remove, add and change"},
        {FABRIC("'topology': {'kind': 'torus', 'dimensions': []}"), "a list of 1 to 8 sizes"},
        {FABRIC("'topology': {'kind': 'torus', 'dimensions': [4, 0]}"), "dimensions.1"},
        {FABRIC("'topology': {'kind': 'torus', 'dimensions': [999, 999, 999]}"), "unicast LIDs"},
        {FABRIC("'topology': {'kind': 'dragonfly', 'groups': 6, 'switches_per_group': 4}"),
         "raise global_links"},
        {FABRIC("'topology': {'kind': 'fat_tree', 'radix': 32}, 'sm': {'lmc': 7}"), "lower LMC"},
        {FLOW("'connection': {'path_bits': 1}"), "fabric.sm.lmc is 0"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(each_change_leaves_what_arithmetic_says),
                     TEST(a_change_sets_only_the_keys_that_it_has),
                     TEST(hosts_get_aligned_blocks_of_lids), TEST(mistakes_are_refused));
}

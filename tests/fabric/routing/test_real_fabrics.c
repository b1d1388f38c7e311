/* Unedited dumps of real clusters, which are kept outside the repository. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fabric/routing/survey.h"
#include "fabric/topology/ibnetdiscover.h"
#include "tests/fabric/routing/fixture.h"

#define FOLDER "../shared/fabrics/"

static struct fabric load_and_route(const char *path)
{
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    char *text = NULL;
    size_t capacity = 0;
    REQUIRE(getdelim(&text, &capacity, '\0', file) > 0);
    fclose(file);
    struct fabric fabric = {0};
    REQUIRE(topology_read_ibnetdiscover(&fabric.topology, text, &any_cable, &fabric.findings,
                                        &fabric.error));
    free(text);
    REQUIRE(fabric_route(&fabric, ROUTING_AUTO));
    return fabric;
}

static void each_loads_and_routes(void)
{
    static const struct {
        const char *path;
        uint32_t switches, hosts, cables;
        enum routing_engine engine;
    } files[] = {
        {FOLDER "sdr-voltaire-2007.topo", 2, 5, 7, ROUTING_FTREE},
        {FOLDER "edr-loopback-2016.topo", 2, 6, 10, ROUTING_FTREE},
        {FOLDER "fdr10-qdr-8sw.topo", 8, 145, 192, ROUTING_FTREE},
        {FOLDER "ndr-dgx-2025.topo", 40, 542, 1074, ROUTING_FTREE},
        {FOLDER "ibsim-2sw-dualport.net", 2, 4, 6, ROUTING_FTREE},
        /* Its management leaves hang off different groups of cores, and share none. */
        {FOLDER "hdr-selene-compute.topo", 666, 3675, 12186, ROUTING_FTREE},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct fabric fabric = load_and_route(files[i].path);
        CHECK_EQUAL(fabric.topology.switch_count, files[i].switches);
        CHECK_EQUAL(fabric.topology.host_count, files[i].hosts);
        CHECK_EQUAL(fabric.topology.cable_count, files[i].cables);
        CHECK_EQUAL(fabric.routing.engine, files[i].engine);
        struct survey survey;
        REQUIRE(survey_routes(&survey, &fabric.routing, &fabric.topology, NULL, &fabric.error));
        CHECK_EQUAL(survey.unreachable_pairs, 0);
        CHECK_EQUAL(survey.loop_length, 0);
        survey_free(&survey);
        fabric_free(&fabric);
    }
}

static void ftree_matches_opensm_on_a_full_tree(void)
{
    struct fabric fabric = load_and_route(FOLDER "opensm-32/ibnetdiscover.txt");
    CHECK_EQUAL(busiest_link(&fabric, 1, 31), 28);
    fabric_free(&fabric);
}

/* No routing beats sharing each leaf's own traffic evenly among the uplinks that it has. */
static void ftree_balances_a_tree_that_misses_cables(void)
{
    struct fabric fabric = load_and_route(FOLDER "ndr-dgx-2025.topo");
    const struct topology *topology = &fabric.topology;
    uint64_t even_share = 0;
    for (uint32_t at = topology->host_count; at < topology_node_count(topology); at++) {
        uint32_t hosts = 0;
        uint32_t cables = 0;
        for (uint32_t port = 1; port <= topology->nodes[at].port_count; port++) {
            uint32_t peer = topology->nodes[at].ports[port].peer.node;
            hosts += topology_is_host(topology, peer);
            cables += peer != NO_NODE;
        }
        REQUIRE(cables > hosts);
        even_share = max_u64(even_share, hosts * (542 - hosts) / (cables - hosts));
    }
    CHECK_BETWEEN(busiest_link(&fabric, 1, 541), even_share, 1.1 * (double)even_share);
    fabric_free(&fabric);
}

int main(void)
{
    if (access(FOLDER, R_OK) != 0) {
        puts("skipped: the dumps of real clusters are not in " FOLDER);
        return TEST_SKIPPED;
    }
    return RUN_TESTS(TEST(each_loads_and_routes), TEST(ftree_matches_opensm_on_a_full_tree),
                     TEST(ftree_balances_a_tree_that_misses_cables));
}

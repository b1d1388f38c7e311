/* A topology file in any form. What is accepted must be a whole graph, and survive `show`. */
#include <string.h>

#include "fabric/topology/ibnetdiscover.h"
#include "runner/report/tool_views.h"
#include "tests/fuzz/reading.h"

static void check_graph(const struct topology *topology)
{
    for (uint32_t i = 0; i < topology_node_count(topology); i++) {
        const struct node *node = &topology->nodes[i];
        REQUIRE(topology_find(topology, node->name) == i);
        REQUIRE(node->lid > 0 && node->lid < topology->lid_limit);
        REQUIRE(topology->node_by_lid[node->lid] == i);
        REQUIRE(!topology_is_host(topology, i) || node->ports[1].peer.node != NO_NODE);
    }
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++) {
        struct cable_end end = topology_cabled_port(topology, i);
        struct cable_end other = topology_cabled_port(topology, i ^ 1);
        const struct node_port *port = &topology->nodes[end.node].ports[end.port];
        REQUIRE(port->cable == i / 2 && port->peer.node == other.node &&
                port->peer.port == other.port);
        REQUIRE(cable_gbps(&topology->cables[i / 2].settings) > 0);
    }
}

/* `show` tells nodes apart by their GUIDs, and gives names as descriptions, which can mean more. */
static bool shows_plainly(const struct topology *topology)
{
    for (uint32_t i = 0; i < topology_node_count(topology); i++) {
        if (strstr(topology->nodes[i].name, "Aggregation Node"))
            return false;
        for (uint32_t j = 0; j < i; j++)
            if (topology->nodes[i].guid == topology->nodes[j].guid)
                return false;
    }
    return true;
}

static void check_shown(const struct topology *topology, struct arena *arena)
{
    FILE *stream = capture_begin();
    view_ibnetdiscover(stream, topology);
    const char *text = capture_end(stream, arena);
    struct topology again;
    struct findings findings = {0};
    struct error error = {0};
    bool is_read =
        topology_read_ibnetdiscover(&again, text, &topology->cables[0].settings, &findings, &error);
    if (!is_read)
        fprintf(stderr, "%s%s\n", text, error.message);
    REQUIRE(is_read && again.switch_count == topology->switch_count &&
            again.cable_count <= topology->cable_count);
    findings_free(&findings);
    topology_free(&again);
}

void fuzz_reading(struct input input, struct arena *arena)
{
    (void)input;
    struct error error = {0};
    struct scenario *scenario = scenario_parse(
        "{\"fabric\": {\"topology\": {\"kind\": \"file\", \"path\": \"" INPUT_FILE "\"}}}",
        "fabric.json", NULL, &error);
    if (!accepted(scenario, &error))
        return;
    check_graph(&scenario->topology);
    if (shows_plainly(&scenario->topology))
        check_shown(&scenario->topology, arena);
    check_if_small(scenario);
    scenario_free(scenario);
}

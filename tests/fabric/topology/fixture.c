#include "tests/fabric/topology/fixture.h"

const struct cable_settings usual_cable = {.speed = {4, LINK_EDR, false}, .delay_ps = 5000};

const struct node *node_named(const struct topology *topology, const char *name)
{
    uint32_t node = topology_find(topology, name);
    REQUIRE(node != NO_NODE);
    return &topology->nodes[node];
}

const char *peer_name(const struct topology *topology, const char *name, uint8_t port)
{
    uint32_t peer = node_named(topology, name)->ports[port].peer.node;
    return peer == NO_NODE ? "" : topology->nodes[peer].name;
}

void check_topology(const struct topology *topology, uint32_t switches, uint32_t hosts,
                    uint32_t cables)
{
    CHECK_EQUAL(topology->switch_count, switches);
    CHECK_EQUAL(topology->host_count, hosts);
    CHECK_EQUAL(topology->cable_count, cables);
    for (uint32_t i = 0; i < topology_node_count(topology); i++) {
        const struct node *node = &topology->nodes[i];
        REQUIRE(topology_find(topology, node->name) == i);
        REQUIRE(node->lid > 0 && node->lid < topology->lid_limit);
        REQUIRE(topology->node_by_lid[node->lid] == i);
    }
    for (uint32_t i = 0; i < topology->cable_count; i++) {
        const struct cable_end *ends = topology->cables[i].ends;
        for (size_t side = 0; side < 2; side++) {
            const struct node_port *port = &topology->nodes[ends[side].node].ports[ends[side].port];
            REQUIRE(port->cable == i && port->peer.node == ends[1 - side].node &&
                    port->peer.port == ends[1 - side].port);
        }
    }
}

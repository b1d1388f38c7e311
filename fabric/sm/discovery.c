/* Walks outward by directed routes, and notes what each response says (S4). */
#include "fabric/control.h"
#include "fabric/sm/machine.h"

static void ask(struct sm *sm, uint32_t node, enum smp_attribute attribute, uint32_t modifier)
{
    sm_queue(sm, (struct request){node, modifier, (uint8_t)attribute, .method = MAD_GET});
}

void discovery_start(struct sm *sm)
{
    for (uint32_t i = 0; i < sm->subnet.node_count; i++)
        sm->subnet.nodes[i].seen = (struct sighting){0};
    sm->own_node = NO_NODE;
    ask(sm, NO_NODE, SMP_NODE_INFO, 0);
}

static void meet(struct sm *sm, uint32_t index, struct cable_end before, const uint8_t *mad)
{
    struct known_node *node = &sm->subnet.nodes[index];
    if (!node->ports) {
        node->is_switch = mad_get(mad, NODE_INFO_TYPE) == SMP_NODE_IS_SWITCH;
        node->port_count = (uint8_t)mad_get(mad, NODE_INFO_PORT_COUNT);
        node->ports = arena_alloc(&sm->subnet.arena, node->port_count + 1U, sizeof *node->ports);
    }
    if (!node->ports) {
        sm_check_memory(sm, false);
        return;
    }
    node->seen = (struct sighting){
        .is_found = true, .hops = (uint8_t)mad_get(mad, DIRECTED_HOP_COUNT), .before = before};
    if (!node->name)
        ask(sm, index, SMP_NODE_DESCRIPTION, 0);
    if (node->is_switch)
        ask(sm, index, SMP_SWITCH_INFO, 0);
    for (uint32_t port = 0; port <= node->port_count; port++) {
        node->ports[port] =
            (struct known_port){.peer.node = NO_NODE, .speed = {1, LINK_SDR, false}};
        if (port || node->is_switch)
            ask(sm, index, SMP_PORT_INFO, port);
    }
}

static void join(struct sm *sm, const struct request *request, struct cable_end far)
{
    struct cable_end near = {request->node, request->beyond};
    struct known_node *nodes = sm->subnet.nodes;
    struct known_port *near_port = &nodes[near.node].ports[near.port];
    if (near_port->peer.node != NO_NODE)
        return;
    /* Two nodes with one GUID can seem to have a port twice. */
    if (!far.port || far.port > nodes[far.node].port_count ||
        nodes[far.node].ports[far.port].peer.node != NO_NODE) {
        sweep_fail(sm, request);
        return;
    }
    near_port->peer = far;
    nodes[far.node].ports[far.port].peer = near;
}

static void learn_node(struct sm *sm, const struct request *request, const uint8_t *mad)
{
    uint32_t index = subnet_node(&sm->subnet, mad_get(mad, NODE_INFO_PORT_GUID));
    if (!sm_check_memory(sm, index != NO_NODE))
        return;
    if (!sm->subnet.nodes[index].seen.is_found)
        meet(sm, index, (struct cable_end){request->node, request->beyond}, mad);
    if (request->node == NO_NODE)
        sm->own_node = index;
    else if (!sm->is_out_of_memory)
        join(sm, request, (struct cable_end){index, (uint8_t)mad_get(mad, NODE_INFO_ENTRY_PORT)});
}

static void learn_port(struct sm *sm, const struct request *request, const uint8_t *mad)
{
    struct known_node *node = &sm->subnet.nodes[request->node];
    struct known_port *port = &node->ports[request->modifier];
    bool is_own = request->node == sm->own_node;
    port->state = (uint8_t)mad_get(mad, PORT_INFO_STATE);
    port->speed = smp_get_speed(mad);
    if (request->method == MAD_SET)
        return;
    if (!node->is_switch || !request->modifier) {
        node->seen.lid = (uint16_t)mad_get(mad, PORT_INFO_LID);
        node->seen.lmc = (uint8_t)mad_get(mad, PORT_INFO_LMC);
        node->seen.master_lid = (uint16_t)mad_get(mad, PORT_INFO_MASTER_LID);
        node->lid = node->lid ? node->lid : node->seen.lid;
        if (mad_get(mad, PORT_INFO_IS_MANAGER) && !is_own)
            ask(sm, request->node, SMP_SM_INFO, 0);
    }
    if (!request->modifier || port->state == PORT_DOWN || port->peer.node != NO_NODE)
        return;
    struct request probe = {request->node, 0, SMP_NODE_INFO, MAD_GET,
                            .beyond = (uint8_t)request->modifier};
    if (node->seen.hops < SMP_MAX_HOPS)
        sm_queue(sm, probe);
    else
        sweep_fail(sm, &probe);
}

static void learn_routes(struct sm *sm, const struct request *request, const uint8_t *mad)
{
    uint8_t *table = sm->subnet.nodes[request->node].table;
    for (uint32_t i = 0; table && i < SMP_ROUTES_PER_BLOCK; i++) {
        uint8_t *entry = &table[request->modifier * SMP_ROUTES_PER_BLOCK + i];
        sm->sweep.routes_changed += request->method == MAD_SET && *entry != mad[SMP_DATA + i];
        *entry = mad[SMP_DATA + i];
    }
}

void discovery_learn(struct sm *sm, const struct request *request, const uint8_t mad[MAD_BYTES])
{
    if (request->attribute == SMP_NODE_INFO) {
        learn_node(sm, request, mad);
        return;
    }
    struct known_node *node = &sm->subnet.nodes[request->node];
    switch (request->attribute) {
    case SMP_NODE_DESCRIPTION:
        node->name =
            arena_format(&sm->subnet.arena, "%.*s", SMP_DATA_BYTES, (const char *)mad + SMP_DATA);
        sm_check_memory(sm, node->name != NULL);
        break;
    case SMP_SWITCH_INFO:
        node->seen.table_top = (uint16_t)mad_get(mad, SWITCH_INFO_TABLE_TOP);
        break;
    case SMP_PORT_INFO:
        learn_port(sm, request, mad);
        break;
    case SMP_FORWARDING_TABLE:
        learn_routes(sm, request, mad);
        break;
    case SMP_SM_INFO:
        node->seen.manager_state = (uint8_t)mad_get(mad, SM_INFO_STATE);
        node->seen.manager_priority = (uint8_t)mad_get(mad, SM_INFO_PRIORITY);
        break;
    default:
        break;
    }
}

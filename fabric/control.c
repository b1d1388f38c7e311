#include "fabric/control.h"

#include <string.h>

#include "fabric/adaptive.h"
#include "fabric/arbiter.h"
#include "fabric/pfc.h"

/* Each port's room for VL15, in packets. */
enum {
    MANAGEMENT_QUEUE_PACKETS = 64
};

enum port_state network_port_state(const struct network *network, struct cable_end end)
{
    return (enum port_state)network_link_port(network, end)->state;
}

static void change_state(struct network *network, struct cable_end end, enum port_state state)
{
    struct link_port *link = network_link_port(network, end);
    link->state = (uint8_t)state;
    network->epoch++;
    if (link->pfc)
        pfc_restart(link->pfc);
    while (state == PORT_DOWN && link->management.last)
        link_drop(link, link_take_management(link));
    if (topology_is_host(network->topology, end.node)) {
        link->is_special = true;
        link_stop_waiting(link);
        link_wake(link);
    } else if (state != PORT_ACTIVE) {
        switch_empty_port(&network_switch(network, end.node)->ports[end.port]);
    }
}

void network_set_port_state(struct network *network, struct cable_end end, enum port_state state)
{
    if (state != PORT_DOWN && network_port_state(network, end) != PORT_DOWN)
        change_state(network, end, state);
}

void network_set_cable(struct network *network, uint32_t cable, bool is_up)
{
    const struct cable_end *ends = network->topology->cables[cable].ends;
    bool has_dead_end =
        network_is_dead(network, ends[0].node) || network_is_dead(network, ends[1].node);
    if (is_up == (network_port_state(network, ends[0]) != PORT_DOWN) || (is_up && has_dead_end))
        return;
    for (uint32_t i = 0; i < 2; i++) {
        change_state(network, ends[i], is_up ? PORT_INIT : PORT_DOWN);
        network_link_port(network, ends[i])->times_downed += !is_up;
    }
    for (uint32_t i = 0; i < 2 && network->management.link_changed; i++)
        if (!network_is_dead(network, ends[i].node))
            network->management.link_changed(network->management.context, ends[i]);
}

void network_kill(struct network *network, uint32_t node)
{
    if (topology_is_host(network->topology, node))
        host_faults_kill(&network->hosts[node]);
    else
        switch_kill(network_switch(network, node));
    const struct node *dead = &network->topology->nodes[node];
    for (uint32_t port = 1; port <= dead->port_count; port++)
        if (dead->ports[port].peer.node != NO_NODE)
            network_set_cable(network, dead->ports[port].cable, false);
}

uint16_t network_lid(const struct network *network, uint32_t node)
{
    return topology_is_host(network->topology, node) ? network->hosts[node].port.lid
                                                     : network_switch(network, node)->lid;
}

uint32_t network_node_at_lid(const struct network *network, uint16_t lid)
{
    const struct topology *topology = network->topology;
    if (network->node_by_lid)
        return lid <= WIRE_MAX_UNICAST_LID ? network->node_by_lid[lid] : NO_NODE;
    return lid < topology->lid_limit ? topology->node_by_lid[lid] : NO_NODE;
}

static void claim_lids(struct network *network, uint32_t node, bool claims)
{
    uint32_t first = network_lid(network, node);
    uint32_t count =
        topology_is_host(network->topology, node) ? 1U << network->hosts[node].port.lmc : 1;
    for (uint32_t lid = first; first && lid < first + count && lid <= WIRE_MAX_UNICAST_LID; lid++)
        if (claims || network->node_by_lid[lid] == node)
            network->node_by_lid[lid] = claims ? node : NO_NODE;
}

bool network_set_lid(struct network *network, uint32_t node, uint16_t lid, uint8_t lmc)
{
    /* Until the first change, the topology's own index serves. */
    if (!network->node_by_lid) {
        uint32_t *nodes =
            arena_alloc(&network->kernel->arena, WIRE_MAX_UNICAST_LID + 1, sizeof *nodes);
        for (uint32_t each = 0; nodes && each <= WIRE_MAX_UNICAST_LID; each++)
            nodes[each] = network_node_at_lid(network, (uint16_t)each);
        network->node_by_lid = nodes;
    }
    if (!network->node_by_lid)
        return false;
    claim_lids(network, node, false);
    if (topology_is_host(network->topology, node)) {
        network->hosts[node].port.lid = lid;
        network->hosts[node].port.lmc = lmc;
    } else {
        network_switch(network, node)->lid = lid;
    }
    claim_lids(network, node, true);
    network->epoch++;
    return true;
}

uint8_t network_route(const struct network *network, uint32_t node, uint16_t lid)
{
    const struct ib_switch *device = network_switch(network, node);
    return lid < device->lid_limit ? device->table[lid] : NO_ROUTE;
}

bool network_set_routes(struct network *network, uint32_t node, uint16_t first_lid,
                        const uint8_t *ports, uint32_t count)
{
    struct ib_switch *device = network_switch(network, node);
    uint32_t end = (uint32_t)min_u64(first_lid + count, WIRE_MAX_UNICAST_LID + 1);
    if (device->is_dead || first_lid >= end)
        return true;
    /* It gets a table of its own, so that the routing that it started from stays as it was. */
    if (!device->own_table || end > device->lid_limit) {
        uint32_t limit = (uint32_t)max_u64(network->topology->lid_limit,
                                           end > device->lid_limit ? 2 * end : device->lid_limit);
        limit = (uint32_t)min_u64(limit, WIRE_MAX_UNICAST_LID + 1);
        uint8_t *table = arena_alloc(&network->kernel->arena, limit, 1);
        if (!table)
            return false;
        memcpy(memset(table, NO_ROUTE, limit), device->table, device->lid_limit);
        device->table = device->own_table = table;
        device->lid_limit = limit;
    }
    memcpy(device->own_table + first_lid, ports, end - first_lid);
    network->epoch++;
    return true;
}

static const struct lane_tables *share_tables(struct network *network, const struct qos *qos)
{
    struct lane_tables wanted = lane_tables_for(qos, network->vl_of_lane, network->lane_count);
    const struct lane_tables *latest = network->latest_tables;
    if (latest && latest->high_limit == wanted.high_limit &&
        memcmp(&latest->high, &wanted.high, sizeof wanted.high) == 0 &&
        memcmp(&latest->low, &wanted.low, sizeof wanted.low) == 0)
        return latest;
    struct lane_tables *tables = arena_alloc(&network->kernel->arena, 1, sizeof *tables);
    if (tables)
        *tables = wanted;
    return network->latest_tables = tables;
}

static bool set_sl_map(struct network *network, struct host_port *host, const struct qos *qos)
{
    uint8_t lanes[WIRE_SL_COUNT];
    network_map_sls(network, qos, lanes);
    host->port.lane_of_sl = network->lane_of_sl;
    if (memcmp(lanes, network->lane_of_sl, sizeof lanes) == 0)
        return true;
    uint8_t *own = arena_alloc(&network->kernel->arena, 1, sizeof lanes);
    if (own)
        host->port.lane_of_sl = memcpy(own, lanes, sizeof lanes);
    return own != NULL;
}

bool network_set_qos(struct network *network, struct cable_end end, const struct qos *qos)
{
    struct link_port *link = network_link_port(network, end);
    if (!qos->has_tables)
        link->arbiter = NULL;
    else if (!link->arbiter)
        link->arbiter = arena_alloc(&network->kernel->arena, 1, sizeof *link->arbiter);
    if (link->arbiter)
        *link->arbiter = (struct arbiter){.tables = share_tables(network, qos)};
    if (link->arbiter && !link->arbiter->tables)
        link->arbiter = NULL;
    link->is_special |= qos->has_tables;
    if (network->ledger.inside && link->receiver)
        link_wake(link);
    return !network->kernel->arena.failed && (!topology_is_host(network->topology, end.node) ||
                                              set_sl_map(network, &network->hosts[end.node], qos));
}

void network_go_cold(struct network *network)
{
    const struct topology *topology = network->topology;
    struct qos usual = qos_usual();
    for (uint32_t node = 0; node < topology_node_count(topology); node++) {
        network_set_lid(network, node, 0, 0);
        if (!topology_is_host(topology, node))
            network_switch(network, node)->lid_limit = 0;
    }
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++) {
        network_set_port_state(network, topology_cabled_port(topology, i), PORT_INIT);
        network_set_qos(network, topology_cabled_port(topology, i), &usual);
    }
}

/* For a packet that the ledger counts. */
static void queue_management(struct network *network, struct cable_end from, struct packet *packet)
{
    if (from.port == 0)
        from.port = network_route(network, from.node, packet->wire.dlid);
    const struct node *node = &network->topology->nodes[from.node];
    bool has_port = from.port >= 1 && from.port <= node->port_count;
    struct link_port *link = has_port ? network_link_port(network, from) : NULL;
    if (!link || link->state == PORT_DOWN || link->management_count == MANAGEMENT_QUEUE_PACKETS) {
        network->ledger.inside--;
        network->dropped_management++;
        if (packet->receiver)
            link_tell_of_loss(&network->ledger, NULL, packet, link ? LOSS_UNSENT : LOSS_NO_ROUTE);
        packet_free(&network->packets, packet);
        return;
    }
    packet_queue_push(&link->management, packet);
    link->management_count++;
    link->is_special = true;
    link_wake(link);
}

void network_send_management(struct network *network, struct cable_end from, struct packet *packet)
{
    *packet = (struct packet){
        .wire = packet->wire,
        .length_bytes =
            (uint16_t)wire_length_bytes(packet->wire.opcode, packet->wire.payload_bytes),
        .connection = UINT32_MAX,
    };
    packet->wire.vl = VL_MANAGEMENT;
    network->ledger.inside++;
    queue_management(network, from, packet);
}

/* Switches store such a packet whole before they look at it. */
static void arrive_management(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    struct network *network = CONTAINER_OF(packet->creditor->port->ledger, struct network, ledger);
    struct cable_end at = {packet->receiver->node, packet->entry_port};
    bool is_host = topology_is_host(network->topology, at.node);
    bool is_ours = packet->wire.dlid == WIRE_PERMISSIVE_LID ||
                   network_node_at_lid(network, packet->wire.dlid) == at.node;
    if (network_port_state(network, at) == PORT_DOWN || packet->fate == FATE_CORRUPTED) {
        link_discard(packet, &network->ledger,
                     packet->fate == FATE_CORRUPTED ? DISCARD_CORRUPT : DISCARD_DEAD);
    } else if (is_ours && network->management.received) {
        network->ledger.inside--;
        if (network->ledger.watcher)
            network->ledger.watcher->managed(network->ledger.watcher, packet);
        network->management.received(network->management.context, at, packet);
    } else if (is_host || is_ours) {
        link_discard(packet, &network->ledger, DISCARD_UNROUTABLE);
    } else {
        queue_management(network, (struct cable_end){at.node, 0}, packet);
    }
}

const struct action_type network_management_arrival = {.run = arrive_management};

static struct route_trace trace_from(const struct network *network, uint32_t node, uint16_t dlid,
                                     bool seeks_alternatives)
{
    const struct topology *topology = network->topology;
    struct route_trace trace = {.at.node = node};
    for (;; trace.hops++) {
        bool is_host = topology_is_host(topology, trace.at.node);
        trace.at.port = is_host ? 1 : network_route(network, trace.at.node, dlid);
        const struct node *here = &topology->nodes[trace.at.node];
        if (is_host && trace.hops)
            trace.outcome = network_node_at_lid(network, dlid) == trace.at.node ? ROUTE_ARRIVES
                                                                                : ROUTE_WRONG_HOST;
        else if (trace.hops > topology->switch_count)
            trace.outcome = ROUTE_LOOPS;
        else if (trace.at.port == 0 || trace.at.port > here->port_count ||
                 here->ports[trace.at.port].peer.node == NO_NODE)
            trace.outcome = ROUTE_NO_ENTRY;
        else if (network_port_state(network, trace.at) != PORT_ACTIVE)
            trace.outcome = ROUTE_PORT_NOT_ACTIVE;
        else {
            const struct port_group *group =
                seeks_alternatives && !is_host
                    ? adaptive_group(network_switch(network, trace.at.node), dlid)
                    : NULL;
            trace.has_alternatives |= group && group->count > 1;
            trace.at.node = here->ports[trace.at.port].peer.node;
            continue;
        }
        return trace;
    }
}

struct route_trace network_trace(const struct network *network, uint32_t from_host, uint16_t dlid)
{
    return trace_from(network, from_host, dlid, network->is_adaptive);
}

uint32_t network_hops(const struct network *network, uint32_t node, uint16_t dlid)
{
    struct route_trace trace = trace_from(network, node, dlid, false);
    return trace.outcome == ROUTE_ARRIVES ? trace.hops : 0;
}

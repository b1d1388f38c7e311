#include "fabric/multicast.h"

#include "fabric/control.h"
#include "model/wire/global.h"

enum {
    MLID_COUNT = WIRE_PERMISSIVE_LID - WIRE_FIRST_MULTICAST_LID
};

struct tree_node {
    uint32_t root;   /* NO_NODE until the search reaches it */
    uint8_t up_port; /* 0 at a root */
};

/*
 * A packet whose copies are in a switch. They give their credits to this stand-in for its cable,
 * which is woken when it has them all: that is when the last has left, and the room is free.
 */
struct replication {
    struct link_lane lane;
    struct link_port port;
    struct multicast *multicast;
    struct packet *original;
    struct replication *next_spare;
};

struct multicast {
    struct network *network;
    struct tree_node *tree;  /* for each node */
    uint32_t *order, *queue; /* for searches */
    struct replication *spares;
    uint32_t *members_below[MLID_COUNT]; /* for each group that exists, a count for each node */
};

static struct cable_end peer_of(const struct multicast *multicast, uint32_t node, uint32_t port)
{
    return multicast->network->topology->nodes[node].ports[port].peer;
}

/*
 * Breadth first from the `count` nodes in the queue, which have their roots. Returns how many it
 * holds in the end.
 */
static uint32_t spread(struct multicast *multicast, uint32_t *queue, uint32_t count)
{
    const struct network *network = multicast->network;
    for (uint32_t next = 0; next < count; next++) {
        uint32_t node = queue[next];
        for (uint32_t port = 1; port <= network->topology->nodes[node].port_count; port++) {
            struct cable_end peer = peer_of(multicast, node, port);
            if (peer.node == NO_NODE || multicast->tree[peer.node].root != NO_NODE ||
                network_port_state(network, peer) == PORT_DOWN)
                continue;
            multicast->tree[peer.node] = (struct tree_node){multicast->tree[node].root, peer.port};
            queue[count++] = peer.node;
        }
    }
    return count;
}

/* `change` is 1, or its negative in unsigned arithmetic. */
static void count_above(const struct multicast *multicast, uint32_t *members_below, uint32_t node,
                        uint32_t change)
{
    while (multicast->tree[node].up_port) {
        node = peer_of(multicast, node, multicast->tree[node].up_port).node;
        members_below[node] += change;
    }
}

static void recount(const struct multicast *multicast, uint32_t *members_below)
{
    const struct topology *topology = multicast->network->topology;
    memset(members_below + topology->host_count, 0, topology->switch_count * sizeof *members_below);
    for (uint32_t host = 0; host < topology->host_count; host++)
        if (members_below[host])
            count_above(multicast, members_below, host, 1);
}

/* Each connected part's root is the switch that is furthest from any host. */
void multicast_rebuild(struct multicast *multicast)
{
    const struct topology *topology = multicast->network->topology;
    uint32_t node_count = topology_node_count(topology);
    for (uint32_t node = 0; node < node_count; node++) {
        multicast->tree[node].root = topology_is_host(topology, node) ? node : NO_NODE;
        multicast->order[node] = node;
    }
    uint32_t reached = spread(multicast, multicast->order, topology->host_count);
    for (uint32_t node = 0; node < node_count; node++)
        multicast->tree[node] = (struct tree_node){.root = NO_NODE};
    while (reached-- > topology->host_count) {
        uint32_t root = multicast->order[reached];
        if (multicast->tree[root].root != NO_NODE)
            continue;
        multicast->tree[root].root = multicast->queue[0] = root;
        spread(multicast, multicast->queue, 1);
    }
    for (uint32_t i = 0; i < MLID_COUNT; i++)
        if (multicast->members_below[i])
            recount(multicast, multicast->members_below[i]);
}

struct multicast *multicast_create(struct network *network)
{
    struct arena *arena = &network->kernel->arena;
    uint32_t node_count = topology_node_count(network->topology);
    struct multicast *multicast = arena_alloc(arena, 1, sizeof *multicast);
    if (!multicast)
        return NULL;
    multicast->network = network;
    multicast->tree = arena_alloc(arena, node_count, sizeof *multicast->tree);
    multicast->order = arena_alloc(arena, node_count, sizeof *multicast->order);
    multicast->queue = arena_alloc(arena, node_count, sizeof *multicast->queue);
    if (arena->failed)
        return NULL;
    multicast_rebuild(multicast);
    for (uint32_t i = 0; i < network->topology->switch_count; i++)
        network->switches[i].multicast = multicast;
    return multicast;
}

bool multicast_set_member(struct multicast *multicast, uint16_t mlid, uint32_t host, bool is_member)
{
    const struct network *network = multicast->network;
    uint32_t **counts = &multicast->members_below[mlid - WIRE_FIRST_MULTICAST_LID];
    if (!*counts)
        *counts = arena_alloc(&network->kernel->arena, topology_node_count(network->topology),
                              sizeof **counts);
    if (!*counts)
        return false;
    count_above(multicast, *counts, host, is_member - (*counts)[host]);
    (*counts)[host] = is_member;
    return true;
}

/* A port of the tree that has members beyond it, and can carry data. */
static bool is_exit(const struct multicast *multicast, const uint32_t *members_below,
                    struct cable_end end)
{
    const struct tree_node *own = &multicast->tree[end.node];
    struct cable_end peer = peer_of(multicast, end.node, end.port);
    if (network_port_state(multicast->network, end) != PORT_ACTIVE)
        return false;
    if (end.port == own->up_port)
        return members_below[own->root] > members_below[end.node];
    return multicast->tree[peer.node].up_port == peer.port && members_below[peer.node];
}

static void retire(struct network *network, struct packet *packet, uint64_t time_ps)
{
    link_release_specially(packet, network->kernel, time_ps);
    network->ledger.inside--;
    packet_free(&network->packets, packet);
}

static void end_replication(struct action *action)
{
    struct replication *replication =
        CONTAINER_OF(action, struct replication, port.arbitration.action);
    struct multicast *multicast = replication->multicast;
    uint64_t now_ps = multicast->network->kernel->now_ps;
    credits_collect(&replication->lane.buffer, now_ps);
    credits_spend(&replication->lane.buffer, replication->lane.wanted_blocks);
    for (uint32_t reason = 0; reason < DISCARD_REASON_COUNT; reason++) {
        replication->original->creditor->port->discarded_packets[reason] +=
            replication->port.discarded_packets[reason];
        replication->port.discarded_packets[reason] = 0;
    }
    retire(multicast->network, replication->original, now_ps);
    replication->next_spare = multicast->spares;
    multicast->spares = replication;
}

static struct replication *take_replication(struct multicast *multicast)
{
    static const struct action_type type = {.run = end_replication};
    struct kernel *kernel = multicast->network->kernel;
    struct replication *replication = multicast->spares;
    if (replication) {
        multicast->spares = replication->next_spare;
        return replication;
    }
    replication = arena_alloc(&kernel->arena, 1, sizeof *replication);
    if (!replication)
        return NULL;
    link_init(&replication->port, kernel, &type, &replication->lane, 1);
    replication->lane.port = &replication->port;
    replication->multicast = multicast;
    return replication;
}

/* False when memory is out. */
static bool replicate(struct multicast *multicast, const struct ib_switch *device,
                      struct packet *packet, const uint8_t *exits, uint32_t count)
{
    struct network *network = multicast->network;
    struct replication *replication = take_replication(multicast);
    if (!replication)
        return false;
    replication->original = packet;
    replication->lane.wanted_blocks = (uint16_t)(count * packet->credit_blocks);
    for (uint32_t i = 0; i < count; i++) {
        struct packet *copy = packet_copy(&network->packets, packet);
        if (!copy)
            return false;
        copy->creditor = &replication->lane;
        network->ledger.inside++;
        switch_offer(&device->ports[exits[i]], copy);
    }
    return true;
}

bool multicast_forward(struct multicast *multicast, const struct ib_switch *device,
                       struct packet *packet)
{
    struct network *network = multicast->network;
    uint16_t mlid = packet->wire.dlid;
    const uint32_t *members_below = wire_is_multicast_lid(mlid)
                                        ? multicast->members_below[mlid - WIRE_FIRST_MULTICAST_LID]
                                        : NULL;
    if (!members_below || device->is_dead)
        return false;
    uint32_t node = network->topology->host_count + (uint32_t)(device - network->switches);
    uint8_t exits[MAX_SWITCH_PORTS];
    uint32_t count = 0;
    uint64_t shortest_ps = TIME_MAX_PS;
    for (uint32_t port = 1; port <= device->port_count; port++) {
        if (port == packet->entry_port ||
            !is_exit(multicast, members_below, (struct cable_end){node, (uint8_t)port}))
            continue;
        exits[count++] = (uint8_t)port;
        shortest_ps = min_u64(
            shortest_ps, pace_duration_ps(device->ports[port].link.pace, packet->length_bytes));
    }
    uint64_t now_ps = network->kernel->now_ps;
    uint64_t tail_ready_ps = packet->tail_ps + device->receiver.latency_ps;
    if (!count)
        retire(network, packet, max_u64(tail_ready_ps, now_ps));
    else if (now_ps + shortest_ps < tail_ready_ps) /* the fastest exit would run out of bits */
        kernel_schedule(network->kernel, tail_ready_ps - shortest_ps, link_arrival_rank(packet),
                        &packet->arrival);
    else if (!replicate(multicast, device, packet, exits, count))
        kernel_run_out_of_memory(network->kernel);
    return true;
}

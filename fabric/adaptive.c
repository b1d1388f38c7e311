#include "fabric/adaptive.h"

#include <string.h>

#include "fabric/control.h"
#include "model/random.h"

struct adaptive_cache {
    uint64_t epoch;
    uint32_t lid_limit;
    struct port_group *groups; /* all that this switch has had; most destinations share a few */
    const struct port_group *by_lid[];
};

static const struct port_group *intern(struct ib_switch *device, const struct port_group *wanted)
{
    struct port_group *group = device->adaptive->groups;
    while (group && (group->count != wanted->count ||
                     memcmp(group->ports, wanted->ports, wanted->count) != 0))
        group = group->next;
    if (group || !(group = arena_alloc(&device->kernel->arena, 1, sizeof *group)))
        return group;
    *group = *wanted;
    group->next = device->adaptive->groups;
    return device->adaptive->groups = group;
}

static const struct port_group *find_group(struct ib_switch *device, const struct network *network,
                                           uint16_t dlid)
{
    const struct node *node = &network->topology->nodes[device->receiver.node];
    uint32_t hops = network_hops(network, device->receiver.node, dlid);
    struct port_group group = {0};
    for (uint32_t port = 1; hops && port <= device->port_count; port++) {
        uint32_t peer = node->ports[port].peer.node;
        bool is_as_good = device->ports[port].link.state == PORT_ACTIVE &&
                          !topology_is_host(network->topology, peer) && hops > 1 &&
                          network_hops(network, peer, dlid) == hops - 1;
        if (is_as_good || port == device->table[dlid])
            group.ports[group.count++] = (uint8_t)port;
    }
    return group.count ? intern(device, &group) : NULL;
}

const struct port_group *adaptive_group(struct ib_switch *device, uint16_t dlid)
{
    const struct network *network = CONTAINER_OF(device->ledger, struct network, ledger);
    struct adaptive_cache *cache = device->adaptive;
    if (!cache || cache->lid_limit < device->lid_limit) {
        cache = arena_alloc(&device->kernel->arena, 1,
                            sizeof *cache + device->lid_limit * sizeof *cache->by_lid);
        if (!cache)
            return NULL;
        cache->lid_limit = device->lid_limit;
        cache->epoch = network->epoch;
        cache->groups = device->adaptive ? device->adaptive->groups : NULL;
        device->adaptive = cache;
    }
    if (cache->epoch != network->epoch)
        memset(cache->by_lid, 0, cache->lid_limit * sizeof *cache->by_lid);
    cache->epoch = network->epoch;
    if (dlid >= device->lid_limit)
        return NULL;
    if (!cache->by_lid[dlid])
        cache->by_lid[dlid] = find_group(device, network, dlid);
    return cache->by_lid[dlid];
}

/* About how long the packet would wait there. A lack of credits tells of congestion further on. */
static uint64_t backlog_ps(struct switch_port *output, const struct packet *packet)
{
    struct link_port *link = &output->link;
    uint64_t packets = output->link.waiting_packets;
    packets +=
        link_credit_blocks(link, packet->lane, packet->credit_blocks) < packet->credit_blocks;
    return packets * pace_duration_ps(link->pace, WIRE_MAX_MTU_BYTES) +
           (max_u64(link->busy_until_ps, link->kernel->now_ps) - link->kernel->now_ps);
}

RARE_PATH uint32_t adaptive_exit(struct ib_switch *device, const struct packet *packet,
                                 uint32_t table_exit)
{
    const struct port_group *group = adaptive_group(device, packet->wire.dlid);
    if (!group || group->count == 1)
        return table_exit;
    /* Ties go by a hash. Taking turns would fall into step with the senders, and pin each flow. */
    uint64_t start = random_key_with_number((uint64_t)packet->wire.psn << 16 | packet->wire.slid,
                                            device->receiver.node) %
                     group->count;
    uint32_t best = table_exit;
    uint64_t least_ps = TIME_NEVER;
    for (uint32_t i = 0; i < group->count && least_ps; i++) {
        uint32_t port = group->ports[(start + i) % group->count];
        uint64_t wait_ps = backlog_ps(&device->ports[port], packet);
        if (wait_ps < least_ps) {
            least_ps = wait_ps;
            best = port;
        }
    }
    return best;
}

bool adaptive_had_choice(const struct ib_switch *device)
{
    const struct port_group *group = device->adaptive ? device->adaptive->groups : NULL;
    while (group && group->count == 1)
        group = group->next;
    return group != NULL;
}

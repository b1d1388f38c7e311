#include "fabric/topology/tiers.h"

enum {
    /* A tree has at least so many cables between tiers for each one within a tier. */
    CABLES_PER_STRAY = 4,
};

struct finder {
    const struct topology *topology;
    struct tiers *tiers;
    uint32_t *host_counts, *queue;
};

/* The other switch at this port, or NO_NODE. */
static uint32_t switch_at(const struct topology *topology, uint32_t node, uint32_t port)
{
    uint32_t peer = topology->nodes[node].ports[port].peer.node;
    return peer == node || topology_is_host(topology, peer) ? NO_NODE : peer;
}

#define FOR_EACH_NEIGHBOUR(peer, topology, node)                                                   \
    for (uint32_t port = 1, peer; port <= (topology)->nodes[node].port_count; port++)              \
        if (((peer) = switch_at(topology, node, port)) != NO_NODE)

/* A spine can have a few hosts, but most of its cables lead to several switches with more. */
static bool is_leaf(const struct finder *finder, uint32_t node)
{
    uint32_t cables = 0;
    uint32_t to_fuller = 0;
    uint32_t first_fuller = NO_NODE;
    bool has_several = false;
    FOR_EACH_NEIGHBOUR (peer, finder->topology, node) {
        cables++;
        if (finder->host_counts[peer] <= finder->host_counts[node])
            continue;
        first_fuller = to_fuller++ ? first_fuller : peer;
        has_several |= peer != first_fuller;
    }
    return finder->host_counts[node] > 0 && (2 * to_fuller <= cables || !has_several);
}

static void number_tiers(const struct finder *finder)
{
    const struct topology *topology = finder->topology;
    uint32_t *tier = finder->tiers->of_node;
    uint32_t count = 0;
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++) {
        tier[node] = is_leaf(finder, node) ? LEAF_TIER : NO_TIER;
        if (tier[node] == LEAF_TIER)
            finder->queue[count++] = node;
    }
    for (uint32_t i = 0; i < count; i++) {
        FOR_EACH_NEIGHBOUR (peer, topology, finder->queue[i]) {
            if (tier[peer] == NO_TIER) {
                tier[peer] = tier[finder->queue[i]] + 1;
                finder->queue[count++] = peer;
            }
        }
    }
}

static void mark_group(const struct finder *finder, uint32_t leaf, uint32_t top_tier,
                       uint32_t *group)
{
    uint32_t count = 1;
    finder->queue[0] = group[leaf] = leaf;
    for (uint32_t i = 0; i < count; i++) {
        FOR_EACH_NEIGHBOUR (peer, finder->topology, finder->queue[i]) {
            if (finder->tiers->of_node[peer] <= top_tier && !group[peer]) {
                group[peer] = leaf;
                finder->queue[count++] = peer;
            }
        }
    }
}

/* Groups the switches that the tiers up to `top_tier` join, and counts the groups. */
static uint32_t mark_groups(const struct finder *finder, uint32_t top_tier, uint32_t *group)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < topology_node_count(finder->topology); node++) {
        if (finder->tiers->of_node[node] == LEAF_TIER && !group[node]) {
            mark_group(finder, node, top_tier, group);
            count++;
        }
    }
    return count;
}

/* A leaf without hosts looks like a core, but its cables lead to several spines of one pod. */
static void lower_if_empty_leaf(const struct finder *finder, uint32_t node)
{
    struct tiers *tiers = finder->tiers;
    uint32_t first = NO_NODE;
    bool has_several = false;
    FOR_EACH_NEIGHBOUR (peer, finder->topology, node) {
        first = first == NO_NODE ? peer : first;
        if (tiers->of_node[peer] != SPINE_TIER || tiers->pod[peer] != tiers->pod[first])
            return;
        has_several |= peer != first;
    }
    if (has_several) {
        tiers->of_node[node] = LEAF_TIER;
        tiers->pod[node] = tiers->pod[first];
    }
}

static uint32_t count_tiers(const struct finder *finder)
{
    const struct topology *topology = finder->topology;
    const uint32_t *tier = finder->tiers->of_node;
    uint64_t between = 0;
    uint64_t within = 0;
    uint32_t highest = 0;
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++) {
        if (tier[node] == NO_TIER)
            continue;
        highest = (uint32_t)max_u64(highest, tier[node]);
        FOR_EACH_NEIGHBOUR (peer, topology, node) {
            within += tier[peer] == tier[node];
            between += tier[peer] != tier[node] && tier[peer] != NO_TIER;
        }
    }
    return within * CABLES_PER_STRAY <= between ? highest : 0;
}

bool tiers_find(struct tiers *tiers, const struct topology *topology, struct arena *arena)
{
    uint32_t count = topology_node_count(topology);
    *tiers = (struct tiers){.of_node = arena_alloc(arena, count, sizeof(uint32_t)),
                            .pod = arena_alloc(arena, count, sizeof(uint32_t))};
    struct finder finder = {topology, tiers, arena_alloc(arena, count, sizeof(uint32_t)),
                            arena_alloc(arena, count, sizeof(uint32_t))};
    uint32_t *groups = arena_alloc(arena, count, sizeof *groups);
    if (arena->failed)
        return false;
    for (uint32_t host = 0; host < topology->host_count; host++)
        finder.host_counts[topology->nodes[host].ports[1].peer.node]++;
    number_tiers(&finder);
    mark_groups(&finder, SPINE_TIER, tiers->pod);
    /* Where the cores join all leaves, what lies beyond them is a branch without hosts. */
    bool do_cores_suffice = mark_groups(&finder, CORE_TIER, groups) == 1;
    for (uint32_t node = topology->host_count; node < count; node++) {
        if (tiers->of_node[node] == CORE_TIER)
            lower_if_empty_leaf(&finder, node);
        else if (tiers->of_node[node] > CORE_TIER && do_cores_suffice)
            tiers->of_node[node] = NO_TIER;
    }
    tiers->count = count_tiers(&finder);
    return true;
}

#include "fabric/routing/route_tree.h"

#define UNVISITED (UNREACHED - 1)

bool route_tree_init(struct route_tree *tree, struct graph *graph)
{
    uint32_t **arrays[] = {&tree->order, &tree->hops, &tree->link, &tree->senders, &tree->trail};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        *arrays[i] = arena_alloc(&graph->arena, graph->switch_count, sizeof(uint32_t));
    return !graph->arena.failed;
}

/* A switch counts as unreached while it is on the trail, so a circle ends the walk as a hole does.
 */
static void follow(struct route_tree *tree, const struct graph *graph, uint32_t at)
{
    uint32_t length = 0;
    while (tree->hops[at] == UNVISITED) {
        tree->hops[at] = UNREACHED;
        if (tree->link[at] == NO_LINK)
            return;
        tree->trail[length++] = at;
        at = graph->links[tree->link[at]].peer;
    }
    for (uint32_t hops = tree->hops[at]; hops != UNREACHED && length > 0;) {
        at = tree->trail[--length];
        tree->hops[at] = ++hops;
        tree->order[tree->count++] = at;
    }
}

void route_tree_trace(struct route_tree *tree, const struct graph *graph,
                      const struct routing *routing, uint32_t host, uint32_t lid)
{
    const struct topology *topology = graph->topology;
    bool is_listed = lid < routing->lid_limit;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        tree->link[at] =
            is_listed ? graph_link_at(graph, at, routing_table(routing, at)[lid]) : NO_LINK;
        tree->hops[at] = UNVISITED;
        tree->senders[at] = graph_host_count(graph, at);
    }
    tree->count = 0;
    struct cable_end plug = topology->nodes[host].ports[1].peer;
    uint32_t target = plug.node - topology->host_count;
    if (is_listed && !topology_is_host(topology, plug.node) &&
        routing_table(routing, target)[lid] == plug.port) {
        tree->hops[target] = 0;
        tree->order[tree->count++] = target;
    }
    for (uint32_t at = 0; at < graph->switch_count; at++)
        follow(tree, graph, at);
    for (uint32_t i = tree->count; i-- > 1;) {
        uint32_t at = tree->order[i];
        tree->senders[graph->links[tree->link[at]].peer] += tree->senders[at];
    }
}

void route_tree_load(const struct route_tree *tree, uint64_t *link_pairs)
{
    for (uint32_t i = 1; i < tree->count; i++)
        if (tree->senders[tree->order[i]]) /* most of a large tree's routes are spares */
            link_pairs[tree->link[tree->order[i]]] += tree->senders[tree->order[i]];
}

void route_tree_unload(const struct route_tree *tree, uint64_t *link_pairs)
{
    for (uint32_t i = 1; i < tree->count; i++)
        link_pairs[tree->link[tree->order[i]]] -= tree->senders[tree->order[i]];
}

#include "fabric/routing/levels.h"

/*
 * A tree's switches fall into two sides, the even levels and the odd, with every cable between
 * them. The leaves are the switches with hosts on the side that has more, so a few hosts on a
 * spine do not turn it into a leaf. This marks those of the island around `start`.
 */
static void mark_leaves(struct graph *graph, uint32_t start, uint32_t *hops, uint32_t *level)
{
    hops[start] = 0;
    graph->queue[0] = start;
    uint32_t reached = graph_search(graph, 1, hops);
    uint32_t hosts_on_side[2] = {0};
    for (uint32_t i = 0; i < reached; i++)
        hosts_on_side[hops[graph->queue[i]] % 2] += graph_host_count(graph, graph->queue[i]);
    uint32_t leaf_side = hosts_on_side[1] > hosts_on_side[0];
    for (uint32_t i = 0; i < reached; i++) {
        uint32_t at = graph->queue[i];
        if (hops[at] % 2 == leaf_side && graph_host_count(graph, at) > 0)
            level[at] = 0;
    }
}

/* A switch's level is its distance from the nearest leaf. Returns how many have one. */
static uint32_t number_levels(struct graph *graph, uint32_t *hops, uint32_t *level)
{
    graph_clear_hops(graph, hops);
    graph_clear_hops(graph, level);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (hops[at] == UNREACHED)
            mark_leaves(graph, at, hops, level);
    uint32_t leaf_count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (level[at] == 0)
            graph->queue[leaf_count++] = at;
    return graph_search(graph, leaf_count, level);
}

static bool sort_links(struct levels *levels, const struct graph *graph, const uint32_t *level,
                       struct error *error)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        levels->up.first[at + 1] = levels->up.first[at];
        levels->down.first[at + 1] = levels->down.first[at];
        if (level[at] == UNREACHED)
            continue;
        for (uint32_t link = graph->first_link[at]; link < graph->first_link[at + 1]; link++) {
            uint32_t peer = graph->links[link].peer;
            if (level[peer] == level[at])
                return error_input(error,
                                   "the cable between \"%s\" and \"%s\" joins two switches on one "
                                   "level, which no cable in a fat tree does",
                                   graph_node(graph, at)->name, graph_node(graph, peer)->name);
            struct link_lists *lists = level[peer] > level[at] ? &levels->up : &levels->down;
            lists->links[lists->first[at + 1]++] = link;
        }
    }
    return true;
}

struct link_lists link_lists_allocate(struct graph *graph)
{
    struct link_lists lists;
    lists.first = arena_alloc(&graph->arena, graph->switch_count + 1, sizeof *lists.first);
    lists.links = arena_alloc(&graph->arena, graph->link_count / 2, sizeof *lists.links);
    return lists;
}

bool levels_find(struct levels *levels, struct graph *graph, struct error *error)
{
    uint32_t *hops = arena_alloc(&graph->arena, graph->switch_count, sizeof *hops);
    uint32_t *level = arena_alloc(&graph->arena, graph->switch_count, sizeof *level);
    levels->bottom_up = arena_alloc(&graph->arena, graph->switch_count, sizeof(uint32_t));
    levels->up = link_lists_allocate(graph);
    levels->down = link_lists_allocate(graph);
    if (graph->arena.failed)
        return error_out_of_memory(error);
    levels->level = level;
    levels->count = number_levels(graph, hops, level);
    for (uint32_t i = 0; i < levels->count; i++)
        levels->bottom_up[i] = graph->queue[i];
    return sort_links(levels, graph, level, error);
}

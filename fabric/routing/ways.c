#include "fabric/routing/ways.h"

#include <string.h>

bool ways_init(struct ways *ways, struct graph *graph)
{
    *ways = (struct ways){.rule = WAYS_SHORTEST};
    ways->rank = arena_alloc(&graph->arena, graph->switch_count, sizeof *ways->rank);
    ways->hops = arena_alloc(&graph->arena, graph->switch_count, sizeof *ways->hops);
    ways->descends = arena_alloc(&graph->arena, graph->switch_count, sizeof *ways->descends);
    ways->order = arena_alloc(&graph->arena, graph->switch_count, sizeof *ways->order);
    return !graph->arena.failed;
}

/*
 * A table cannot tell where a packet came from, so a switch may be entered from above only if all
 * its own ways lead down. It takes those whenever they are as short as any.
 */
static void aim_up_down(struct ways *ways, const struct graph *graph, uint32_t target)
{
    uint32_t *hops = ways->hops;
    graph_clear_hops(graph, hops);
    hops[target] = 0;
    ways->descends[target] = true;
    ways->order[0] = target;
    ways->count = 1;
    for (uint32_t next = 0; next < ways->count; next++) {
        uint32_t at = ways->order[next];
        for (uint32_t link = graph->first_link[at]; link < graph->first_link[at + 1]; link++) {
            uint32_t peer = graph->links[link].peer;
            bool is_above = ways->rank[peer] < ways->rank[at];
            if (hops[peer] <= hops[at] || (is_above && !ways->descends[at]))
                continue;
            if (hops[peer] == UNREACHED) {
                hops[peer] = hops[at] + 1;
                ways->descends[peer] = false;
                ways->order[ways->count++] = peer;
            }
            ways->descends[peer] |= is_above;
        }
    }
}

void ways_aim(struct ways *ways, struct graph *graph, uint32_t target)
{
    if (ways->rule == WAYS_UP_DOWN) {
        aim_up_down(ways, graph, target);
        return;
    }
    ways->count = graph_measure_hops(graph, target, ways->hops);
    memcpy(ways->order, graph->queue, ways->count * sizeof *ways->order);
}

static bool is_allowed(const struct ways *ways, uint32_t at, uint32_t peer, uint32_t first_peer)
{
    if (ways->rule == WAYS_LOWEST_PORT)
        return peer == first_peer;
    bool leads_down = ways->rank[at] < ways->rank[peer];
    return ways->descends[at] ? leads_down && ways->descends[peer] : !leads_down;
}

void ways_from(const struct ways *ways, const struct graph *graph, uint32_t at,
               struct link_choices *choices)
{
    graph_closer_links(graph, at, ways->hops, choices);
    if (ways->rule == WAYS_SHORTEST || choices->count == 0)
        return;
    uint32_t first_peer = graph->links[choices->links[0]].peer;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < choices->count; i++)
        if (is_allowed(ways, at, graph->links[choices->links[i]].peer, first_peer))
            choices->links[kept++] = choices->links[i];
    choices->count = kept;
}

uint32_t link_choices_find(const struct link_choices *choices, uint32_t link)
{
    uint32_t position = 0;
    while (position < choices->count && choices->links[position] != link)
        position++;
    return position;
}

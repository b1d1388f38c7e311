/* Shortest paths, with each switch sharing the destinations evenly among its ports. */
#include "fabric/routing/engines.h"

bool route_minhop(struct graph *graph, struct error *error)
{
    uint32_t *hops = arena_alloc(&graph->arena, graph->switch_count, sizeof *hops);
    if (!hops)
        return error_out_of_memory(error);
    for (uint32_t target = 0; target < graph->switch_count; target++) {
        graph_measure_hops(graph, target, hops);
        for (uint32_t at = 0; at < graph->switch_count; at++) {
            if (at == target || hops[at] == UNREACHED)
                continue;
            struct link_choices choices;
            graph_closer_links(graph, at, hops, &choices);
            graph_spread_routes(graph, at, target, &choices);
        }
    }
    return true;
}

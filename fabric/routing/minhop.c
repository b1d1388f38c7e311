/* Shortest paths, with each switch sharing the destinations evenly among its ports. */
#include "fabric/routing/engines.h"

bool route_minhop(struct router *router, struct error *error)
{
    (void)error;
    struct graph *graph = &router->graph;
    struct ways *ways = &router->ways;
    for (uint32_t target = 0; target < graph->switch_count; target++) {
        ways_aim(ways, graph, target);
        for (uint32_t i = 1; i < ways->count; i++) {
            struct link_choices choices;
            ways_from(ways, graph, ways->order[i], &choices);
            graph_spread_routes(graph, ways->order[i], target, &choices);
        }
    }
    return true;
}

/* Where the ports are in the order of the dimensions, this finishes each before the next. */
bool route_dor(struct router *router, struct error *error)
{
    router->ways.rule = WAYS_LOWEST_PORT;
    return route_minhop(router, error);
}

/*
 * One destination after another, each switch takes the path whose links carry the fewest pairs of
 * hosts so far. Further rounds route each again, now that the load of all the others is known.
 */
#include "fabric/routing/engines.h"
#include "fabric/routing/levels.h"

enum {
    MOST_ROUNDS = 4,
    LINK_VISITS_TO_SPEND = 100000000,
};

struct chooser {
    struct router *router;
    struct link_lists ways; /* by a switch's position in the order of the ways */
    uint64_t *pairs;        /* for each link */
    uint64_t *costs;        /* for each switch */
};

static void list_ways(struct chooser *chooser, uint32_t target)
{
    struct graph *graph = &chooser->router->graph;
    struct ways *ways = &chooser->router->ways;
    ways_aim(ways, graph, target);
    for (uint32_t i = 1, listed = 0; i < ways->count; i++) {
        struct link_choices choices;
        ways_from(ways, graph, ways->order[i], &choices);
        routing_table(graph->routing, ways->order[i])[graph_node(graph, target)->lid] =
            graph->exit_ports[choices.links[0]];
        for (uint32_t choice = 0; choice < choices.count; choice++)
            chooser->ways.links[listed++] = choices.links[choice];
        chooser->ways.first[i + 1] = listed;
    }
}

static void choose_paths(struct chooser *chooser, uint32_t lid)
{
    const struct graph *graph = &chooser->router->graph;
    const struct ways *ways = &chooser->router->ways;
    chooser->costs[ways->order[0]] = 0;
    for (uint32_t i = 1; i < ways->count; i++) {
        uint64_t least = UINT64_MAX;
        uint32_t best = 0;
        for (uint32_t way = chooser->ways.first[i]; way < chooser->ways.first[i + 1]; way++) {
            uint32_t link = chooser->ways.links[way];
            uint64_t cost = chooser->pairs[link] + chooser->costs[graph->links[link].peer];
            if (cost < least) {
                least = cost;
                best = link;
            }
        }
        chooser->costs[ways->order[i]] = least;
        routing_table(graph->routing, ways->order[i])[lid] = graph->exit_ports[best];
    }
}

static void route_host(struct chooser *chooser, uint32_t lid, bool is_routed)
{
    struct router *router = chooser->router;
    if (is_routed) {
        router_trace(router, lid);
        route_tree_unload(&router->tree, chooser->pairs);
    }
    choose_paths(chooser, lid);
    router_trace(router, lid);
    route_tree_load(&router->tree, chooser->pairs);
}

bool route_least_used(struct router *router, struct error *error)
{
    struct graph *graph = &router->graph;
    struct chooser chooser = {.router = router, .ways = link_lists_allocate(graph)};
    chooser.pairs = arena_alloc(&graph->arena, graph->link_count, sizeof *chooser.pairs);
    chooser.costs = arena_alloc(&graph->arena, graph->switch_count, sizeof *chooser.costs);
    if (graph->arena.failed)
        return error_out_of_memory(error);
    uint64_t visits = (uint64_t)graph->topology->host_count * graph->link_count + 1;
    uint64_t rounds = min_u64(divide_up(LINK_VISITS_TO_SPEND, visits), MOST_ROUNDS);
    for (uint64_t round = 0; round < rounds; round++) {
        for (uint32_t target = 0; target < graph->switch_count; target++) {
            list_ways(&chooser, target);
            for (uint32_t i = graph->first_host[target]; i < graph->first_host[target + 1]; i++)
                route_host(&chooser, graph->host_lids[i], round > 0);
        }
    }
    return true;
}

/*
 * After a change, every old entry that is still one of the engine's ways is put back. The exception
 * is a new route over a cable that no old route used, or a mended cable would stay idle.
 */
#include "fabric/routing/engines.h"

struct restorer {
    struct router *router;
    bool *was_used;       /* for each link, in either direction */
    bool *uses_new_cable; /* for each switch, on its new route to one LID */
    bool *is_way;         /* for each link, towards one switch */
};

static void mark_used_links(struct restorer *restorer)
{
    const struct router *router = restorer->router;
    for (uint32_t at = 0; at < router->graph.switch_count; at++) {
        for (uint32_t lid = 1; lid < router->old.lid_limit; lid++) {
            uint32_t link = router_old_link(router, at, lid);
            if (link != NO_LINK)
                restorer->was_used[link] = restorer->was_used[router->graph.links[link].reverse] =
                    true;
        }
    }
}

static void mark_ways(struct restorer *restorer, uint32_t target)
{
    struct router *router = restorer->router;
    ways_aim(&router->ways, &router->graph, target);
    for (uint32_t link = 0; link < router->graph.link_count; link++)
        restorer->is_way[link] = false;
    for (uint32_t i = 1; i < router->ways.count; i++) {
        struct link_choices choices;
        ways_from(&router->ways, &router->graph, router->ways.order[i], &choices);
        for (uint32_t choice = 0; choice < choices.count; choice++)
            restorer->is_way[choices.links[choice]] = true;
    }
}

static void restore_lid(struct restorer *restorer, uint32_t lid)
{
    const struct router *router = restorer->router;
    const struct graph *graph = &router->graph;
    restorer->uses_new_cable[router->ways.order[0]] = false;
    for (uint32_t i = 1; i < router->ways.count; i++) {
        uint32_t at = router->ways.order[i];
        uint8_t *entry = &routing_table(graph->routing, at)[lid];
        uint32_t link = graph_link_at(graph, at, *entry);
        uint32_t old_link = router_old_link(router, at, lid);
        restorer->uses_new_cable[at] =
            !restorer->was_used[link] || restorer->uses_new_cable[graph->links[link].peer];
        if (old_link != NO_LINK && restorer->is_way[old_link] && !restorer->uses_new_cable[at])
            *entry = graph->exit_ports[old_link];
    }
}

bool restore_old_routes(struct router *router, struct error *error)
{
    struct graph *graph = &router->graph;
    struct restorer restorer = {.router = router};
    restorer.was_used = arena_alloc(&graph->arena, graph->link_count, sizeof(bool));
    restorer.is_way = arena_alloc(&graph->arena, graph->link_count, sizeof(bool));
    restorer.uses_new_cable = arena_alloc(&graph->arena, graph->switch_count, sizeof(bool));
    if (graph->arena.failed)
        return error_out_of_memory(error);
    mark_used_links(&restorer);
    for (uint32_t target = 0; target < graph->switch_count; target++) {
        mark_ways(&restorer, target);
        restore_lid(&restorer, graph_node(graph, target)->lid);
        for (uint32_t i = graph->first_host[target]; i < graph->first_host[target + 1]; i++)
            for (uint32_t bits = 0; bits < 1U << graph->topology->lmc; bits++)
                restore_lid(&restorer, graph->host_lids[i] + bits);
    }
    return true;
}

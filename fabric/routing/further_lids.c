/* With an LMC, each further LID of a host turns every switch's choice on by one way. */
#include "fabric/routing/engines.h"

static void turn_choices(struct router *router, uint32_t at, uint32_t target)
{
    const struct graph *graph = &router->graph;
    uint32_t hops = router->ways.hops[at];
    struct link_choices choices = {0};
    if (hops != UNREACHED)
        ways_from(&router->ways, graph, at, &choices);
    for (uint32_t host = graph->first_host[target]; host < graph->first_host[target + 1]; host++) {
        uint8_t *entries = routing_table(graph->routing, at) + graph->host_lids[host];
        uint32_t base = link_choices_find(&choices, graph_link_at(graph, at, entries[0]));
        for (uint32_t bits = 1; bits < 1U << graph->topology->lmc; bits++) {
            entries[bits] = entries[0];
            if (choices.count == 0)
                continue;
            /* After each full turn, the switches along a path fall out of step, to make new ones.
             */
            uint32_t turn = bits + bits / choices.count * hops;
            entries[bits] = graph->exit_ports[choices.links[(base + turn) % choices.count]];
        }
    }
}

void route_further_lids(struct router *router)
{
    struct graph *graph = &router->graph;
    for (uint32_t target = 0; graph->topology->lmc > 0 && target < graph->switch_count; target++) {
        if (graph_host_count(graph, target) == 0)
            continue;
        ways_aim(&router->ways, graph, target);
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (at != target)
                turn_choices(router, at, target);
    }
}

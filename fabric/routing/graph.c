#include "fabric/routing/graph.h"

#include <assert.h>
#include <string.h>

static bool allocate(struct graph *graph)
{
    struct arena *arena = &graph->arena;
    size_t most_links = 2 * (size_t)graph->topology->cable_count;
    graph->first_link = arena_alloc(arena, graph->switch_count + 1, sizeof *graph->first_link);
    graph->links = arena_alloc(arena, most_links, sizeof *graph->links);
    graph->exit_ports = arena_alloc(arena, most_links, sizeof *graph->exit_ports);
    graph->port_links = arena_alloc(arena, graph->switch_count, sizeof *graph->port_links);
    graph->loads = arena_alloc(arena, most_links, sizeof *graph->loads);
    graph->first_host = arena_alloc(arena, graph->switch_count + 1, sizeof *graph->first_host);
    graph->host_lids = arena_alloc(arena, graph->topology->host_count, sizeof *graph->host_lids);
    graph->queue = arena_alloc(arena, graph->switch_count, sizeof *graph->queue);
    return !arena->failed;
}

static void add_switch(struct graph *graph, uint32_t at, uint32_t *link_of_cable)
{
    const struct topology *topology = graph->topology;
    const struct node *node = graph_node(graph, at);
    uint8_t *table = graph->routing ? routing_table(graph->routing, at) : NULL;
    uint32_t next_host = graph->first_host[at];
    if (table)
        table[node->lid] = 0;
    for (uint32_t port = 1; port <= node->port_count; port++) {
        const struct node_port *plug = &node->ports[port];
        if (plug->peer.node == NO_NODE || plug->peer.node == topology->host_count + at)
            continue;
        if (topology_is_host(topology, plug->peer.node)) {
            uint16_t lid = topology->nodes[plug->peer.node].lid;
            graph->host_lids[next_host++] = lid;
            if (table)
                memset(&table[lid], (int)port, 1U << topology->lmc);
            continue;
        }
        uint32_t link = graph->link_count++;
        graph->links[link].peer = plug->peer.node - topology->host_count;
        graph->exit_ports[link] = (uint8_t)port;
        graph->port_links[at][port] = (uint8_t)(link - graph->first_link[at] + 1);
        if (graph->links[link].peer < at) {
            graph->links[link].reverse = link_of_cable[plug->cable];
            graph->links[link_of_cable[plug->cable]].reverse = link;
        }
        link_of_cable[plug->cable] = link;
    }
    graph->first_host[at + 1] = next_host;
    graph->first_link[at + 1] = graph->link_count;
}

bool graph_init(struct graph *graph, const struct topology *topology, struct routing *routing)
{
    *graph = (struct graph){
        .topology = topology, .routing = routing, .switch_count = topology->switch_count};
    uint32_t *link_of_cable = arena_alloc(&graph->arena, topology->cable_count, sizeof(uint32_t));
    if (!allocate(graph))
        return false;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        add_switch(graph, at, link_of_cable);
    return true;
}

void graph_clear_hops(const struct graph *graph, uint32_t *hops)
{
    for (uint32_t at = 0, count = graph->switch_count; at < count; at++)
        hops[at] = UNREACHED;
}

uint32_t graph_search(struct graph *graph, uint32_t source_count, uint32_t *hops)
{
    uint32_t reached = source_count;
    for (uint32_t next = 0; next < reached && reached < graph->switch_count; next++) {
        uint32_t at = graph->queue[next];
        for (uint32_t link = graph->first_link[at], end = graph->first_link[at + 1]; link < end;
             link++) {
            uint32_t peer = graph->links[link].peer;
            if (hops[peer] == UNREACHED) {
                hops[peer] = hops[at] + 1;
                graph->queue[reached++] = peer;
            }
        }
    }
    return reached;
}

uint32_t graph_measure_hops(struct graph *graph, uint32_t target, uint32_t *hops)
{
    graph_clear_hops(graph, hops);
    hops[target] = 0;
    graph->queue[0] = target;
    return graph_search(graph, 1, hops);
}

void graph_closer_links(const struct graph *graph, uint32_t at, const uint32_t *hops,
                        struct link_choices *choices)
{
    uint32_t closer = hops[at] - 1;
    uint32_t count = 0;
    for (uint32_t link = graph->first_link[at], end = graph->first_link[at + 1]; link < end; link++)
        if (hops[graph->links[link].peer] == closer)
            choices->links[count++] = link;
    choices->count = count;
}

static uint32_t least_load(const struct graph *graph, const struct link_choices *choices)
{
    uint32_t least = UINT32_MAX;
    for (uint32_t i = 0; i < choices->count; i++)
        if (graph->loads[choices->links[i]] < least)
            least = graph->loads[choices->links[i]];
    return least;
}

void graph_spread_routes(struct graph *graph, uint32_t at, uint32_t target,
                         const struct link_choices *choices)
{
    assert(choices->count > 0);
    uint8_t *table = routing_table(graph->routing, at);
    table[graph_node(graph, target)->lid] = graph->exit_ports[choices->links[0]];
    /* One sweep serves every link at the least load, which saves a search for each host. */
    uint32_t next = choices->count;
    uint32_t least = 0;
    for (uint32_t host = graph->first_host[target]; host < graph->first_host[target + 1]; host++) {
        uint8_t *entry = &table[graph->host_lids[host]];
        while (*entry == NO_ROUTE) {
            if (next == choices->count) {
                least = least_load(graph, choices);
                next = 0;
            }
            uint32_t link = choices->links[next++];
            if (graph->loads[link] == least) {
                graph->loads[link]++;
                *entry = graph->exit_ports[link];
            }
        }
    }
}

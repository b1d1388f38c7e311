#include "fabric/routing/ecmp.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/routing/graph.h"
#include "model/random.h"

/* Neighbouring targets mostly share a switch's group, so `latest` is kept where it serves. */
static const uint8_t *find_group(struct ecmp *ecmp, const struct graph *graph, uint32_t at,
                                 const uint32_t *hops, const uint8_t *latest)
{
    struct link_choices choices;
    graph_closer_links(graph, at, hops, &choices);
    uint8_t group[1 + MAX_SWITCH_PORTS] = {(uint8_t)choices.count};
    for (uint32_t i = 0; i < choices.count; i++)
        group[1 + i] = graph->exit_ports[choices.links[i]];
    if (latest && latest[0] == group[0] && memcmp(latest, group, 1 + choices.count) == 0)
        return latest;
    uint8_t *kept = arena_alloc(&ecmp->arena, 1 + choices.count, 1);
    return kept ? memcpy(kept, group, 1 + choices.count) : NULL;
}

static bool route_to(struct ecmp *ecmp, struct graph *graph, uint32_t target, uint32_t *hops,
                     const uint8_t **latest)
{
    uint32_t first_host = graph->first_host[target];
    uint32_t end_host = graph->first_host[target + 1];
    const uint8_t **groups = first_host < end_host
                                 ? arena_alloc(&ecmp->arena, graph->switch_count, sizeof *groups)
                                 : NULL;
    uint32_t reached = graph_measure_hops(graph, target, hops);
    for (uint32_t i = 1; i < reached; i++) {
        uint32_t at = graph->queue[i];
        const uint8_t *group = latest[at] = find_group(ecmp, graph, at, hops, latest[at]);
        if (!group)
            return false;
        uint8_t *table = routing_table(graph->routing, at);
        table[graph_node(graph, target)->lid] = group[1];
        for (uint32_t host = first_host; host < end_host; host++)
            table[graph->host_lids[host]] = group[1 + host % group[0]];
        if (groups)
            groups[at] = group;
    }
    for (uint32_t host = first_host; host < end_host; host++)
        ecmp->groups[graph->host_lids[host]] = groups;
    return !ecmp->arena.failed;
}

static bool fill(struct routing *routing, const struct topology *topology)
{
    struct ecmp *ecmp = routing->ecmp;
    struct graph graph;
    bool ok = graph_init(&graph, topology, routing);
    uint32_t *hops = arena_alloc(&graph.arena, graph.switch_count, sizeof *hops);
    const uint8_t **latest = arena_alloc(&graph.arena, graph.switch_count, sizeof *latest);
    ecmp->groups = arena_alloc(&ecmp->arena, ecmp->lid_limit, sizeof *ecmp->groups);
    ok = ok && hops && latest && ecmp->groups;
    for (uint32_t target = 0; ok && target < graph.switch_count; target++)
        ok = route_to(ecmp, &graph, target, hops, latest);
    arena_free(&graph.arena);
    return ok;
}

bool routing_compute_ecmp(struct routing *routing, const struct topology *topology, uint64_t seed,
                          struct findings *findings)
{
    size_t bytes = (size_t)topology->switch_count * topology->lid_limit;
    *routing = (struct routing){.engine = ROUTING_ECMP,
                                .lid_limit = topology->lid_limit,
                                .tables = malloc(bytes + !bytes),
                                .ecmp = calloc(1, sizeof *routing->ecmp)};
    if (routing->tables && routing->ecmp) {
        memset(routing->tables, NO_ROUTE, bytes);
        routing->ecmp->seed = random_key_with_text(seed, "ecmp");
        routing->ecmp->lid_limit = topology->lid_limit;
        if (fill(routing, topology)) {
            routing_report_disconnection(routing, topology, findings);
            return true;
        }
    }
    routing_free(routing);
    return false;
}

/* With one hash everywhere, the flows that one switch sent the same way would never part again. */
uint32_t ecmp_choose(const struct ecmp *ecmp, uint32_t switch_index, struct flow_key flow,
                     uint32_t count)
{
    uint64_t fields =
        (uint64_t)flow.source << 32 | (uint64_t)flow.destination << 16 | flow.source_port;
    uint64_t hash = random_key_with_number(ecmp->seed + switch_index, fields);
    return (uint32_t)((hash >> 32) * count >> 32);
}

uint8_t routing_exit(const struct routing *routing, uint32_t switch_index, struct flow_key flow)
{
    const uint8_t *group =
        routing->ecmp ? ecmp_group(routing->ecmp, switch_index, flow.destination) : NULL;
    if (group)
        return group[1 + ecmp_choose(routing->ecmp, switch_index, flow, group[0])];
    return flow.destination < routing->lid_limit
               ? routing_table(routing, switch_index)[flow.destination]
               : NO_ROUTE;
}

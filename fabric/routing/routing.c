#include "fabric/routing/routing.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/routing/engines.h"

const char *const routing_engine_names[ROUTING_ENGINE_COUNT] = {
    [ROUTING_AUTO] = "auto",
    [ROUTING_MINHOP] = "minhop",
    [ROUTING_FTREE] = "ftree",
};

static bool (*const engines[ROUTING_ENGINE_COUNT])(struct graph *graph, struct error *error) = {
    [ROUTING_MINHOP] = route_minhop,
    [ROUTING_FTREE] = route_ftree,
};

static const struct finding_kind routing_fallback = {
    "routing_fallback", SEVERITY_NOTE,
    "If this should be a fat tree, check its cabling. Otherwise set fabric.routing to minhop, "
    "whose routes can form credit loops where switches are cabled in a cycle."};
static const struct finding_kind disconnected_fabric = {
    "disconnected_fabric", SEVERITY_WARNING,
    "Add a cable between the parts, or keep traffic within each."};

static bool run_engine(struct routing *routing, const struct topology *topology,
                       enum routing_engine engine, struct error *error)
{
    routing->engine = engine;
    memset(routing->tables, NO_ROUTE, (size_t)topology->switch_count * routing->lid_limit);
    struct graph graph;
    bool ok = graph_init(&graph, topology, routing) ? engines[engine](&graph, error)
                                                    : error_out_of_memory(error);
    arena_free(&graph.arena);
    return ok;
}

static bool choose_and_run(struct routing *routing, const struct topology *topology,
                           enum routing_engine engine, struct findings *findings,
                           struct error *error)
{
    struct error refusal = {0};
    if (run_engine(routing, topology, engine == ROUTING_AUTO ? ROUTING_FTREE : engine, &refusal))
        return true;
    if (refusal.kind != ERROR_INPUT) {
        *error = refusal;
        return false;
    }
    if (engine != ROUTING_AUTO)
        return error_input(error, "%s cannot route this fabric: %s; use minhop or auto",
                           routing_engine_names[engine], refusal.message);
    findings_add(findings, &routing_fallback,
                 "Routing is by minhop, because ftree cannot route this fabric: %s.",
                 refusal.message);
    return run_engine(routing, topology, ROUTING_MINHOP, error);
}

/* Every engine routes all that is connected, so one switch's table tells what is not. */
static void report_disconnection(const struct routing *routing, const struct topology *topology,
                                 struct findings *findings)
{
    uint32_t neighbour = topology->nodes[0].ports[1].peer.node;
    const uint8_t *table = topology_is_host(topology, neighbour)
                               ? NULL
                               : routing_table(routing, neighbour - topology->host_count);
    uint32_t cut_off = 0;
    uint32_t example = 0;
    for (uint32_t node = topology_node_count(topology) - 1; node > 0; node--) {
        if (table ? table[topology->nodes[node].lid] == NO_ROUTE : node != neighbour) {
            cut_off++;
            example = node;
        }
    }
    if (cut_off)
        findings_add(findings, &disconnected_fabric,
                     "The fabric is not connected: \"%s\" cannot reach %u of its %u hosts and "
                     "switches, such as \"%s\".",
                     topology->nodes[0].name, cut_off, topology_node_count(topology),
                     topology->nodes[example].name);
}

bool routing_compute(struct routing *routing, const struct topology *topology,
                     enum routing_engine engine, struct findings *findings, struct error *error)
{
    size_t bytes = (size_t)topology->switch_count * topology->lid_limit;
    *routing = (struct routing){.lid_limit = topology->lid_limit, .tables = malloc(bytes + !bytes)};
    if (!routing->tables)
        return error_out_of_memory(error);
    if (!choose_and_run(routing, topology, engine, findings, error)) {
        routing_free(routing);
        return false;
    }
    report_disconnection(routing, topology, findings);
    return true;
}

bool routing_recompute(struct routing *routing, const struct topology *topology,
                       enum routing_engine engine, const uint8_t *const *old_tables,
                       uint32_t old_lid_limit, struct findings *findings, struct error *error)
{
    (void)old_tables;
    (void)old_lid_limit;
    return routing_compute(routing, topology, engine, findings, error);
}

uint8_t routing_sl(const struct routing *routing, const struct topology *topology,
                   uint32_t from_host, uint16_t dlid)
{
    uint32_t peer = topology->nodes[from_host].ports[1].peer.node;
    return topology_is_host(topology, peer)
               ? 0
               : routing_switch_sl(routing, peer - topology->host_count, dlid);
}

uint32_t routing_sls_in_use(const struct routing *routing)
{
    return (2U << routing->highest_sl) - 1;
}

void routing_free(struct routing *routing)
{
    free(routing->tables);
    free(routing->sls);
    *routing = (struct routing){0};
}

uint32_t routing_path_length(const struct routing *routing, const struct topology *topology,
                             uint32_t from_host, uint32_t to_host)
{
    uint16_t lid = topology->nodes[to_host].lid;
    uint32_t at = topology->nodes[from_host].ports[1].peer.node;
    /* A path with more switches than the fabric has is a loop. */
    for (uint32_t cables = 1; cables <= topology->switch_count + 1; cables++) {
        if (at == to_host)
            return cables;
        if (at == NO_NODE || topology_is_host(topology, at))
            break;
        uint8_t port = routing_table(routing, at - topology->host_count)[lid];
        if (port == 0 || port > topology->nodes[at].port_count)
            break;
        at = topology->nodes[at].ports[port].peer.node;
    }
    return 0;
}

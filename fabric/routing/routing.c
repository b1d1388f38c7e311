#include "fabric/routing/routing.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/routing/ecmp.h"
#include "fabric/routing/engines.h"
#include "fabric/routing/survey.h"
#include "model/huge_pages.h"

const char *const routing_engine_names[ROUTING_ECMP + 1] = {
    [ROUTING_AUTO] = "auto",   [ROUTING_MINHOP] = "minhop", [ROUTING_UPDN] = "updn",
    [ROUTING_FTREE] = "ftree", [ROUTING_DOR] = "dor",       [ROUTING_DFSSSP] = "dfsssp",
    [ROUTING_ECMP] = "ecmp",
};

static const struct engine {
    bool (*route)(struct router *router, struct error *error);
    enum loop_policy {
        LOOP_REFUSED, /* and impossible without detours */
        LOOP_REPORTED,
        LOOP_LAYERED,
    } loop;
} engines[ROUTING_ENGINE_COUNT] = {
    [ROUTING_MINHOP] = {route_minhop, LOOP_REPORTED},
    [ROUTING_UPDN] = {route_updn, LOOP_REFUSED},
    [ROUTING_FTREE] = {route_ftree, LOOP_REFUSED},
    [ROUTING_DOR] = {route_dor, LOOP_REPORTED},
    [ROUTING_DFSSSP] = {route_least_used, LOOP_LAYERED},
};

static const struct finding_kind routing_fallback = {
    "routing_fallback", SEVERITY_NOTE,
    "If this should be a fat tree, check its cabling. Otherwise set fabric.routing to updn, or to "
    "dfsssp for shortest paths at the cost of more lanes."};
static const struct finding_kind credit_loop_possible = {
    "credit_loop_possible", SEVERITY_WARNING,
    "Set fabric.routing to auto, updn or dfsssp, whose routes cannot form one."};
static const struct finding_kind disconnected_fabric = {
    "disconnected_fabric", SEVERITY_WARNING,
    "Add a cable between the parts, or keep traffic within each."};

struct request {
    const struct topology *topology;
    struct old_tables old;
    struct findings *findings;
};

static bool deal_with_loop(struct router *router, const struct survey *survey,
                           struct findings *findings, struct error *error)
{
    enum routing_engine engine = router->graph.routing->engine;
    const char *name = router->graph.topology->nodes[survey->loop[0].node].name;
    if (engines[engine].loop == LOOP_LAYERED)
        return layer_routes(router, error);
    if (engines[engine].loop == LOOP_REFUSED)
        return error_input(error,
                           "some hosts have no path up and then down between them, and their "
                           "detours would form a credit loop through \"%s\"",
                           name);
    findings_add(findings, &credit_loop_possible,
                 "The routes of %s can deadlock under load: %u links, starting with port %u of "
                 "\"%s\", can each wait for the credits of the next.",
                 routing_engine_names[engine], survey->loop_length, survey->loop[0].port, name);
    return true;
}

static bool check_for_loop(struct router *router, struct findings *findings, struct error *error)
{
    const struct graph *graph = &router->graph;
    if (engines[graph->routing->engine].loop == LOOP_REFUSED && !router->has_detours)
        return true;
    struct survey survey;
    bool ok = survey_routes(&survey, graph->routing, graph->topology, NULL, error) &&
              (survey.loop_length == 0 || deal_with_loop(router, &survey, findings, error));
    survey_free(&survey);
    return ok;
}

static bool fill_tables(struct router *router, struct error *error)
{
    if (!engines[router->graph.routing->engine].route(router, error) ||
        (!router->is_balanced && !relieve_links(router, false, error)))
        return false;
    route_further_lids(router);
    return !router->old.tables || (restore_old_routes(router, error) &&
                                   (router->is_balanced || relieve_links(router, true, error)));
}

static bool run_engine(struct routing *routing, const struct request *request,
                       enum routing_engine engine, struct error *error)
{
    routing->engine = engine;
    memset(routing->tables, NO_ROUTE, (size_t)request->topology->switch_count * routing->lid_limit);
    struct router router = {.old = request->old};
    bool ok = graph_init(&router.graph, request->topology, routing) &&
                      ways_init(&router.ways, &router.graph) &&
                      route_tree_init(&router.tree, &router.graph)
                  ? fill_tables(&router, error) && check_for_loop(&router, request->findings, error)
                  : error_out_of_memory(error);
    arena_free(&router.graph.arena);
    return ok;
}

static bool choose_and_run(struct routing *routing, const struct request *request,
                           enum routing_engine engine, struct error *error)
{
    struct error refusal = {0};
    if (run_engine(routing, request, engine == ROUTING_AUTO ? ROUTING_FTREE : engine, &refusal))
        return true;
    if (refusal.kind != ERROR_INPUT) {
        *error = refusal;
        return false;
    }
    if (engine != ROUTING_AUTO)
        return error_input(error, "%s cannot route this fabric: %s; use updn or auto",
                           routing_engine_names[engine], refusal.message);
    findings_add(request->findings, &routing_fallback,
                 "Routing is by updn, which has no credit loops on any cabling, because ftree "
                 "cannot route this fabric: %s.",
                 refusal.message);
    return run_engine(routing, request, ROUTING_UPDN, error);
}

/* Every engine routes all that is connected, so one switch's table tells what is not. */
void routing_report_disconnection(const struct routing *routing, const struct topology *topology,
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

bool routing_recompute(struct routing *routing, const struct topology *topology,
                       enum routing_engine engine, const uint8_t *const *old_tables,
                       uint32_t old_lid_limit, struct findings *findings, struct error *error)
{
    size_t bytes = (size_t)topology->switch_count * topology->lid_limit;
    *routing = (struct routing){.lid_limit = topology->lid_limit, .tables = malloc(bytes + !bytes)};
    if (!routing->tables)
        return error_out_of_memory(error);
    huge_pages_advise(routing->tables, bytes);
    struct request request = {topology, {old_tables, old_lid_limit}, findings};
    if (!choose_and_run(routing, &request, engine, error)) {
        routing_free(routing);
        return false;
    }
    routing_report_disconnection(routing, topology, findings);
    return true;
}

bool routing_compute(struct routing *routing, const struct topology *topology,
                     enum routing_engine engine, struct findings *findings, struct error *error)
{
    return routing_recompute(routing, topology, engine, NULL, 0, findings, error);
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
    if (routing->ecmp)
        arena_free(&routing->ecmp->arena);
    free(routing->ecmp);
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

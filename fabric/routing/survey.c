#include "fabric/routing/survey.h"

#include <math.h>

#include "fabric/routing/dependencies.h"
#include "fabric/routing/route_tree.h"

enum {
    LANE_COUNT = 16
};

struct surveyor {
    struct survey *survey;
    const struct routing *routing;
    const uint8_t *sl2vl;
    struct graph graph;
    struct route_tree tree;
    uint64_t *link_routes;
    uint64_t cables_crossed;
    uint16_t *lanes;                 /* for each switch, a bit for each VL that the tree uses */
    struct turns *turns[LANE_COUNT]; /* NULL for a VL that no route uses */
};

static uint32_t lane_of(const struct surveyor *surveyor, uint32_t sl)
{
    return surveyor->sl2vl ? surveyor->sl2vl[sl] % LANE_COUNT : sl;
}

static uint32_t find_cut_off_host(const struct surveyor *surveyor, uint32_t to)
{
    const struct topology *topology = surveyor->graph.topology;
    for (uint32_t from = 0;; from++) {
        uint32_t peer = topology->nodes[from].ports[1].peer.node;
        bool arrives = topology_is_host(topology, peer)
                           ? peer == to
                           : surveyor->tree.hops[peer - topology->host_count] != UNREACHED;
        if (from != to && !arrives)
            return from;
    }
}

static void count_paths(struct surveyor *surveyor, uint32_t pairs, uint32_t cables)
{
    struct survey *survey = surveyor->survey;
    survey->reachable_pairs += pairs;
    surveyor->cables_crossed += (uint64_t)pairs * cables;
    if (pairs > 0 && cables > survey->longest_path)
        survey->longest_path = cables;
}

static void count_pairs(struct surveyor *surveyor, uint32_t to)
{
    const struct topology *topology = surveyor->graph.topology;
    const struct route_tree *tree = &surveyor->tree;
    struct survey *survey = surveyor->survey;
    uint64_t before = survey->reachable_pairs;
    count_paths(surveyor, topology_is_host(topology, topology->nodes[to].ports[1].peer.node), 1);
    for (uint32_t i = 0; i < tree->count; i++) {
        uint32_t at = tree->order[i];
        count_paths(surveyor, graph_host_count(&surveyor->graph, at) - (i == 0),
                    tree->hops[at] + 2);
    }
    route_tree_load(tree, surveyor->link_routes);
    uint64_t cut_off = topology->host_count - 1 - (survey->reachable_pairs - before);
    if (cut_off > 0 && survey->unreachable_pairs == 0) {
        survey->unreachable_from = find_cut_off_host(surveyor, to);
        survey->unreachable_to = to;
    }
    survey->unreachable_pairs += cut_off;
}

static void note_turns(struct surveyor *surveyor, uint32_t lid)
{
    const struct graph *graph = &surveyor->graph;
    const struct route_tree *tree = &surveyor->tree;
    for (uint32_t i = tree->count; i-- > 1;) {
        uint32_t at = tree->order[i];
        uint32_t lanes = surveyor->lanes[at];
        surveyor->lanes[at] = 0;
        if (tree->senders[at] == 0 || tree->hops[at] < 2)
            continue;
        if (graph_host_count(graph, at) > 0)
            lanes |= 1U << lane_of(surveyor, routing_switch_sl(surveyor->routing, at, lid));
        uint32_t link = tree->link[at];
        uint32_t peer = graph->links[link].peer;
        uint32_t turn = turn_index(graph, link, tree->link[peer]);
        surveyor->lanes[peer] |= (uint16_t)lanes;
        for (; lanes; lanes &= lanes - 1) {
            struct turns *turns = &surveyor->turns[__builtin_ctz(lanes)][link];
            if (!turns_have(turns, turn))
                turns_flip(turns, turn);
        }
    }
}

/* Working space for ECMP, where a pair of hosts is shared evenly wherever its paths part. */
struct spread {
    uint32_t *hops;
    double *senders;      /* for each switch */
    struct turns *onward; /* for each switch, its links towards the target */
    double *link_pairs;
};

static void spread_towards(struct surveyor *surveyor, struct spread *spread, uint32_t target)
{
    struct graph *graph = &surveyor->graph;
    uint32_t reached = graph_measure_hops(graph, target, spread->hops);
    struct link_choices choices = {0};
    for (uint32_t i = 0; i < reached; i++) {
        uint32_t at = graph->queue[i];
        spread->senders[at] = graph_host_count(graph, at);
        spread->onward[at] = (struct turns){0};
        if (at != target)
            graph_closer_links(graph, at, spread->hops, &choices);
        for (uint32_t k = 0; k < choices.count; k++)
            turns_flip(&spread->onward[at], choices.links[k] - graph->first_link[at]);
    }
    struct turns *turns = surveyor->turns[lane_of(surveyor, 0)];
    for (uint32_t i = reached; i-- > 1;) {
        uint32_t at = graph->queue[i];
        graph_closer_links(graph, at, spread->hops, &choices);
        double share = spread->senders[at] / choices.count;
        for (uint32_t k = 0; share > 0 && k < choices.count; k++) {
            uint32_t link = choices.links[k];
            uint32_t peer = graph->links[link].peer;
            spread->senders[peer] += share;
            spread->link_pairs[link] += share * graph_host_count(graph, target);
            for (size_t word = 0; word < COUNT_OF(turns->bits); word++)
                turns[link].bits[word] |= spread->onward[peer].bits[word];
        }
    }
}

/* Some source port takes any of the shortest paths, so the turns of all of them count. */
static void survey_ecmp(struct surveyor *surveyor)
{
    struct graph *graph = &surveyor->graph;
    struct spread spread = {
        arena_alloc(&graph->arena, graph->switch_count, sizeof *spread.hops),
        arena_alloc(&graph->arena, graph->switch_count, sizeof *spread.senders),
        arena_alloc(&graph->arena, graph->switch_count, sizeof *spread.onward),
        arena_alloc(&graph->arena, graph->link_count, sizeof *spread.link_pairs),
    };
    if (graph->arena.failed)
        return;
    for (uint32_t target = 0; target < graph->switch_count; target++)
        if (graph_host_count(graph, target))
            spread_towards(surveyor, &spread, target);
    for (uint32_t link = 0; link < graph->link_count; link++)
        surveyor->link_routes[link] = (uint64_t)llround(spread.link_pairs[link]);
}

static struct cable_end exit_of(const struct graph *graph, uint32_t link)
{
    uint32_t at = graph->links[graph->links[link].reverse].peer;
    return (struct cable_end){graph->topology->host_count + at, graph->exit_ports[link]};
}

static void sum_up(struct surveyor *surveyor)
{
    const struct topology *topology = surveyor->graph.topology;
    struct survey *survey = surveyor->survey;
    for (uint32_t link = 0; link < surveyor->graph.link_count; link++) {
        struct cable_end exit = exit_of(&surveyor->graph, link);
        uint32_t cable = topology->nodes[exit.node].ports[exit.port].cable;
        uint64_t routes = surveyor->link_routes[link];
        survey->routes[cable][topology->cables[cable].ends[1].node == exit.node] = routes;
        survey->max_routes_per_link = max_u64(survey->max_routes_per_link, routes);
    }
    survey->mean_path =
        (double)surveyor->cables_crossed / (double)max_u64(survey->reachable_pairs, 1);
}

static void find_loop(struct surveyor *surveyor)
{
    struct graph *graph = &surveyor->graph;
    struct survey *survey = surveyor->survey;
    uint32_t *cycle = arena_alloc(&graph->arena, graph->link_count, sizeof *cycle);
    for (uint32_t vl = 0; cycle && vl < LANE_COUNT; vl++) {
        uint32_t length =
            surveyor->turns[vl] ? dependencies_find_cycle(graph, surveyor->turns[vl], cycle) : 0;
        if (length == 0)
            continue;
        survey->loop = arena_alloc(&survey->arena, length, sizeof *survey->loop);
        survey->loop_length = length;
        survey->loop_vl = (uint8_t)vl;
        for (uint32_t i = 0; survey->loop && i < length; i++)
            survey->loop[i] = exit_of(graph, cycle[i]);
        return;
    }
}

static bool allocate(struct surveyor *surveyor)
{
    struct graph *graph = &surveyor->graph;
    struct survey *survey = surveyor->survey;
    survey->routes =
        arena_alloc(&survey->arena, graph->topology->cable_count, sizeof *survey->routes);
    surveyor->link_routes = arena_alloc(&graph->arena, graph->link_count, sizeof(uint64_t));
    surveyor->lanes = arena_alloc(&graph->arena, graph->switch_count, sizeof(uint16_t));
    for (uint32_t sls = routing_sls_in_use(surveyor->routing); sls; sls &= sls - 1) {
        struct turns **turns = &surveyor->turns[lane_of(surveyor, (uint32_t)__builtin_ctz(sls))];
        if (!*turns)
            *turns = arena_alloc(&graph->arena, graph->link_count, sizeof **turns);
    }
    return route_tree_init(&surveyor->tree, graph) && survey->routes;
}

bool survey_routes(struct survey *survey, const struct routing *routing,
                   const struct topology *topology, const uint8_t *sl2vl, struct error *error)
{
    *survey = (struct survey){0};
    struct surveyor surveyor = {.survey = survey, .routing = routing, .sl2vl = sl2vl};
    if (graph_init(&surveyor.graph, topology, NULL) && allocate(&surveyor)) {
        for (uint32_t host = 0; host < topology->host_count; host++) {
            for (uint32_t bits = 0; bits < 1U << topology->lmc; bits++) {
                uint32_t lid = topology->nodes[host].lid + bits;
                route_tree_trace(&surveyor.tree, &surveyor.graph, routing, host, lid);
                if (bits == 0)
                    count_pairs(&surveyor, host);
                note_turns(&surveyor, lid);
            }
        }
        if (routing->ecmp)
            survey_ecmp(&surveyor);
        sum_up(&surveyor);
        find_loop(&surveyor);
    }
    bool ok = !surveyor.graph.arena.failed && !survey->arena.failed;
    arena_free(&surveyor.graph.arena);
    if (!ok)
        survey_free(survey);
    return ok || error_out_of_memory(error);
}

void survey_free(struct survey *survey)
{
    arena_free(&survey->arena);
    *survey = (struct survey){0};
}

/*
 * Up/down routing. The switches are ranked in the order in which a search from a root finds them,
 * and no route climbs after it has descended, so no cycle of links can wait on itself. Every
 * switch but the root has a neighbour above it, which makes this work on any cabling.
 *
 * The root decides which paths are lost, so several are tried. In a fat tree the best is a leaf
 * with all its cables: that loses no shortest path, where one spine would idle all the others.
 */
#include <stdlib.h>
#include <string.h>

#include "fabric/routing/engines.h"

enum {
    LINK_VISITS_TO_SPEND = 30000000
};

struct root_score {
    uint64_t old_routes_kept;
    double crowding; /* the sum of the squares of the links' loads: it grows with length too */
};

struct root_trial {
    struct router *router;
    double *link_loads, *switch_loads;
};

/* Islands that the root is not on are ranked from the first of their switches in `preferred`. */
static void rank_from(struct router *router, uint32_t root, const uint64_t *preferred)
{
    struct graph *graph = &router->graph;
    uint32_t *hops = router->ways.hops;
    graph_clear_hops(graph, hops);
    for (uint32_t ranked = 0, next = 0; ranked < graph->switch_count;) {
        while (hops[root] != UNREACHED)
            root = (uint32_t)preferred[next++];
        hops[root] = 0;
        graph->queue[0] = root;
        for (uint32_t i = 0, reached = graph_search(graph, 1, hops); i < reached; i++)
            router->ways.rank[graph->queue[i]] = ranked++;
    }
}

/* Estimates the load as if every switch split its traffic evenly among its ways. */
static void try_target(struct root_trial *trial, uint32_t target, struct root_score *score)
{
    struct router *router = trial->router;
    struct graph *graph = &router->graph;
    ways_aim(&router->ways, graph, target);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        trial->switch_loads[at] =
            (double)graph_host_count(graph, at) * graph_host_count(graph, target);
    uint32_t lid = graph->host_lids[graph->first_host[target]];
    for (uint32_t i = router->ways.count; i-- > 1;) {
        uint32_t at = router->ways.order[i];
        struct link_choices choices;
        ways_from(&router->ways, graph, at, &choices);
        score->old_routes_kept +=
            link_choices_find(&choices, router_old_link(router, at, lid)) < choices.count;
        double share = trial->switch_loads[at] / choices.count;
        for (uint32_t choice = 0; choice < choices.count; choice++) {
            trial->link_loads[choices.links[choice]] += share;
            trial->switch_loads[graph->links[choices.links[choice]].peer] += share;
        }
    }
}

static struct root_score try_ranks(struct root_trial *trial)
{
    const struct graph *graph = &trial->router->graph;
    struct root_score score = {0};
    memset(trial->link_loads, 0, graph->link_count * sizeof *trial->link_loads);
    for (uint32_t target = 0; target < graph->switch_count; target++)
        if (graph_host_count(graph, target) > 0)
            try_target(trial, target, &score);
    for (uint32_t link = 0; link < graph->link_count; link++)
        score.crowding += trial->link_loads[link] * trial->link_loads[link];
    return score;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/*
 * The switches, each in the low half of its key: those with hosts first, and of those the ones with
 * the most cables within two hops. Returns how many have hosts.
 */
static uint32_t sort_candidates(const struct graph *graph, uint64_t *keys)
{
    uint32_t with_hosts = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        bool has_hosts = graph_host_count(graph, at) > 0;
        uint32_t merit = (uint32_t)has_hosts << 31;
        for (uint32_t link = graph->first_link[at]; link < graph->first_link[at + 1]; link++) {
            uint32_t peer = graph->links[link].peer;
            merit += graph->first_link[peer + 1] - graph->first_link[peer];
        }
        keys[at] = (uint64_t)~merit << 32 | at;
        with_hosts += has_hosts;
    }
    qsort(keys, graph->switch_count, sizeof *keys, compare_keys);
    return with_hosts;
}

bool route_updn(struct router *router, struct error *error)
{
    struct graph *graph = &router->graph;
    struct root_trial trial = {.router = router};
    trial.link_loads = arena_alloc(&graph->arena, graph->link_count, sizeof(double));
    trial.switch_loads = arena_alloc(&graph->arena, graph->switch_count, sizeof(double));
    uint64_t *candidates = arena_alloc(&graph->arena, graph->switch_count, sizeof *candidates);
    if (graph->arena.failed)
        return error_out_of_memory(error);
    router->ways.rule = WAYS_UP_DOWN;
    uint64_t visits = (uint64_t)sort_candidates(graph, candidates) * graph->link_count + 1;
    uint64_t trials = min_u64(divide_up(LINK_VISITS_TO_SPEND, visits), graph->switch_count);
    uint32_t root = 0;
    struct root_score best = {0};
    for (uint32_t i = 0; i < trials; i++) {
        rank_from(router, (uint32_t)candidates[i], candidates);
        struct root_score score = try_ranks(&trial);
        if (i == 0 || score.old_routes_kept > best.old_routes_kept ||
            (score.old_routes_kept == best.old_routes_kept && score.crowding < best.crowding)) {
            best = score;
            root = (uint32_t)candidates[i];
        }
    }
    rank_from(router, root, candidates);
    return route_least_used(router, error);
}

/* Moves single table entries off the busiest links, wherever that leaves no link as busy. */
#include "fabric/routing/engines.h"

enum {
    MOST_ROUNDS = 24,
    ENTRY_VISITS_TO_SPEND = 10000000,
    BUSY_EIGHTHS = 7, /* of the busiest link's load */
};

struct relief {
    struct router *router;
    bool spares_old;
    uint64_t *pairs; /* for each link */
    uint64_t busy_pairs;
};

/* No routing does better than sharing each switch's own traffic evenly among its links. */
static uint64_t least_possible_load(const struct graph *graph)
{
    uint64_t least = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint64_t hosts = graph_host_count(graph, at);
        uint64_t links = graph->first_link[at + 1] - graph->first_link[at];
        if (links > 0)
            least = max_u64(least, hosts * (graph->topology->host_count - hosts) / links);
    }
    return least;
}

static bool crosses_busy_link(const struct relief *relief, uint32_t at)
{
    const struct router *router = relief->router;
    for (uint32_t link; (link = router->tree.link[at]) != NO_LINK;
         at = router->graph.links[link].peer)
        if (relief->pairs[link] >= relief->busy_pairs)
            return true;
    return false;
}

/* Two ways from one switch are equally long. This steps along both, until they meet again. */
static bool step_apart(const struct router *router, uint32_t *old_link, uint32_t *new_link)
{
    uint32_t old_peer = router->graph.links[*old_link].peer;
    uint32_t new_peer = router->graph.links[*new_link].peer;
    *old_link = router->tree.link[old_peer];
    *new_link = router->tree.link[new_peer];
    return old_peer != new_peer;
}

/* By how much the move lowers the highest load that it touches, if that is a busy link's. */
static uint64_t gain_of_move(const struct relief *relief, uint32_t at, uint32_t new_link)
{
    const struct route_tree *tree = &relief->router->tree;
    uint32_t old_link = tree->link[at];
    uint64_t before = 0;
    uint64_t after = 0;
    do {
        before = max_u64(before, relief->pairs[old_link]);
        after = max_u64(after, relief->pairs[new_link] + tree->senders[at]);
    } while (step_apart(relief->router, &old_link, &new_link));
    return before >= relief->busy_pairs && after < before ? before - after : 0;
}

static void move(struct relief *relief, uint32_t at, uint32_t lid, uint32_t new_link)
{
    const struct graph *graph = &relief->router->graph;
    struct route_tree *tree = &relief->router->tree;
    uint32_t old_link = tree->link[at];
    uint32_t senders = tree->senders[at];
    tree->link[at] = new_link;
    routing_table(graph->routing, at)[lid] = graph->exit_ports[new_link];
    do {
        relief->pairs[old_link] -= senders;
        relief->pairs[new_link] += senders;
        tree->senders[graph->links[old_link].peer] -= senders;
        tree->senders[graph->links[new_link].peer] += senders;
    } while (step_apart(relief->router, &old_link, &new_link));
}

static bool try_moving(struct relief *relief, uint32_t at, uint32_t lid)
{
    const struct router *router = relief->router;
    if (router->tree.senders[at] == 0 || !crosses_busy_link(relief, at) ||
        (relief->spares_old && router_old_link(router, at, lid) == router->tree.link[at]))
        return false;
    struct link_choices choices;
    ways_from(&router->ways, &router->graph, at, &choices);
    uint32_t best = NO_LINK;
    uint64_t best_gain = 0;
    for (uint32_t i = 0; i < choices.count; i++) {
        uint64_t gain = gain_of_move(relief, at, choices.links[i]);
        if (gain > best_gain) {
            best = choices.links[i];
            best_gain = gain;
        }
    }
    if (best != NO_LINK)
        move(relief, at, lid, best);
    return best != NO_LINK;
}

static bool move_routes(struct relief *relief)
{
    struct router *router = relief->router;
    struct graph *graph = &router->graph;
    bool has_moved = false;
    for (uint32_t target = 0; target < graph->switch_count; target++) {
        if (graph_host_count(graph, target) > 0)
            ways_aim(&router->ways, graph, target);
        for (uint32_t host = graph->first_host[target]; host < graph->first_host[target + 1];
             host++) {
            router_trace(router, graph->host_lids[host]);
            for (uint32_t i = 1; i < router->ways.count; i++)
                has_moved |= try_moving(relief, router->ways.order[i], graph->host_lids[host]);
        }
    }
    return has_moved;
}

bool relieve_links(struct router *router, bool spares_old, struct error *error)
{
    struct graph *graph = &router->graph;
    struct relief relief = {.router = router, .spares_old = spares_old};
    relief.pairs = arena_alloc(&graph->arena, graph->link_count, sizeof *relief.pairs);
    if (!relief.pairs)
        return error_out_of_memory(error);
    uint32_t hosts = graph->first_host[graph->switch_count];
    for (uint32_t host = 0; host < hosts; host++) {
        router_trace(router, graph->host_lids[host]);
        route_tree_load(&router->tree, relief.pairs);
    }
    uint64_t least = least_possible_load(graph);
    uint64_t visits = (uint64_t)hosts * graph->switch_count + 1;
    for (uint64_t rounds = min_u64(divide_up(ENTRY_VISITS_TO_SPEND, visits), MOST_ROUNDS);
         rounds > 0; rounds--) {
        uint64_t busiest = 0;
        for (uint32_t link = 0; link < graph->link_count; link++)
            busiest = max_u64(busiest, relief.pairs[link]);
        /* A first round that only trimmed the worst link would be wasted on a large fabric. */
        relief.busy_pairs = min_u64(busiest * BUSY_EIGHTHS / 8, (busiest + least) / 2);
        if (busiest <= least || !move_routes(&relief))
            break;
    }
    return true;
}

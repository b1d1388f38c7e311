/*
 * Fat-tree routing. Each host gets a trunk: one path from its leaf to the top, over the cables
 * that the fewest trunks use. Traffic to the host climbs until it meets the trunk, and follows it
 * down. On a full tree no two trunks share a cable, which keeps every shift free of contention.
 * A switch that missing cables keep from the trunk takes its least loaded way up instead.
 */
#include "fabric/routing/engines.h"
#include "fabric/routing/levels.h"

struct ftree {
    struct graph *graph;
    struct levels levels;
    uint32_t *hosts_below;   /* for each switch */
    uint32_t *switch_trunks; /* for each switch, the trunks through it */
    uint32_t *link_trunks;   /* for each upward link, the trunks on its cable */
    uint32_t *link_branches; /* for each upward link, the routes that take it to meet a trunk */
    uint32_t *joining_link;  /* for each switch, working space for branch_out() */
    uint32_t *tree_hops;     /* to the target, going up and then down; or UNREACHED */
    uint32_t *shortest_hops; /* to the target by any path */
    bool *is_above;          /* the target is this switch, or below it */
    uint32_t pivot;
    uint32_t upper_hosts; /* on switches that are not leaves */
    bool has_strays;      /* some hosts cannot reach some trunk */
    bool has_detours;     /* between hosts */
};

/* Measures the switches from which `target` is straight down. It queues them and counts them. */
static uint32_t measure_descents(struct ftree *tree, uint32_t target)
{
    struct graph *graph = tree->graph;
    const struct link_lists *up = &tree->levels.up;
    graph_clear_hops(graph, tree->tree_hops);
    tree->tree_hops[target] = 0;
    graph->queue[0] = target;
    uint32_t reached = 1;
    for (uint32_t next = 0; next < reached; next++) {
        uint32_t at = graph->queue[next];
        for (uint32_t i = up->first[at]; i < up->first[at + 1]; i++) {
            uint32_t parent = graph->links[up->links[i]].peer;
            if (tree->tree_hops[parent] == UNREACHED) {
                tree->tree_hops[parent] = tree->tree_hops[at] + 1;
                graph->queue[reached++] = parent;
            }
        }
    }
    return reached;
}

/* Also picks the pivot: the leaf with the most switches above it. */
static void count_hosts_below(struct ftree *tree)
{
    struct graph *graph = tree->graph;
    uint32_t most_above = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t hosts = graph_host_count(graph, at);
        uint32_t above = hosts ? measure_descents(tree, at) : 0;
        for (uint32_t i = 0; i < above; i++)
            tree->hosts_below[graph->queue[i]] += hosts;
        if (tree->levels.level[at] > 0) {
            tree->upper_hosts += hosts;
        } else if (above > most_above) {
            most_above = above;
            tree->pivot = at;
        }
    }
}

/* Whether all the switches of each level have equally many cables up. */
static bool is_even(const struct levels *levels)
{
    const uint32_t *first = levels->up.first;
    for (uint32_t i = 1; i < levels->count; i++) {
        uint32_t a = levels->bottom_up[i - 1];
        uint32_t b = levels->bottom_up[i];
        if (levels->level[a] == levels->level[b] &&
            first[a + 1] - first[a] != first[b + 1] - first[b])
            return false;
    }
    return true;
}

static void measure_tree_hops(struct ftree *tree, uint32_t target)
{
    const struct link_lists *up = &tree->levels.up;
    uint32_t *hops = tree->tree_hops;
    measure_descents(tree, target);
    for (uint32_t rank = tree->levels.count; rank-- > 0;) {
        uint32_t at = tree->levels.bottom_up[rank];
        tree->is_above[at] = hops[at] != UNREACHED;
        if (tree->is_above[at])
            continue;
        uint32_t nearest = UNREACHED;
        for (uint32_t i = up->first[at]; i < up->first[at + 1]; i++)
            nearest = (uint32_t)min_u64(nearest, hops[tree->graph->links[up->links[i]].peer]);
        hops[at] = nearest == UNREACHED ? UNREACHED : nearest + 1;
    }
}

/* The upward link that a new trunk takes from `at`, or NO_LINK at the top. */
static uint32_t choose_trunk_link(const struct ftree *tree, uint32_t at)
{
    const struct link_lists *up = &tree->levels.up;
    uint32_t best = NO_LINK;
    uint64_t best_use = UINT64_MAX;
    for (uint32_t i = up->first[at]; i < up->first[at + 1]; i++) {
        uint32_t link = up->links[i];
        uint32_t parent = tree->graph->links[link].peer;
        /* A leaf with no hosts looks like a parent of its spines, but it leads nowhere new. */
        if (tree->hosts_below[parent] == tree->hosts_below[at])
            continue;
        uint64_t use = (uint64_t)tree->link_trunks[link] << 32 | tree->switch_trunks[parent];
        if (use < best_use) {
            best = link;
            best_use = use;
        }
    }
    return best;
}

static void set_route(struct graph *graph, uint32_t at, uint16_t lid, uint32_t link)
{
    routing_table(graph->routing, at)[lid] = graph->exit_ports[link];
    graph->loads[link]++;
}

/* Branches count first: the other routes above a leaf are spares that carry no host's traffic. */
static uint64_t branch_use(const struct ftree *tree, uint32_t link)
{
    return (uint64_t)tree->link_branches[link] << 32 | tree->graph->loads[link];
}

/* Routes `lid` towards `top` from every switch below it for which that is a shortest way. */
static void branch_out(struct ftree *tree, uint32_t top, uint16_t lid)
{
    struct graph *graph = tree->graph;
    const struct link_lists *down = &tree->levels.down;
    uint32_t queued = 1;
    graph->queue[0] = top;
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t at = graph->queue[next];
        if (at != top) {
            set_route(graph, at, lid, tree->joining_link[at]);
            tree->link_branches[tree->joining_link[at]]++;
            tree->joining_link[at] = NO_LINK;
        }
        for (uint32_t i = down->first[at]; i < down->first[at + 1]; i++) {
            struct graph_link link = graph->links[down->links[i]];
            if (tree->tree_hops[link.peer] != tree->tree_hops[at] + 1 ||
                routing_table(graph->routing, link.peer)[lid] != NO_ROUTE)
                continue;
            uint32_t *joining = &tree->joining_link[link.peer];
            if (*joining == NO_LINK)
                graph->queue[queued++] = link.peer;
            if (*joining == NO_LINK || branch_use(tree, link.reverse) < branch_use(tree, *joining))
                *joining = link.reverse;
        }
    }
}

static void grow_trunk(struct ftree *tree, uint32_t at, uint16_t lid)
{
    struct graph *graph = tree->graph;
    for (;;) {
        branch_out(tree, at, lid);
        uint32_t link = choose_trunk_link(tree, at);
        if (link == NO_LINK)
            return;
        at = graph->links[link].peer;
        tree->link_trunks[link]++;
        tree->switch_trunks[at]++;
        set_route(graph, at, lid, graph->links[link].reverse);
    }
}

static void closer_tree_links(const struct ftree *tree, uint32_t at, struct link_choices *choices)
{
    const struct link_lists *lists = tree->is_above[at] ? &tree->levels.down : &tree->levels.up;
    uint32_t closer = tree->tree_hops[at] - 1;
    uint32_t count = 0;
    for (uint32_t i = lists->first[at], end = lists->first[at + 1]; i < end; i++)
        if (tree->tree_hops[tree->graph->links[lists->links[i]].peer] == closer)
            choices->links[count++] = lists->links[i];
    choices->count = count;
}

static bool refuse_pair(const struct graph *graph, uint32_t from, uint32_t to, struct error *error)
{
    return error_input(error,
                       "no path that goes up and then down joins the hosts on \"%s\" to those on "
                       "\"%s\", as it would in a fat tree",
                       graph_node(graph, from)->name, graph_node(graph, to)->name);
}

/*
 * Some switches, such as two spines, have no path up and then down between them. They take a
 * shortest path until they meet one. Packets for hosts all head for the same leaf, the pivot: a
 * credit loop needs turns from down to up in two places.
 */
static bool route_detours(struct ftree *tree, uint32_t target, struct error *error)
{
    struct graph *graph = tree->graph;
    bool has_hosts = graph_host_count(graph, target) > 0;
    uint32_t aim = has_hosts && tree->tree_hops[tree->pivot] != UNREACHED ? tree->pivot : target;
    uint32_t reached = graph_measure_hops(graph, aim, tree->shortest_hops);
    for (uint32_t i = 0; i < reached; i++) {
        uint32_t at = graph->queue[i];
        if (tree->tree_hops[at] != UNREACHED)
            continue;
        if (has_hosts && graph_host_count(graph, at) > 0) {
            /* A ring has levels too, but half of its hosts are above the lowest. */
            if (tree->upper_hosts >= divide_up(graph->topology->host_count, 4))
                return refuse_pair(graph, at, target, error);
            tree->has_detours = true;
        }
        struct link_choices choices;
        graph_closer_links(graph, at, tree->shortest_hops, &choices);
        graph_spread_routes(graph, at, target, &choices);
    }
    return true;
}

static bool misses_a_trunk(const struct graph *graph, uint32_t at, uint32_t target)
{
    uint32_t hosts = graph_host_count(graph, at) > 0 ? graph_host_count(graph, target) : 0;
    const uint16_t *lids = &graph->host_lids[graph->first_host[target]];
    for (uint32_t i = 0; i < hosts; i++)
        if (routing_table(graph->routing, at)[lids[i]] == NO_ROUTE)
            return true;
    return false;
}

static bool route_to_switch(struct ftree *tree, uint32_t target, struct error *error)
{
    struct graph *graph = tree->graph;
    measure_tree_hops(tree, target);
    for (uint32_t host = graph->first_host[target]; host < graph->first_host[target + 1]; host++)
        grow_trunk(tree, target, graph->host_lids[host]);
    bool needs_detours = false;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        if (tree->tree_hops[at] == UNREACHED) {
            needs_detours = true;
        } else if (at != target) {
            struct link_choices choices;
            closer_tree_links(tree, at, &choices);
            tree->has_strays = tree->has_strays || misses_a_trunk(graph, at, target);
            graph_spread_routes(graph, at, target, &choices);
        }
    }
    return !needs_detours || route_detours(tree, target, error);
}

static bool allocate(struct ftree *tree)
{
    struct arena *arena = &tree->graph->arena;
    uint32_t switches = tree->graph->switch_count;
    tree->hosts_below = arena_alloc(arena, switches, sizeof *tree->hosts_below);
    tree->switch_trunks = arena_alloc(arena, switches, sizeof *tree->switch_trunks);
    tree->link_trunks = arena_alloc(arena, tree->graph->link_count, sizeof *tree->link_trunks);
    tree->link_branches = arena_alloc(arena, tree->graph->link_count, sizeof *tree->link_branches);
    tree->joining_link = arena_alloc(arena, switches, sizeof *tree->joining_link);
    tree->tree_hops = arena_alloc(arena, switches, sizeof *tree->tree_hops);
    tree->shortest_hops = arena_alloc(arena, switches, sizeof *tree->shortest_hops);
    tree->is_above = arena_alloc(arena, switches, sizeof *tree->is_above);
    return !arena->failed;
}

bool route_ftree(struct router *router, struct error *error)
{
    struct graph *graph = &router->graph;
    struct ftree tree = {.graph = graph};
    if (!allocate(&tree))
        return error_out_of_memory(error);
    if (!levels_find(&tree.levels, graph, error))
        return false;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        tree.joining_link[at] = NO_LINK;
        router->ways.rank[at] = UNREACHED - tree.levels.level[at];
    }
    count_hosts_below(&tree);
    for (uint32_t target = 0; target < graph->switch_count; target++)
        if (!route_to_switch(&tree, target, error))
            return false;
    router->ways.rule = WAYS_UP_DOWN;
    router->is_balanced = !tree.has_strays && is_even(&tree.levels);
    router->has_detours = tree.has_detours;
    return true;
}

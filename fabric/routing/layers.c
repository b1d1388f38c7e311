/*
 * Puts each route on a layer, which is an SL, where it closes no cycle of dependencies. A layer
 * keeps its links in an order that every dependency follows, so only one against it needs a search.
 */
#include <stdlib.h>

#include "fabric/routing/dependencies.h"
#include "fabric/routing/engines.h"

struct layer {
    struct turns *turns, *barred; /* for each link */
    uint32_t *position;           /* of each link */
    uint32_t *sequence;           /* the link at each position */
};

struct layering {
    struct router *router;
    struct layer layers[ROUTING_MAX_LANES];
    uint32_t count;
    uint32_t *path, *added; /* the links of one route, and the steps of it that a layer lacked */
    uint32_t path_length;
    uint32_t *found; /* the links that one search has come to */
    bool *is_found;
};

static bool add_layer(struct layering *layering)
{
    struct graph *graph = &layering->router->graph;
    struct layer *layer = &layering->layers[layering->count++];
    layer->turns = arena_alloc(&graph->arena, graph->link_count, sizeof *layer->turns);
    layer->barred = arena_alloc(&graph->arena, graph->link_count, sizeof *layer->barred);
    layer->position = arena_alloc(&graph->arena, graph->link_count, sizeof *layer->position);
    layer->sequence = arena_alloc(&graph->arena, graph->link_count, sizeof *layer->sequence);
    for (uint32_t link = 0; !graph->arena.failed && link < graph->link_count; link++)
        layer->position[link] = layer->sequence[link] = link;
    return !graph->arena.failed;
}

/* Finds what `start` waits for, as far along the order as `goal`. Returns how many links. */
static uint32_t search(struct layering *layering, const struct layer *layer, uint32_t start,
                       uint32_t goal)
{
    uint32_t count = 1;
    layering->found[0] = start;
    layering->is_found[start] = true;
    for (uint32_t done = 0; done < count && !layering->is_found[goal]; done++) {
        uint32_t link = layering->found[done];
        struct turns untried = layer->turns[link];
        for (uint32_t next;
             (next = turns_take(&untried, &layering->router->graph, link)) != NO_LINK;) {
            if (!layering->is_found[next] && layer->position[next] <= layer->position[goal]) {
                layering->is_found[next] = true;
                layering->found[count++] = next;
            }
        }
    }
    return count;
}

static void place(struct layer *layer, uint32_t link, uint32_t position)
{
    layer->sequence[position] = link;
    layer->position[link] = position;
}

/* Reorders the layer so that `link` comes before `next`, unless `next` already waits for it. */
static bool put_before(struct layering *layering, struct layer *layer, uint32_t link, uint32_t next)
{
    uint32_t low = layer->position[next];
    uint32_t high = layer->position[link];
    if (high < low)
        return true;
    uint32_t count = search(layering, layer, next, link);
    bool closes_cycle = layering->is_found[link];
    if (!closes_cycle) {
        uint32_t moved = 0;
        for (uint32_t position = low; position <= high; position++) {
            uint32_t other = layer->sequence[position];
            if (layering->is_found[other])
                layering->found[moved++] = other;
            else
                place(layer, other, position - moved);
        }
        for (uint32_t i = 0; i < moved; i++)
            place(layer, layering->found[i], high + 1 - moved + i);
    }
    for (uint32_t i = 0; i < count; i++)
        layering->is_found[layering->found[i]] = false;
    return !closes_cycle;
}

static uint32_t turn_at(const struct layering *layering, uint32_t step)
{
    return turn_index(&layering->router->graph, layering->path[step], layering->path[step + 1]);
}

/* How many of the path's turns are in the set. */
static uint32_t count_turns(const struct layering *layering, const struct turns *turns)
{
    uint32_t count = 0;
    for (uint32_t step = 0; step + 1 < layering->path_length; step++)
        count += turns_have(&turns[layering->path[step]], turn_at(layering, step));
    return count;
}

static bool try_layer(struct layering *layering, struct layer *layer)
{
    const uint32_t *path = layering->path;
    if (count_turns(layering, layer->barred) > 0)
        return false;
    for (uint32_t step = 0, added = 0; step + 1 < layering->path_length; step++) {
        if (turns_have(&layer->turns[path[step]], turn_at(layering, step)))
            continue;
        if (!put_before(layering, layer, path[step], path[step + 1])) {
            if (added == 0)
                turns_flip(&layer->barred[path[step]], turn_at(layering, step));
            for (uint32_t i = 0; i < added; i++)
                turns_flip(&layer->turns[path[layering->added[i]]],
                           turn_at(layering, layering->added[i]));
            return false;
        }
        turns_flip(&layer->turns[path[step]], turn_at(layering, step));
        layering->added[added++] = step;
    }
    return true;
}

/* A layer that has all of the path's turns takes it at no cost; else the first that can. */
static bool choose_layer(struct layering *layering, uint8_t *sl, struct error *error)
{
    for (*sl = 0; *sl < layering->count; ++*sl)
        if (count_turns(layering, layering->layers[*sl].turns) + 1 == layering->path_length)
            return true;
    for (*sl = 0; *sl < ROUTING_MAX_LANES; ++*sl) {
        if (*sl == layering->count && !add_layer(layering))
            return error_out_of_memory(error);
        if (try_layer(layering, &layering->layers[*sl]))
            return true;
    }
    return error_input(error,
                       "its shortest paths need more than %d lanes to be free of credit loops",
                       ROUTING_MAX_LANES);
}

/* The longest routes go first, as the shorter ones are mostly parts of them. */
static bool layer_lid(struct layering *layering, uint32_t lid, struct error *error)
{
    const struct graph *graph = &layering->router->graph;
    const struct route_tree *tree = &layering->router->tree;
    router_trace(layering->router, lid);
    for (uint32_t i = tree->count; i-- > 0;) {
        uint32_t from = tree->order[i];
        if (graph_host_count(graph, from) == 0 || tree->hops[from] < 2)
            continue;
        layering->path_length = 0;
        for (uint32_t at = from; tree->hops[at] > 0; at = graph->links[tree->link[at]].peer)
            layering->path[layering->path_length++] = tree->link[at];
        uint8_t *sl = &graph->routing->sls[(size_t)from * graph->routing->lid_limit + lid];
        if (!choose_layer(layering, sl, error))
            return false;
    }
    return true;
}

bool layer_routes(struct router *router, struct error *error)
{
    struct graph *graph = &router->graph;
    struct layering layering = {.router = router};
    layering.path = arena_alloc(&graph->arena, graph->switch_count, sizeof *layering.path);
    layering.added = arena_alloc(&graph->arena, graph->switch_count, sizeof *layering.added);
    layering.found = arena_alloc(&graph->arena, graph->link_count, sizeof *layering.found);
    layering.is_found = arena_alloc(&graph->arena, graph->link_count, sizeof *layering.is_found);
    graph->routing->sls = calloc(graph->switch_count, graph->routing->lid_limit);
    if (!graph->routing->sls || !add_layer(&layering))
        return error_out_of_memory(error);
    for (uint32_t host = 0; host < graph->first_host[graph->switch_count]; host++)
        for (uint32_t bits = 0; bits < 1U << graph->topology->lmc; bits++)
            if (!layer_lid(&layering, graph->host_lids[host] + bits, error))
                return false;
    graph->routing->highest_sl = (uint8_t)(layering.count - 1);
    return true;
}

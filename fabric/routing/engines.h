/* The engines, and the steps that they share. An input error gives just the reason. */
#ifndef IBTWIN_FABRIC_ROUTING_ENGINES_H
#define IBTWIN_FABRIC_ROUTING_ENGINES_H

#include "fabric/routing/route_tree.h"
#include "fabric/routing/ways.h"

/* The tables from before a change: one or NULL for each switch. */
struct old_tables {
    const uint8_t *const *tables; /* NULL if there was no before */
    uint32_t lid_limit;
};

struct router {
    struct graph graph;
    struct ways ways;
    struct route_tree tree;
    struct old_tables old;
    /* What an engine tells the steps after it. */
    bool is_balanced; /* no route is to be moved */
    bool has_detours; /* some routes between hosts leave the ways, so they may form a credit loop */
};

/* The link by which switch `at` used to forward `lid`, or NO_LINK. */
static inline uint32_t router_old_link(const struct router *router, uint32_t at, uint32_t lid)
{
    const struct old_tables *old = &router->old;
    return old->tables && old->tables[at] && lid < old->lid_limit
               ? graph_link_at(&router->graph, at, old->tables[at][lid])
               : NO_LINK;
}

/* Follows the new tables towards a host's LID. */
static inline void router_trace(struct router *router, uint32_t lid)
{
    const struct graph *graph = &router->graph;
    route_tree_trace(&router->tree, graph, graph->routing, graph->topology->node_by_lid[lid], lid);
}

/* Each sets the rule of the ways, and routes every switch's LID and every host's base LID. */
bool route_minhop(struct router *router, struct error *error);
bool route_dor(struct router *router, struct error *error);
bool route_ftree(struct router *router, struct error *error);
bool route_updn(struct router *router, struct error *error);

/* Does that routing by the ways that the fewest pairs of hosts use, end to end. */
bool route_least_used(struct router *router, struct error *error);

/* Moves routes off the busiest links. With `spares_old`, those of the old tables stay. */
bool relieve_links(struct router *router, bool spares_old, struct error *error);

/* Routes each host's other LIDs by other ways than its base LID. */
void route_further_lids(struct router *router);

/* Puts back the old entries that are still among the ways. */
bool restore_old_routes(struct router *router, struct error *error);

/* Gives each route an SL such that none has a credit loop. */
bool layer_routes(struct router *router, struct error *error);

#endif

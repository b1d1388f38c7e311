/* The routes of all the switches to one host's LID, and the traffic that they gather. */
#ifndef IBTWIN_FABRIC_ROUTING_ROUTE_TREE_H
#define IBTWIN_FABRIC_ROUTING_ROUTE_TREE_H

#include "fabric/routing/graph.h"

struct route_tree {
    /* The switches whose packets arrive, each after the one that it forwards to. */
    uint32_t *order;
    uint32_t count;
    /* For each switch. */
    uint32_t *hops;    /* to the host's switch, or UNREACHED */
    uint32_t *link;    /* by which it forwards, or NO_LINK */
    uint32_t *senders; /* the hosts whose packets pass through it */
    uint32_t *trail;   /* working space */
};

/* Its memory is the graph's. False when that is out. */
bool route_tree_init(struct route_tree *tree, struct graph *graph);

/* Follows any tables at all towards `lid`, which belongs to `host`. */
void route_tree_trace(struct route_tree *tree, const struct graph *graph,
                      const struct routing *routing, uint32_t host, uint32_t lid);

/* Adds the pairs of hosts on each of the tree's links to that link's count, or takes them off. */
void route_tree_load(const struct route_tree *tree, uint64_t *link_pairs);
void route_tree_unload(const struct route_tree *tree, uint64_t *link_pairs);

#endif

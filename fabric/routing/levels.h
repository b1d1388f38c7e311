/* Finds the levels of a fat tree from its cabling alone. */
#ifndef IBTWIN_FABRIC_ROUTING_LEVELS_H
#define IBTWIN_FABRIC_ROUTING_LEVELS_H

#include "fabric/routing/graph.h"

/* A selection of each switch's links: those of s are links[first[s]] up to links[first[s + 1]]. */
struct link_lists {
    uint32_t *first;
    uint32_t *links;
};

/* Room for half of the links. The graph's arena tells if memory ran out. */
struct link_lists link_lists_allocate(struct graph *graph);

struct levels {
    struct link_lists up, down;
    /* Leaves first. Switches cut off from every host have no level, and are not here. */
    uint32_t *bottom_up;
    uint32_t count;
    uint32_t *level; /* for each switch: 0 for a leaf, or UNREACHED */
};

/* Refuses a fabric whose cables cannot all join one level to the next. */
bool levels_find(struct levels *levels, struct graph *graph, struct error *error);

#endif

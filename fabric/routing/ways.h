/* The links that an engine allows towards one switch. Any mix of them keeps the engine's promise.
 */
#ifndef IBTWIN_FABRIC_ROUTING_WAYS_H
#define IBTWIN_FABRIC_ROUTING_WAYS_H

#include "fabric/routing/graph.h"

enum way_rule {
    WAYS_SHORTEST,
    WAYS_LOWEST_PORT, /* shortest, and to the neighbour on the lowest such port */
    WAYS_UP_DOWN,     /* never towards a lower rank after a step towards a higher one */
};

struct ways {
    enum way_rule rule;
    uint32_t *rank; /* for each switch; the top has the lowest */

    /* Towards the switch last aimed at. Every way leads exactly one hop closer. */
    uint32_t *hops; /* or UNREACHED */
    bool *descends;
    uint32_t *order; /* the switches that have a way, nearest first */
    uint32_t count;
};

/* Its memory is the graph's. False when that is out. */
bool ways_init(struct ways *ways, struct graph *graph);
void ways_aim(struct ways *ways, struct graph *graph, uint32_t target);

/* `at` must have a way, and not be the target. */
void ways_from(const struct ways *ways, const struct graph *graph, uint32_t at,
               struct link_choices *choices);

/* The position of a link among the choices, or their count if it is not there. */
uint32_t link_choices_find(const struct link_choices *choices, uint32_t link);

#endif

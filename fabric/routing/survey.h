/* What forwarding tables do to the traffic between hosts. They may have holes, or go in circles. */
#ifndef IBTWIN_FABRIC_ROUTING_SURVEY_H
#define IBTWIN_FABRIC_ROUTING_SURVEY_H

#include "fabric/routing/routing.h"

/* Pairs are ordered pairs of different hosts, and are followed to the base LID. */
struct survey {
    struct arena arena;
    uint64_t reachable_pairs, unreachable_pairs;
    uint32_t unreachable_from, unreachable_to; /* one such pair, if there is any */

    /*
     * For each cable between switches, the reachable pairs that enter it at ends[0] and ends[1].
     * Under ECMP, the mean over all source ports.
     */
    uint64_t (*routes)[2];
    uint64_t max_routes_per_link;

    /* In cables, the hosts' own included. */
    uint32_t longest_path;
    double mean_path;

    /* A cycle of links that can all wait for each other's credits, over the routes to every LID. */
    uint32_t loop_length;   /* 0 if there is none */
    struct cable_end *loop; /* the switch and port by which each link leaves, in order */
    uint8_t loop_vl;
};

/* `sl2vl` has 16 entries, or is NULL for a VL for each SL. Fails only when memory is out. */
bool survey_routes(struct survey *survey, const struct routing *routing,
                   const struct topology *topology, const uint8_t *sl2vl, struct error *error);
void survey_free(struct survey *survey);

#endif

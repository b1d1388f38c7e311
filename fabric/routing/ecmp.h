/*
 * Equal-cost multipath: a switch keeps every port that lies on a shortest path to the destination's
 * switch, and a hash of the flow picks one. Nothing is stored for a flow or a pair of hosts.
 */
#ifndef IBTWIN_FABRIC_ROUTING_ECMP_H
#define IBTWIN_FABRIC_ROUTING_ECMP_H

#include "fabric/routing/routing.h"

struct ecmp {
    struct arena arena;
    uint64_t seed; /* with its number, it salts each switch's hash */
    uint32_t lid_limit;
    /* For each host's address, and in that for each switch: a count, then so many ports. */
    const uint8_t ***groups;
};

/* What switches hash. The addresses stand for the IP addresses that are made from them. */
struct flow_key {
    uint16_t source, destination, source_port;
};

/* Sets `routing->ecmp`. The tables get one of each group's ports. False when memory is out. */
bool routing_compute_ecmp(struct routing *routing, const struct topology *topology, uint64_t seed,
                          struct findings *findings);

/* NULL where there is no choice to make: the table then has the host's own port, or no route. */
static inline const uint8_t *ecmp_group(const struct ecmp *ecmp, uint32_t switch_index,
                                        uint16_t destination)
{
    return destination < ecmp->lid_limit && ecmp->groups[destination]
               ? ecmp->groups[destination][switch_index]
               : NULL;
}

/* One of `count` places. */
uint32_t ecmp_choose(const struct ecmp *ecmp, uint32_t switch_index, struct flow_key flow,
                     uint32_t count);

/* The port by which the flow leaves a switch, with or without ECMP; or NO_ROUTE. */
uint8_t routing_exit(const struct routing *routing, uint32_t switch_index, struct flow_key flow);

#endif

/* Tells the tiers of a tree from its cabling, even with stray cables and hosts on spines. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_TIERS_H
#define IBTWIN_FABRIC_TOPOLOGY_TIERS_H

#include "fabric/topology/topology.h"

#define NO_TIER UINT32_MAX
enum {
    LEAF_TIER = 1,
    SPINE_TIER,
    CORE_TIER,
};

struct tiers {
    uint32_t count;    /* of switches; 0 if the fabric is no tree, and then the rest is void */
    uint32_t *of_node; /* 0 for a host; NO_TIER for a switch that joins no leaves */
    uint32_t *pod;     /* for a leaf: the first of those that the second tier joins it to */
};

/* False when memory is out. */
bool tiers_find(struct tiers *tiers, const struct topology *topology, struct arena *arena);

#endif

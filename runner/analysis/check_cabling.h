/* What the cabling alone says of a fabric's health. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CHECK_CABLING_H
#define IBTWIN_RUNNER_ANALYSIS_CHECK_CABLING_H

#include "fabric/topology/topology.h"
#include "model/findings.h"

struct tier_health {
    uint32_t switches, downlinks, uplinks;
    /* The data rate down over that up, of the whole tier and of its worst switch; 0 at the top. */
    double oversubscription, worst_oversubscription;
};

struct short_leaf {
    uint32_t node, uplinks, usual_uplinks;
};

struct slow_link {
    const char *name;
    struct link_speed speed, usual_speed;
};

struct cabling_health {
    struct tier_health *tiers; /* leaves first; none if the fabric is no tree */
    struct short_leaf *short_leaves;
    struct slow_link *slow_links;
    uint32_t tier_count, short_leaf_count, slow_link_count;
};

/* False when memory is out. */
bool check_cabling(struct cabling_health *health, const struct topology *topology,
                   struct findings *findings, struct arena *arena);

/* "leaf0[5] -> spine1[1]", for the link that leaves by `from`. NULL when memory is out. */
const char *directed_link_name(const struct topology *topology, struct cable_end from,
                               struct arena *arena);

#endif

/* A CABLE, which is [A, B]: every cable between two ends, each a name or a glob, and any [PORT]. */
#ifndef IBTWIN_RUNNER_SCENARIO_CABLE_SET_H
#define IBTWIN_RUNNER_SCENARIO_CABLE_SET_H

#include "runner/scenario/reader.h"

struct end_pattern {
    bool *nodes;  /* for each node of the scenario's topology, whether it is meant */
    uint8_t port; /* 0 for any */
};

struct cable_set {
    uint32_t *cables; /* positions, rising */
    uint32_t count;   /* at least 1 */
};

/* These refuse what matches nothing. Their memory is the reader's. */
bool read_end_pattern(struct reader *reader, const struct item *item, struct end_pattern *end);
bool read_cable_ends(struct reader *reader, const struct item *item, struct end_pattern ends[2]);
bool read_cables_among(struct reader *reader, const struct item *item, const struct cable *cables,
                       uint32_t cable_count, struct cable_set *set);
/* Among the cables of the scenario's topology. */
bool read_cable_set(struct reader *reader, const struct item *item, struct cable_set *set);

#endif

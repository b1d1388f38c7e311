/* One entry of a scenario's `traffic`. */
#ifndef IBTWIN_RUNNER_SCENARIO_TRAFFIC_DESCRIPTION_H
#define IBTWIN_RUNNER_SCENARIO_TRAFFIC_DESCRIPTION_H

#include "runner/scenario/connection_description.h"

enum traffic_pattern {
    PATTERN_PAIRS,
    PATTERN_PERMUTATION,
    PATTERN_SHIFT,
    PATTERN_INCAST,
    PATTERN_OUTCAST,
    PATTERN_ALL_TO_ALL,
    PATTERN_UNIFORM,
};

enum traffic_op {
    TRAFFIC_WRITE,
    TRAFFIC_READ,
    TRAFFIC_SEND,
    TRAFFIC_FETCH_ADD,
};

struct traffic_description {
    const char *name;
    enum traffic_pattern pattern;
    struct host_list hosts; /* every pattern but pairs; without `hub` for incast and outcast */
    struct host_pair *pairs;
    uint32_t pair_count;
    uint32_t shift_by; /* from 1 to hosts.count - 1 */
    uint32_t hub;      /* incast's `to`, or outcast's `from` */
    double load;       /* uniform */
    enum traffic_op op;
    uint64_t size_bytes;
    uint64_t count;       /* for each flow, or for each sender of uniform; 0 with a duration */
    uint64_t duration_ps; /* 0 with a count */
    uint64_t start_ps;
    uint32_t depth, qps;
    bool background;
    struct connection_attributes connection;
};

#endif

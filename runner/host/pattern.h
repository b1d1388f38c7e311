/* Who sends to whom. */
#ifndef IBTWIN_RUNNER_HOST_PATTERN_H
#define IBTWIN_RUNNER_HOST_PATTERN_H

#include "runner/scenario/description.h"

/* By name, so that adding or moving an entry leaves the others' draws as they were. */
uint64_t pattern_random_key(const struct scenario *scenario,
                            const struct traffic_description *traffic);

/* Calls `visit` for each flow of a pattern with fixed flows. False if it was, or memory is out. */
bool pattern_visit_flows(const struct traffic_description *traffic, uint64_t random_key,
                         bool (*visit)(void *context, struct host_pair flow), void *context);

/* Of how many of those flows each of `members` is the requester. NULL when memory is out. */
uint32_t *pattern_count_flows(const struct traffic_description *traffic, struct arena *arena);

#endif

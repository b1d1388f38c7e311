/* Turns the account of one flow into time spent for each limit, and where. */
#ifndef IBTWIN_RUNNER_ANALYSIS_FLOW_TIME_H
#define IBTWIN_RUNNER_ANALYSIS_FLOW_TIME_H

#include "runner/analysis/answers.h"
#include "runner/analysis/flow_paths.h"
#include "runner/host/cluster.h"

struct flow_time {
    uint32_t count;
    struct time_spent {
        struct limit_at at;
        struct limit_at root; /* of back-pressure: the limit of the flows that cause it */
        double ps;
    } parts[WAIT_REASON_COUNT + 2 * BLAME_SLOTS];
    double unloaded_ps; /* what its messages would have taken on an empty fabric, one by one */
    double unloaded_message_ps;
};

/* Also selects the flow in `paths`. */
void flow_time_find(struct flow_time *time, struct flow_paths *paths, const struct cluster *cluster,
                    uint32_t entry, const struct flow_result *flow);

/* What a cause in the fabric means for the flow that is selected. */
struct limit_at limit_of_cause(const struct flow_paths *paths, const struct cluster *cluster,
                               uint32_t cause);

/* The limit with the most time. `unloaded_ps` is as above, for the same flows. */
enum limit limit_with_most(const double ps[LIMIT_COUNT], double unloaded_ps);

#endif

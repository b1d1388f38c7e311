/* What a traffic entry measured. */
#ifndef IBTWIN_RUNNER_HOST_TRAFFIC_RESULTS_H
#define IBTWIN_RUNNER_HOST_TRAFFIC_RESULTS_H

#include "model/series.h"
#include "model/time.h"

/* Successful messages and their payload, from the first post to the last such completion. */
struct tally {
    uint64_t messages, bytes;
    uint64_t first_post_ps; /* TIME_NEVER before it */
    uint64_t last_completion_ps;
};

static inline double tally_gbps(const struct tally *tally)
{
    if (!tally->messages)
        return 0;
    return rate_gbps((double)tally->bytes, tally->last_completion_ps - tally->first_post_ps);
}

struct flow_result {
    uint32_t from, to; /* the requester and the responder */
    struct tally tally;
};

struct traffic_results {
    const char *name;
    struct tally tally;
    uint64_t failed_messages; /* completed in error, or flushed */
    struct histogram latency_ps;
    struct series series;
    struct flow_result **flows;
    size_t flow_count;
};

#endif

/* What a traffic entry measured. */
#ifndef IBTWIN_RUNNER_HOST_TRAFFIC_RESULTS_H
#define IBTWIN_RUNNER_HOST_TRAFFIC_RESULTS_H

#include "model/series.h"
#include "model/time.h"
#include "model/waits.h"

/* Successful messages and their payload, from the first post to the last such completion. */
struct tally {
    uint64_t messages, bytes;
    uint64_t first_post_ps; /* TIME_NEVER before it */
    uint64_t last_completion_ps;
};

static inline void tally_count(struct tally *tally, uint64_t bytes, uint64_t now_ps)
{
    tally->messages++;
    tally->bytes += bytes;
    tally->last_completion_ps = now_ps;
}

static inline double tally_gbps(const struct tally *tally)
{
    if (!tally->messages)
        return 0;
    return rate_gbps((double)tally->bytes, tally->last_completion_ps - tally->first_post_ps);
}

static inline double tally_per_second(const struct tally *tally)
{
    if (!tally->messages)
        return 0;
    return (double)tally->messages * PS_PER_S /
           (double)(tally->last_completion_ps - tally->first_post_ps);
}

struct flow_result {
    uint32_t from, to; /* the requester and the responder */
    struct tally tally;
    struct waits waits;
    uint64_t posts;        /* a collective or a latency test notes only the first of a series */
    uint64_t last_post_ps; /* at either end; TIME_NEVER before the first */
    /* Where most of its payload goes, and the SL and LID that it travels on. */
    uint32_t source, sink;
    uint16_t sink_lid, source_lid;
    uint8_t sl;
    /* Under ECMP each pair of QPs has its own path: their UDP ports, with the payload and back. */
    uint32_t source_port_count;
    uint16_t (*source_ports)[2];
};

struct traffic_results {
    const char *name;
    struct tally tally;
    uint64_t failed_messages; /* completed in error, or flushed */
    struct histogram latency_ps;
    struct series series;
    struct flow_result **flows;
    size_t flow_count;
    /* What the entry reports. For perftest they are that tool's figures. */
    double gbps;
    double bus_gbps; /* of a collective; else 0 */
};

#endif

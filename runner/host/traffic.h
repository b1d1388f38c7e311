/* Bulk traffic. It runs on completion callbacks, and its payload is counted, not stored. */
#ifndef IBTWIN_RUNNER_HOST_TRAFFIC_H
#define IBTWIN_RUNNER_HOST_TRAFFIC_H

#include "runner/host/cluster.h"
#include "runner/host/traffic_results.h"

struct traffic {
    struct traffic_results results;
    const struct traffic_description *description;
    struct cluster *cluster;
    uint32_t index;
    struct alarm start;
    struct sender *senders; /* of the uniform pattern */
    uint64_t stop_ps;       /* nothing is posted from then on */
    struct pool messages, receives;
    uint32_t flow_capacity;
    uint32_t setups_under_way; /* ends that the connection manager is still connecting */
    uint64_t unfinished_messages;
    uint32_t sources; /* its start, or its open-loop senders, while they may still post */
    double delivered_bytes;
};

/* Sets up one of the scenario's entries. False when memory is out; free it either way. */
bool traffic_init(struct traffic *traffic, struct cluster *cluster, uint32_t index);
/* Its `start` counts from now, or else from the end of its last set-up. */
void traffic_start(struct traffic *traffic);
void traffic_end_setup(struct traffic *traffic);
void traffic_free(struct traffic *traffic);

/* From 0 to 1. */
double traffic_share_done(const struct traffic *traffic);

#endif

/* Bulk traffic. It runs on completion callbacks, and its payload is counted, not stored. */
#ifndef IBTWIN_RUNNER_HOST_TRAFFIC_H
#define IBTWIN_RUNNER_HOST_TRAFFIC_H

#include "runner/host/cluster.h"
#include "runner/host/traffic_results.h"

/* What runs one kind of pattern. */
struct pattern_runner {
    bool (*init)(struct traffic *traffic, uint64_t random_key); /* false when memory is out */
    void (*start)(struct traffic *traffic); /* at the entry's `start`, unless it has arrivals */
    /* Optional: completes the results when the run ends. */
    void (*conclude)(struct traffic *traffic);
    /* For a runner that connects after its start: one end is up, or has failed. */
    void (*end_setup)(struct hca_qp *qp);
};

struct traffic {
    struct traffic_results results;
    const struct traffic_description *description;
    struct cluster *cluster;
    const struct pattern_runner *runner;
    void *runner_state;
    uint32_t index;
    struct alarm start;
    struct arrivals *arrivals;    /* the sources of an open loop, in a list */
    struct host_threads *threads; /* for each of the entry's members */
    uint64_t stop_ps;             /* nothing is posted from then on */
    struct pool messages, receives;
    uint32_t flow_capacity;
    uint32_t setups_under_way; /* ends that the connection manager is still connecting */
    uint64_t unfinished_messages;
    uint32_t sources;         /* its start, or its open-loop senders, while they may still post */
    uint32_t awaited_packets; /* in flight, with no QP that waits for them */
    double delivered_bytes;
};

/* Sets up one of the scenario's entries. False when memory is out; free it either way. */
bool traffic_init(struct traffic *traffic, struct cluster *cluster, uint32_t index);
/* Its `start` counts from now, or else from the end of its last set-up. */
void traffic_start(struct traffic *traffic);
void traffic_end_setup(struct traffic *traffic, struct hca_qp *qp);
void traffic_conclude(struct traffic *traffic);
void traffic_free(struct traffic *traffic);

/* From 0 to 1. */
double traffic_share_done(const struct traffic *traffic);
/* Whether it has more to do that needs nothing of its send queues. */
bool traffic_moves_by_itself(const struct traffic *traffic);

/* The rest is for the runners. */

/* Starts a flow's result, and lists it among the entry's. False when memory is out. */
bool traffic_add_flow(struct traffic *traffic, struct flow_result *flow, struct host_pair hosts);

/* Call it for each post, or at least for a flow's first. From the entry's first, threads poll. */
void traffic_note_post(struct traffic *traffic, struct flow_result *flow, uint64_t time_ps);
/* A message or a call has succeeded now; or, with no flow, a collective's operation. */
void traffic_count_message(struct traffic *traffic, struct flow_result *flow, uint64_t bytes,
                           uint64_t latency_ps);

/* The entry is finished when it has neither sources nor unfinished messages. */
void traffic_end_source(struct traffic *traffic);
void traffic_end_messages(struct traffic *traffic, uint64_t count);

#endif

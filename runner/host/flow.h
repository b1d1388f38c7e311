/* The messages of one traffic entry from one host to another, over one or more connections. */
#ifndef IBTWIN_RUNNER_HOST_FLOW_H
#define IBTWIN_RUNNER_HOST_FLOW_H

#include "runner/host/traffic.h"

struct message {
    struct hca_send request;
    uint64_t due_ps;
    struct message *next_held;
};

struct channel {
    struct hca_qp *requester;
    struct flow *flow;
    uint32_t outstanding;
    bool has_failed;
};

struct flow {
    struct flow_result result;
    struct traffic *traffic;
    uint64_t unposted; /* closed loop: what it will still post, as completions make room */
    struct message *first_held, *last_held; /* open loop: due, and waiting for room */
    uint32_t next_channel;
    struct channel channels[];
};

/* Connects a flow and adds it to the entry's results. NULL when memory is out. */
struct flow *flow_open(struct traffic *traffic, struct host_pair hosts);

struct flow *flow_at(const struct traffic *traffic, size_t index);

/* Closed loop: keeps every connection `depth` messages deep until so many have been posted. */
void flow_start(struct flow *flow, uint64_t message_count);

/* Open loop: one message is due now. Its latency counts from now, even if it has to wait. */
void flow_offer(struct flow *flow);

void traffic_end_source(struct traffic *traffic);

#endif

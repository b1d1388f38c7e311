/* The messages of one traffic entry from one host to another, over one or more connections. */
#ifndef IBTWIN_RUNNER_HOST_FLOW_H
#define IBTWIN_RUNNER_HOST_FLOW_H

#include "runner/host/endpoint.h"

/* For the patterns whose flows are fixed and do not wait for each other. */
extern const struct pattern_runner flow_runner;

struct flow;

/* Connects a flow and adds it to the entry's results. NULL when memory is out. */
struct flow *flow_open(struct traffic *traffic, struct host_pair hosts);

uint32_t flow_responder(const struct flow *flow);

/* Open loop: one message is due now. Its latency counts from now, even if it has to wait. */
void flow_offer(struct flow *flow);

#endif

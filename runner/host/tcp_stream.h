/* The pattern `ipoib`: streams of writes under a fixed window, which stands in for TCP. */
#ifndef IBTWIN_RUNNER_HOST_TCP_STREAM_H
#define IBTWIN_RUNNER_HOST_TCP_STREAM_H

#include "runner/host/traffic.h"

extern const struct pattern_runner tcp_stream_runner;

/* For a flow that waits for an ACK, with no timer and nothing under way: its QP. Otherwise NULL. */
const struct hca_qp *tcp_stream_forsaken_qp(const struct traffic *traffic, size_t flow);

#endif

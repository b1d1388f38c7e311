/* perftest's four latency tests. Its bandwidth tests are plain flows with that tool's defaults. */
#ifndef IBTWIN_RUNNER_HOST_LATENCY_TEST_H
#define IBTWIN_RUNNER_HOST_LATENCY_TEST_H

#include "runner/host/traffic.h"

extern const struct pattern_runner latency_test_runner;

/* In a ping-pong with nothing under way: the QP whose turn to receive it is. Otherwise NULL. */
const struct hca_qp *latency_test_forsaken_qp(const struct traffic *traffic, size_t flow);

#endif

/* perftest's four latency tests. Its bandwidth tests are plain flows with that tool's defaults. */
#ifndef IBTWIN_RUNNER_HOST_LATENCY_TEST_H
#define IBTWIN_RUNNER_HOST_LATENCY_TEST_H

#include "runner/host/traffic.h"

extern const struct pattern_runner latency_test_runner;

#endif

/* The pattern `ipoib`: streams of writes under a fixed window, which stands in for TCP. */
#ifndef IBTWIN_RUNNER_HOST_TCP_STREAM_H
#define IBTWIN_RUNNER_HOST_TCP_STREAM_H

#include "runner/host/traffic.h"

extern const struct pattern_runner tcp_stream_runner;

#endif

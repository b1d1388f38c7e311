/* `rpc` and `storage`: clients that ask by Send, and servers that answer. */
#ifndef IBTWIN_RUNNER_HOST_CALLS_H
#define IBTWIN_RUNNER_HOST_CALLS_H

#include "runner/host/traffic.h"

extern const struct pattern_runner calls_runner;

#endif

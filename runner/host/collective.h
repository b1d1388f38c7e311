/* Runs a collective's schedule, chunk by chunk and operation after operation. */
#ifndef IBTWIN_RUNNER_HOST_COLLECTIVE_H
#define IBTWIN_RUNNER_HOST_COLLECTIVE_H

#include "runner/host/traffic.h"

extern const struct pattern_runner collective_runner;

/* With the share that has arrived of the one under way. */
double collective_operations_done(const struct traffic *traffic);

#endif

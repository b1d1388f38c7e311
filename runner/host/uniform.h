/* The `uniform` pattern: each host posts at Poisson times, each message to a random other host. */
#ifndef IBTWIN_RUNNER_HOST_UNIFORM_H
#define IBTWIN_RUNNER_HOST_UNIFORM_H

#include "runner/host/traffic.h"

extern const struct pattern_runner uniform_runner;

#endif

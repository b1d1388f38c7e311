/* Open-loop traffic: each host posts at Poisson times, to another host drawn at random. */
#ifndef IBTWIN_RUNNER_HOST_UNIFORM_H
#define IBTWIN_RUNNER_HOST_UNIFORM_H

#include "runner/host/traffic.h"

/* Sets the senders going. They live in the kernel's arena. False when memory is out. */
bool uniform_init(struct traffic *traffic, uint64_t random_key);
void uniform_start(struct traffic *traffic, uint64_t start_ps);

#endif

/* The threads of a traffic entry. A host has up to `threads` of them, made as they are needed. */
#ifndef IBTWIN_RUNNER_HOST_THREADS_H
#define IBTWIN_RUNNER_HOST_THREADS_H

#include "runner/host/traffic.h"
#include "runner/host/worker.h"

/* False when memory is out. */
bool threads_init(struct traffic *traffic);

/* Each of the host's threads in turn. NULL when memory is out. */
struct worker *traffic_thread(struct traffic *traffic, uint32_t host);

void threads_engage(struct traffic *traffic, bool is_engaged);
bool threads_are_busy(const struct traffic *traffic);

#endif

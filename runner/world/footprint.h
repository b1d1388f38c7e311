/* How much memory a run needs, judged from its scenario alone. */
#ifndef IBTWIN_RUNNER_WORLD_FOOTPRINT_H
#define IBTWIN_RUNNER_WORLD_FOOTPRINT_H

#include "runner/scenario/description.h"

/* Only what is certain to be allocated, so that a run which fits is never refused. */
struct footprint {
    uint64_t fabric_bytes;     /* hosts, ports and forwarding tables */
    uint64_t connection_bytes; /* QPs and flows */
    uint64_t message_bytes;    /* the requests that traffic keeps posted */
};

struct footprint footprint_of(const struct scenario *scenario);

static inline uint64_t footprint_bytes(struct footprint footprint)
{
    return footprint.fabric_bytes + footprint.connection_bytes + footprint.message_bytes;
}

/* Refuses, as a failure of the machine, a run that cannot fit. */
bool footprint_check(const struct scenario *scenario, struct error *error);

/* How many runs of that many bytes to make side by side: from 1 to `wanted`. */
uint64_t footprint_jobs(uint64_t bytes, uint64_t wanted);

#endif

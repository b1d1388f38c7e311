/* Finds a request that was on its way to a byte when somebody looked at that byte. */
#ifndef IBTWIN_RUNNER_ANALYSIS_IN_FLIGHT_H
#define IBTWIN_RUNNER_ANALYSIS_IN_FLIGHT_H

#include "runner/analysis/history.h"

/* A look at one byte, by a processor or by DMA. */
struct glimpse {
    const struct host *host;
    uint64_t address;
    uint64_t before; /* the events below this index had happened */
    bool has_wanted; /* then a write that is known to bring another value is of no interest */
    uint8_t wanted;
};

struct in_flight {
    struct past_request request; /* unknown if there was none */
    struct phrase stage;         /* as in "had not been sent" */
};

/* Of the requests that were posted before the event with this index. */
struct in_flight in_flight_find(const struct history *history, const struct glimpse *glimpse,
                                uint64_t posted_before);

#endif

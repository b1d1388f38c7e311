/* What a traffic entry asks of the fabric, without running it. Bounds and estimates start here. */
#ifndef IBTWIN_RUNNER_HOST_DEMAND_H
#define IBTWIN_RUNNER_HOST_DEMAND_H

#include "runner/scenario/description.h"

/* The payload that one flow moves in one direction. */
struct demand {
    struct host_pair flow; /* as flows.csv names it */
    uint32_t source, sink; /* of the payload */
    double message_bytes;  /* the mean */
    double messages;       /* the mean; INFINITY if the entry has a duration */
    double offered_gbps;   /* INFINITY in a closed loop */
    double outstanding;    /* the most messages that it has in flight */
    bool is_read;          /* the sink asks for the payload with Reads */
    /*
     * A collective goes round by round: all demands of one step start when those of the step before
     * have ended, and `messages` is then what one operation moves. It is 0 for other patterns.
     */
    uint32_t step;
};

/* False if `visit` was, or if memory is out. Demands come in the order of their steps. */
bool demand_visit(const struct scenario *scenario, const struct traffic_description *traffic,
                  bool (*visit)(void *context, const struct demand *demand), void *context);

#endif

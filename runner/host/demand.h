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
    uint32_t siblings;     /* the flows that its requester has in the entry; 0 in a collective */
    uint32_t header_bytes; /* that each message carries beside its payload */
    bool follows;          /* it is the next leg of the same calls as the demand before it */
    bool is_read;          /* the sink asks for the payload with Reads */
    /*
     * A collective goes round by round: all demands of one step start when those of the step before
     * have ended, and `messages` is then what one operation moves. It is 0 for other patterns.
     */
    uint32_t step;
    uint32_t repeats; /* of its step, after the first time */
};

static inline double demand_bytes(const struct demand *demand)
{
    return demand->message_bytes + demand->header_bytes;
}

/* False if `visit` was, or if memory is out. Demands come in the order of their steps. */
bool demand_visit(const struct scenario *scenario, const struct traffic_description *traffic,
                  bool (*visit)(void *context, const struct demand *demand), void *context);

/* Its parts, in demand_jobs.c. `call` has what the legs of a flow's calls have in common. */
bool demand_visit_collective(const struct traffic_description *traffic,
                             bool (*visit)(void *context, const struct demand *demand),
                             void *context);
bool demand_visit_call(const struct scenario *scenario, const struct traffic_description *traffic,
                       struct demand call,
                       bool (*visit)(void *context, const struct demand *demand), void *context);

#endif

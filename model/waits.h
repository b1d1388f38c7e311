/* Where the time of a flow goes. Its adapters keep the account, a packet at a time. */
#ifndef IBTWIN_MODEL_WAITS_H
#define IBTWIN_MODEL_WAITS_H

#include "model/blame.h"

enum wait_reason {
    WAIT_WINDOW,       /* software had nothing to post until an answer came */
    WAIT_OFFERED_LOAD, /* software had nothing to post until the next arrival was due */
    WAIT_PEERS,        /* a collective's rank had nothing to post until others' data came */
    WAIT_CPU,
    WAIT_SERVER_CPU, /* the thread at the flow's `to` */
    WAIT_READ_DEPTH,
    WAIT_RECEIVER, /* for end-to-end credits, or after an RNR NAK */
    WAIT_RETRANSMISSION,
    WAIT_PACING, /* by congestion control */
    WAIT_MESSAGE_RATE,
    WAIT_PCIE,
    WAIT_PORT, /* which was sending something else, or lacked credits */
    WAIT_REASON_COUNT,
};

/*
 * The time between two packets of payload goes to what held the second: first to the last queue
 * that it stood in, for as long as it was late, and the rest to whatever kept it from setting out.
 */
struct waits {
    uint64_t since_ps; /* what came before is accounted for */
    uint64_t asked_ps; /* when its latest Read or atomic left */
    uint64_t ps[WAIT_REASON_COUNT];

    /* The fabric's half. */
    uint64_t blamed_port_ps; /* how much of ps[WAIT_PORT] is in `at_port` */
    uint32_t asked_cause;    /* what held the latest Read or atomic that waited for its port */
    struct {
        uint64_t packets, queued_ps;
    } ways[2]; /* of all its packets, ACKs too, towards the lower LID and the higher */
    struct blame at_port, in_queues;
};

/* Gives the time up to `until_ps`, if any is left, to the reason. */
static inline void waits_charge(struct waits *waits, enum wait_reason reason, uint64_t until_ps)
{
    if (until_ps <= waits->since_ps)
        return;
    waits->ps[reason] += until_ps - waits->since_ps;
    waits->since_ps = until_ps;
}

#endif

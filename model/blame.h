/* What in the fabric kept packets waiting, and for how long. */
#ifndef IBTWIN_MODEL_BLAME_H
#define IBTWIN_MODEL_BLAME_H

#include "model/base.h"

/* A cause is one of these at one link, which may be far from the queue where the packet stood. */
enum cause_kind {
    CAUSE_BUSY,       /* the link was sending other packets */
    CAUSE_ROUND_TRIP, /* its credits were on their way, with nothing stuck behind it */
    CAUSE_DRAIN,      /* the adapter at its end kept packets in its buffer */
    CAUSE_KIND_COUNT,
};

/* Links are numbered as the topology's cabled ports are. */
static inline uint32_t cause_at(uint32_t link, enum cause_kind kind)
{
    return link * CAUSE_KIND_COUNT + kind;
}

static inline uint32_t cause_link(uint32_t cause)
{
    return cause / CAUSE_KIND_COUNT;
}

static inline enum cause_kind cause_kind(uint32_t cause)
{
    return (enum cause_kind)(cause % CAUSE_KIND_COUNT);
}

enum {
    BLAME_SLOTS = 4
};

/*
 * The weightiest causes, in fixed room. A further one takes over the lightest slot with its time,
 * so the sum is exact, and a cause with over a quarter of it is never lost.
 */
struct blame {
    uint32_t causes[BLAME_SLOTS];
    uint64_t ps[BLAME_SLOTS];
};

static inline void blame_add(struct blame *blame, uint32_t cause, uint64_t duration_ps)
{
    uint32_t lightest = 0;
    for (uint32_t slot = 0; slot < BLAME_SLOTS; slot++) {
        if (blame->causes[slot] == cause) {
            blame->ps[slot] += duration_ps;
            return;
        }
        if (blame->ps[slot] < blame->ps[lightest])
            lightest = slot;
    }
    blame->causes[lightest] = cause;
    blame->ps[lightest] += duration_ps;
}

#endif

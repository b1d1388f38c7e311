/*
 * An alarm that is brought forward leaves its old event behind. A QP's timer does that at every
 * doorbell, a whole ACK timeout ahead, so a long run would keep an event for each message.
 */
#ifndef IBTWIN_MODEL_STALE_EVENTS_H
#define IBTWIN_MODEL_STALE_EVENTS_H

#include "model/kernel.h"

/*
 * Call it now and then, between runs of the kernel. It does nothing until the distant events have
 * doubled since it last kept `*kept_count`, so its cost for each event is constant.
 */
void stale_events_drop(struct kernel *kernel, size_t *kept_count);

#endif

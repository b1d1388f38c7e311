/*
 * When a QP's DMA and completions happen, once choices can delay them: as late as the choice says,
 * and no earlier than the ordering rules allow (O1-O5). Without choices all is first in, first out.
 */
#ifndef IBTWIN_HCA_ORDERING_H
#define IBTWIN_HCA_ORDERING_H

#include "hca/dma.h"
#include "model/choices.h"

/* When the last step of each kind, so far, is due. */
struct side_order {
    uint64_t fetches_ps;
    uint64_t earlier_messages_ps, this_message_ps; /* placements */
    uint64_t atomics_ps;
    uint64_t reports_ps; /* of placements, which the core must hear of in order */
    /* A completion that the core has given, and the host is not to see yet. */
    void *held;
    uint64_t held_until_ps;
};

struct qp_ordering {
    struct hca_qp *qp;
    struct choice_asker *asker;
    struct alarm alarm; /* for held completions */
    struct side_order sides[QP_SIDE_COUNT];
};

/* Has the QP ask for choices from now on. False when memory is out. */
bool ordering_enable(struct hca_qp *qp, struct chooser *chooser, const char *host);

/* Queues the steps of a job that would usually be due at `usual_ps`. False when memory is out. */
bool ordering_schedule(struct dma_channel *channel, struct dma_queued *queued,
                       const struct memory_ranges *memory, uint64_t usual_ps);

/* The side's next completion, a send_request or a receive_request, if the host may see it now. */
void *ordering_take_completion(struct qp_ordering *ordering, enum qp_side side);

/* For a reset: adds the held completions to what the core gave up. */
void ordering_give_up(struct qp_ordering *ordering, struct qp_leftovers *leftovers);

#endif

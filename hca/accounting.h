/* Keeps a flow's waits (model/waits.h) as its packets are made and leave. */
#ifndef IBTWIN_HCA_ACCOUNTING_H
#define IBTWIN_HCA_ACCOUNTING_H

#include "hca/hca.h"

/* In hca_qp.awaited: the adapter has not held the side since its last packet. */
enum {
    AWAITED_NOTHING = WAIT_WINDOW
};

/* The requester has a request that it may not send yet. */
static inline void account_hold(struct hca_qp *qp)
{
    enum qp_wait wait = qp_wait(&qp->core);
    if (wait == QP_WAITS_FOR_READ_DEPTH)
        qp->awaited[QP_REQUESTER] = WAIT_READ_DEPTH;
    else if (wait == QP_WAITS_FOR_CREDITS || wait == QP_WAITS_FOR_RNR_TIMER)
        qp->awaited[QP_REQUESTER] = WAIT_RECEIVER;
}

/*
 * Notes what the packet waited for until its side joined the line. Until it leaves, tail_ps is
 * when an idle adapter would have had it ready, and delay_ps how long it queued for `queued_for`.
 */
static inline void account_making(struct hca_qp *qp, enum qp_side side, const struct hca_send *send,
                                  struct packet *packet, struct booking booking)
{
    uint8_t awaited = qp->awaited[side];
    qp->awaited[side] = AWAITED_NOTHING;
    if (packet->resent && awaited != WAIT_RECEIVER)
        awaited = WAIT_RETRANSMISSION;
    else if (send && awaited == AWAITED_NOTHING && wire_traits(packet->wire.opcode) & WIRE_STARTS)
        awaited = send->awaited;
    packet->awaited = awaited;
    packet->queued_for = (uint8_t)booking.queued_for;
    packet->delay_ps = booking.queued_ps;
    packet->tail_ps =
        booking.ready_ps - booking.queued_ps - (qp->hca->kernel->now_ps - qp->joined_ps);
}

static inline void account_leaving(struct packet *packet, uint64_t now_ps)
{
    struct waits *waits = packet->waits;
    enum wait_reason queue =
        packet->delay_ps > now_ps - packet->ready_ps ? packet->queued_for : WAIT_PORT;
    if (packet->resent)
        queue = packet->awaited;
    uint32_t traits = wire_traits(packet->wire.opcode);
    /* A Read or an atomic leaves the accounting to its response, and tells it what held both. */
    if (traits & (WIRE_IS_READ | WIRE_IS_ATOMIC) && !(traits & WIRE_IS_RESPONSE)) {
        if (packet->tail_ps < now_ps &&
            packet->tail_ps <= max_u64(waits->since_ps, waits->asked_ps))
            packet->awaited = (uint8_t)queue;
        waits->asked_ps = now_ps;
        return;
    }
    packet->queued_for = (uint8_t)queue;
    waits_charge(waits, packet->awaited, packet->tail_ps);
    waits_charge(waits, queue, now_ps);
}

/* Before the core has it. */
static inline void account_arrival(struct hca_qp *qp, const struct packet *packet)
{
    uint32_t traits = wire_traits(packet->wire.opcode);
    if (traits & (WIRE_IS_READ | WIRE_IS_ATOMIC) && !(traits & WIRE_IS_RESPONSE))
        qp->awaited[QP_RESPONDER] = packet->awaited;
}

#endif

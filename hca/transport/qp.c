#include <stdlib.h>

#include "hca/transport/internal.h"

void qp_init(struct qp *qp, const struct qp_device *device, const struct qp_attributes *attributes)
{
    uint64_t seq = seq_from_first_psn(attributes->sq_psn);
    *qp = (struct qp){
        .device = device,
        .attributes = *attributes,
        .state = QP_RTS,
        .requester.sequence = {.oldest = seq,
                               .next = seq,
                               .high_end = seq,
                               .due_end = seq,
                               .deadline_ps = TRANSPORT_NEVER,
                               .retries_left = attributes->retry_cnt,
                               .rnr_retries_left = attributes->rnr_retry},
        .responder.sequence.expected = seq_from_first_psn(attributes->rq_psn),
    };
}

void qp_free(struct qp *qp)
{
    free(qp->responder.slots);
    qp->responder.slots = NULL;
}

void qp_enter_error(struct qp *qp)
{
    qp->state = QP_ERR;
    qp->requester.sequence.deadline_ps = TRANSPORT_NEVER;
    responder_close_receive(qp, WC_WR_FLUSH_ERR);
}

bool qp_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    /* A packet of another service is not for this QP. */
    if (qp->state == QP_ERR || packet->opcode >= WIRE_OPERATION_COUNT)
        return true;
    if (!(wire_traits(packet->opcode) & WIRE_IS_RESPONSE))
        return responder_receive(qp, packet);
    completer_receive(qp, packet, now_ps);
    return true;
}

void qp_place(struct qp *qp, enum qp_side side, const struct sge *target,
              const struct wire_packet *packet)
{
    if (!target->bytes)
        return;
    qp->commits[side].issued++;
    if (qp->device->place(qp, side, target, packet))
        qp_committed(qp, side);
}

void qp_committed(struct qp *qp, enum qp_side side)
{
    assert(qp->commits[side].done < qp->commits[side].issued);
    qp->commits[side].done++;
}

enum qp_offer qp_offer(const struct qp *qp, enum qp_side side)
{
    if (qp->state == QP_ERR)
        return QP_OFFERS_NOTHING;
    if (side == QP_RESPONDER)
        return responder_offer(qp);
    return requester_wait(qp) == QP_WAITS_FOR_PORT ? QP_OFFERS_MESSAGE : QP_OFFERS_NOTHING;
}

struct qp_outgoing qp_pull(struct qp *qp, enum qp_side side, struct wire_packet *packet)
{
    assert(qp_offer(qp, side) != QP_OFFERS_NOTHING);
    *packet = (struct wire_packet){.dest_qp = qp->attributes.dest_qp_num};
    struct qp_outgoing outgoing =
        side == QP_REQUESTER ? requester_pull(qp, packet) : responder_pull(qp, packet);
    packet->payload_bytes = (uint16_t)outgoing.source.bytes;
    return outgoing;
}

void qp_packet_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    if (qp->state == QP_ERR)
        return;
    if (wire_traits(packet->opcode) & WIRE_IS_RESPONSE)
        responder_response_left(qp, packet);
    else
        completer_request_left(qp, packet, now_ps);
}

enum qp_wait qp_wait(const struct qp *qp)
{
    if (!qp->requester.first)
        return QP_WAITS_FOR_NOTHING;
    if (qp->state == QP_ERR || !qp->requester.unanswered)
        return QP_WAITS_FOR_COMMIT;
    return requester_wait(qp);
}

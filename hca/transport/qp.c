#include <stdlib.h>

#include "hca/transport/internal.h"

void qp_init(struct qp *qp, const struct qp_device *device, enum wire_service service,
             uint32_t number)
{
    *qp = (struct qp){
        .device = device,
        .number = number,
        .service = (uint8_t)service,
        .requester.sequence.deadline_ps = TRANSPORT_NEVER,
    };
}

struct qp_leftovers qp_reset(struct qp *qp)
{
    if (qp_uses_contexts(qp)) {
        context_leave(qp);
        context_dismiss_all(qp);
        free(qp->context_user);
    }
    inbound_close_receive(qp, WC_WR_FLUSH_ERR);
    if (qp->attributes.is_selective)
        selective_destroy(qp);
    struct qp old = *qp;
    free(qp->responder.slots);
    qp_init(qp, old.device, old.service, old.number);
    /* Placements that are under way still commit. */
    for (uint32_t side = 0; side < QP_SIDE_COUNT; side++)
        qp->commits[side] = old.commits[side];
    return (struct qp_leftovers){old.requester.first, old.responder.first_done};
}

void qp_enter_error(struct qp *qp)
{
    qp->state = QP_ERR;
    qp->requester.sequence.deadline_ps = TRANSPORT_NEVER;
    qp->requester.is_draining = false;
    if (qp_uses_contexts(qp)) {
        context_leave(qp);
        context_dismiss_all(qp);
    }
    inbound_close_receive(qp, WC_WR_FLUSH_ERR);
}

static void start_requester(struct qp *qp)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    uint64_t seq = seq_from_first_psn(qp->attributes.sq_psn);
    sequence->oldest = sequence->next = sequence->high_end = sequence->due_end = seq;
}

bool qp_modify(struct qp *qp, const struct qp_attributes *attributes, enum qp_state state)
{
    assert(state != QP_RESET && state != QP_SQE);
    if (state == QP_ERR) {
        qp_enter_error(qp);
        return true;
    }
    enum qp_state old_state = qp->state;
    bool is_selective = old_state == QP_RESET ? attributes->is_selective && qp->service == WIRE_RC
                                              : qp->attributes.is_selective;
    if (is_selective && !qp->selective && !selective_create(qp))
        return false;
    if (qp->service == WIRE_RD && !qp->context_user) {
        qp->context_user = calloc(1, sizeof *qp->context_user);
        if (!qp->context_user)
            return false;
    }
    qp->attributes = *attributes;
    qp->attributes.ignores_credits |= qp->service == WIRE_RD; /* K1 */
    qp->attributes.is_selective = is_selective;
    qp->state = (uint8_t)state;
    if (old_state < QP_RTR && state >= QP_RTR) {
        qp->responder.sequence.expected = seq_from_first_psn(attributes->rq_psn);
        /* The peer starts with no credits, so receives posted in INIT are news to it (K5). */
        if (qp->device->count_receives(qp))
            qp_receives_posted(qp, qp->device->advertise_credits_every);
    }
    if (old_state < QP_RTS && state >= QP_RTS)
        start_requester(qp);
    if (qp->requester.sequence.oldest == qp->requester.sequence.high_end) {
        qp->requester.sequence.retries_left = attributes->retry_cnt;
        qp->requester.sequence.rnr_retries_left = attributes->rnr_retry;
    }
    if (old_state != state)
        qp->requester.is_draining = state == QP_SQD;
    completer_finish_local(qp);
    if (qp->service == WIRE_RD)
        context_review(qp);
    return true;
}

QP_RARE static bool receive_by_context(struct qp *qp, const struct wire_packet *packet,
                                       uint64_t now_ps)
{
    struct ee_context *context = qp->device->find_context(qp, packet);
    if (!context)
        return false;
    if (!(wire_traits(packet->opcode) & WIRE_IS_RESPONSE)) {
        qp->responder.has_heard = true;
        return context_take_request(qp, context, packet);
    }
    context_take_response(qp, context, packet, now_ps);
    return true;
}

bool qp_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    if (!qp_is_receiving(qp) || wire_service(packet->opcode) != qp->service)
        return true;
    if (qp->service == WIRE_RC && wire_traits(packet->opcode) & WIRE_IS_RESPONSE) {
        if (qp->attributes.is_selective)
            return selective_take_response(qp, packet, now_ps);
        completer_receive(qp, packet, now_ps);
        return true;
    }
    if (qp->service == WIRE_RD)
        return receive_by_context(qp, packet, now_ps);
    if (qp->state == QP_RTR && !qp->responder.has_heard && qp->service != WIRE_UD)
        qp_raise(qp, QP_EVENT_COMM_EST); /* Q4 */
    qp->responder.has_heard = true;
    if (qp->service == WIRE_RC)
        return is_selective_request(qp, packet) ? selective_take_request(qp, packet)
                                                : responder_receive(qp, packet);
    unreliable_receive(qp, packet);
    return true;
}

void qp_place(struct qp *qp, enum qp_side side, const struct qp_span *target, const uint8_t *bytes)
{
    if (!target->bytes)
        return;
    qp->commits[side].issued++;
    qp->commits[side].done += qp->device->place(qp, side, target, bytes);
}

void qp_committed(struct qp *qp, enum qp_side side, uint64_t original)
{
    assert(qp->commits[side].done < qp->commits[side].issued);
    qp->commits[side].done++;
    if (side != QP_RESPONDER)
        return;
    read_slots_note_commit(qp, original);
    if (qp_uses_contexts(qp))
        context_note_commit(qp, original);
}

/* For a QP that is sending. */
static inline enum qp_wait wait_of(const struct qp *qp)
{
    if (qp->extension && qp->service == WIRE_RD)
        return qp->requester.unanswered ? context_wait(qp) : QP_WAITS_FOR_RESPONSE;
    if (qp->extension && selective_has_repeat(qp))
        return QP_WAITS_FOR_PORT;
    return requester_wait(qp);
}

enum qp_offer qp_offer(const struct qp *qp, enum qp_side side)
{
    if (side == QP_RESPONDER)
        return qp->state == QP_ERR ? QP_OFFERS_NOTHING : responder_offer(qp);
    return (qp->requester.sending || qp->extension) && qp_is_sending(qp) &&
                   wait_of(qp) == QP_WAITS_FOR_PORT
               ? QP_OFFERS_MESSAGE
               : QP_OFFERS_NOTHING;
}

QP_RARE static struct qp_outgoing pull_selective(struct qp *qp, enum qp_side side,
                                                 struct wire_packet *packet)
{
    struct qp_outgoing outgoing = side == QP_RESPONDER       ? responder_pull(qp, packet)
                                  : selective_has_repeat(qp) ? selective_pull_repeat(qp, packet)
                                                             : requester_pull(qp, packet);
    packet->is_selective = true;
    packet->is_repeat = outgoing.resent;
    if (!packet->payload)
        packet->payload_bytes = (uint16_t)outgoing.source.bytes;
    return outgoing;
}

QP_RARE static struct qp_outgoing pull_by_context(struct qp *qp, enum qp_side side,
                                                  struct wire_packet *packet)
{
    struct qp_outgoing outgoing =
        side == QP_REQUESTER ? context_pull_request(qp, packet) : context_pull_response(qp, packet);
    packet->payload_bytes = (uint16_t)outgoing.source.bytes;
    return outgoing;
}

struct qp_outgoing qp_pull(struct qp *qp, enum qp_side side, struct wire_packet *packet)
{
    assert(qp_offer(qp, side) != QP_OFFERS_NOTHING);
    *packet = (struct wire_packet){
        .dest_qp = qp->attributes.dest_qp_num, .pkey = WIRE_DEFAULT_PKEY, .migrated = true};
    if (qp->extension)
        return (qp->service == WIRE_RD ? pull_by_context : pull_selective)(qp, side, packet);
    struct qp_outgoing outgoing =
        side == QP_REQUESTER ? requester_pull(qp, packet) : responder_pull(qp, packet);
    packet->payload_bytes = (uint16_t)outgoing.source.bytes;
    return outgoing;
}

void qp_packet_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    if (!qp_is_receiving(qp))
        return;
    if (wire_traits(packet->opcode) & WIRE_IS_RESPONSE) {
        /* RD frees a Read's slot when the context's next message comes. */
        if (qp->service == WIRE_RC)
            responder_response_left(qp, packet);
        return;
    }
    if (qp->attributes.is_selective)
        selective_request_left(qp, packet, now_ps);
    completer_request_left(qp, packet, now_ps);
}

void qp_expire(struct qp *qp, uint64_t now_ps)
{
    if (qp->attributes.is_selective)
        selective_expire(qp, now_ps);
    else
        completer_expire(qp, now_ps);
    if (qp_uses_contexts(qp))
        context_review(qp);
}

enum qp_event qp_take_event(struct qp *qp)
{
    if (!qp->events)
        return QP_EVENT_NONE;
    /* The highest first, so that COMM_EST comes before an error that the same packet caused. */
    uint32_t event = 31 - (uint32_t)__builtin_clz(qp->events);
    qp->events &= (uint8_t) ~(1U << event);
    return (enum qp_event)event;
}

enum qp_wait qp_wait(const struct qp *qp)
{
    if (!qp->requester.first)
        return QP_WAITS_FOR_NOTHING;
    if (!qp_is_sending(qp) || !qp->requester.unanswered)
        return QP_WAITS_FOR_COMMIT;
    return wait_of(qp);
}

/* How RD QPs take turns on an end-to-end context, a message each. */
#include "hca/transport/internal.h"

static bool is_holder(const struct qp *qp)
{
    return qp->context_user->wanted && qp->context_user->wanted->holder == qp;
}

static void restart_at(struct qp *qp, uint64_t seq)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    sequence->oldest = sequence->next = sequence->high_end = sequence->due_end = seq;
    sequence->deadline_ps = TRANSPORT_NEVER;
    sequence->retries_left = qp->attributes.retry_cnt;
    sequence->unasked_packets = 0;
    sequence->gap_reported = false;
}

static void lend_to_next(struct ee_context *context)
{
    struct qp *qp = context->holder = context->first_waiting;
    if (!qp)
        return;
    struct send_request *request = qp->requester.sending = qp->requester.unanswered;
    context->first_waiting = qp->context_user->next_waiting;
    if (!context->next_seq)
        context->next_seq = seq_from_first_psn(qp->attributes.sq_psn);
    restart_at(qp, context->next_seq);
    request->first_seq = request->end_seq = 0;
    qp->attributes.dest_qp_num = request->remote_qp;
    qp->context_user->is_resyncing = context->needs_resync;
    qp->device->wake(qp);
}

static void join(struct qp *qp, const struct send_request *request)
{
    struct context_user *user = qp->context_user;
    struct ee_context *context = request->context;
    user->wanted = context;
    user->request = request;
    user->next_waiting = NULL;
    if (context->first_waiting)
        context->last_waiting->context_user->next_waiting = qp;
    else
        context->first_waiting = qp;
    context->last_waiting = qp;
    if (!context->holder)
        lend_to_next(context);
}

static void stop_waiting(struct ee_context *context, const struct qp *qp)
{
    struct qp *before = NULL;
    struct qp **link = &context->first_waiting;
    for (; *link != qp; link = &before->context_user->next_waiting)
        before = *link;
    *link = qp->context_user->next_waiting;
    if (context->last_waiting == qp)
        context->last_waiting = before;
}

QP_RARE void context_leave(struct qp *qp)
{
    struct context_user *user = qp->context_user;
    struct ee_context *context = user->wanted;
    struct request_sequence *sequence = &qp->requester.sequence;
    user->wanted = NULL;
    user->is_resyncing = false;
    if (!context)
        return;
    if (context->holder != qp) {
        stop_waiting(context, qp);
        return;
    }
    context->needs_resync &= user->request->status != WC_SUCCESS;
    context->next_seq = sequence->oldest = sequence->next = sequence->high_end;
    if (!sequence->rnr_waiting)
        sequence->deadline_ps = TRANSPORT_NEVER;
    lend_to_next(context);
}

QP_RARE void context_review(struct qp *qp)
{
    struct context_user *user = qp->context_user;
    const struct send_request *request = qp->requester.unanswered;
    bool is_same = request == user->request && qp_is_sending(qp);
    user->was_refused &= is_same;
    if (user->wanted && is_same && (qp->state == QP_RTS || request->end_seq))
        return;
    context_leave(qp);
    if (qp->state == QP_RTS && request && request->context && !(wr_traits(request) & WR_IS_LOCAL) &&
        !qp->requester.sequence.rnr_waiting)
        join(qp, request);
}

QP_RARE enum qp_wait context_wait(const struct qp *qp)
{
    const struct requester *requester = &qp->requester;
    const struct request_sequence *sequence = &requester->sequence;
    if (sequence->rnr_waiting)
        return QP_WAITS_FOR_RNR_TIMER;
    if (requester->sending != requester->unanswered)
        return QP_WAITS_FOR_RESPONSE;
    if (qp->context_user->is_resyncing)
        return sequence->next == sequence->oldest ? QP_WAITS_FOR_PORT : QP_WAITS_FOR_RESPONSE;
    if (is_holder(qp) || wr_traits(requester->sending) & WR_IS_LOCAL)
        return requester_wait(qp);
    return qp->state == QP_RTS ? QP_WAITS_FOR_CONTEXT : QP_WAITS_FOR_RTS;
}

/* It takes a PSN of its own, beyond all those of the message that it abandons. */
static struct qp_outgoing pull_resync(struct qp *qp, struct wire_packet *packet)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    struct qp_outgoing outgoing = {.source.send = qp->requester.sending,
                                   .resent = sequence->next < sequence->high_end};
    packet->opcode = WIRE_RESYNC;
    packet->ack_request = true;
    packet->psn = seq_psn(sequence->next++);
    sequence->high_end = sequence->next;
    return outgoing;
}

QP_RARE struct qp_outgoing context_pull_request(struct qp *qp, struct wire_packet *packet)
{
    struct context_user *user = qp->context_user;
    struct qp_outgoing outgoing =
        user->is_resyncing ? pull_resync(qp, packet) : requester_pull(qp, packet);
    if (outgoing.is_void) {
        context_review(qp);
        return outgoing;
    }
    user->wanted->needs_resync = true; /* unless the message succeeds */
    packet->opcode |= WIRE_RD;
    packet->ee_context = user->wanted->number;
    requester_address(qp, user->request, packet);
    return outgoing;
}

/* Others must not wait for this QP's receiver, so the message is abandoned and later sent anew. */
static void step_aside(struct qp *qp, uint32_t timer_code, uint64_t now_ps)
{
    struct context_user *user = qp->context_user;
    struct request_sequence *sequence = &qp->requester.sequence;
    struct send_request *request = qp->requester.unanswered;
    sequence->rnr_retries_left =
        user->was_refused ? user->rnr_retries_left : qp->attributes.rnr_retry;
    completer_wait_for_receiver(qp, timer_code, now_ps);
    if (!sequence->rnr_waiting)
        return;
    user->was_refused = true;
    user->rnr_retries_left = sequence->rnr_retries_left;
    request->first_seq = request->end_seq = 0;
    context_leave(qp);
    completer_finish_local(qp);
}

QP_RARE void context_take_response(struct qp *qp, struct ee_context *context,
                                   const struct wire_packet *packet, uint64_t now_ps)
{
    struct context_user *user = qp->context_user;
    uint64_t seq = request_sequence_find(&qp->requester.sequence, packet->psn);
    if (context->holder != qp || !seq)
        return;
    uint32_t code = packet->syndrome & WIRE_SYNDROME_CODE_MASK;
    uint32_t kind = packet->syndrome - code;
    bool is_acknowledge = wire_operation(packet->opcode) == WIRE_ACKNOWLEDGE;
    if (user->is_resyncing) {
        if (!is_acknowledge || kind != WIRE_ACK)
            return;
        user->is_resyncing = context->needs_resync = false;
        restart_at(qp, seq + 1);
    } else if (!is_acknowledge || kind != WIRE_RNR_NAK) {
        completer_receive(qp, packet, now_ps);
    } else if (wr_traits(user->request) & WR_USES_RECEIVE) {
        step_aside(qp, code, now_ps);
    }
    context_review(qp);
}

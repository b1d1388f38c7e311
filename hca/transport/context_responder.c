/*
 * How an RD QP answers many end-to-end contexts. It has the responder state of one in hand, and the
 * others wait in their contexts. A bad request costs only its own message: the QP and the context
 * have other users.
 */
#include <stdlib.h>

#include "hca/transport/internal.h"

/* Receives that are done belong to the QP, whatever context they came by. */
static void take_in_hand(struct qp *qp, struct ee_context *context)
{
    struct context_user *user = qp->context_user;
    if (user->in_hand == context)
        return;
    struct responder old = qp->responder;
    if (user->in_hand)
        user->in_hand->parked = old;
    user->in_hand = context;
    qp->responder = context ? context->parked : (struct responder){0};
    qp->responder.first_done = old.first_done;
    qp->responder.last_done = old.last_done;
    qp->responder.has_heard = old.has_heard;
}

/* Puts in hand the next context, in turn, that has something to send. */
static void move_on(struct qp *qp)
{
    struct context_user *user = qp->context_user;
    if (!user->first_served)
        return;
    struct ee_context *start = user->in_hand ? user->in_hand : user->first_served;
    for (struct ee_context *context = start;;) {
        context = context->next_served ? context->next_served : user->first_served;
        const struct responder *state =
            context == user->in_hand ? &qp->responder : &context->parked;
        if (state->serving != state->read_count || state->sequence.ack_owed ||
            state->sequence.nak_owed) {
            take_in_hand(qp, context);
            if (responder_offer(qp) != QP_OFFERS_NOTHING)
                return;
        }
        if (context == start)
            return;
    }
}

static void move_on_if_idle(struct qp *qp)
{
    if (responder_offer(qp) == QP_OFFERS_NOTHING)
        move_on(qp);
}

/* The requester is done with the message in hand, one way or another. */
static void forget_message(struct qp *qp, enum wc_status status)
{
    struct responder *responder = &qp->responder;
    inbound_close_receive(qp, status);
    responder->open_traits = 0;
    responder->first_read = responder->serving = responder->read_count;
    responder->sequence.ack_owed = false;
    responder->sequence.nak_owed = 0;
}

static void dismiss(struct ee_context *context, enum wc_status status)
{
    struct qp *qp = context->server;
    take_in_hand(qp, context);
    forget_message(qp, status);
    free(qp->responder.slots);
    qp->responder.slots = NULL;
    qp->responder.slot_capacity = 0;
    take_in_hand(qp, NULL);
    struct ee_context **link = &qp->context_user->first_served;
    while (*link != context)
        link = &(*link)->next_served;
    *link = context->next_served;
    context->server = NULL;
}

QP_RARE void context_dismiss_all(struct qp *qp)
{
    while (qp->context_user->first_served)
        dismiss(qp->context_user->first_served, WC_WR_FLUSH_ERR);
}

static void serve(struct qp *qp, struct ee_context *context)
{
    struct qp *former = context->server;
    if (former && former != qp) {
        dismiss(context, WC_REM_ABORT_ERR);
        move_on(former);
        if (former->responder.first_done || responder_offer(former) != QP_OFFERS_NOTHING)
            former->device->wake(former);
    }
    if (former != qp) {
        context->server = qp;
        context->next_served = qp->context_user->first_served;
        qp->context_user->first_served = context;
    }
    take_in_hand(qp, context);
}

static enum psn_class classify(const struct qp *qp, struct ee_context *context,
                               const struct wire_packet *packet)
{
    const struct qp *server = context->server;
    if (!context->parked.sequence.expected)
        context->parked.sequence.expected = seq_from_first_psn(qp->attributes.rq_psn);
    const struct responder *state =
        server && server->context_user->in_hand == context ? &server->responder : &context->parked;
    return response_sequence_classify(&state->sequence, packet->psn,
                                      wire_traits(packet->opcode) & WIRE_IS_READ);
}

static void resync(struct qp *qp, struct ee_context *context, uint32_t psn)
{
    struct response_sequence *sequence = &qp->responder.sequence;
    forget_message(qp, WC_REM_ABORT_ERR);
    sequence->expected += psn_distance(seq_psn(sequence->expected), psn) + 1;
    sequence->silent = false;
    sequence->ack_owed = true;
    context->refusal = 0;
}

/* Where RC would enter ERR. */
static void contain_fault(struct qp *qp)
{
    struct responder *responder = &qp->responder;
    qp->context_user->fault = responder->fault;
    inbound_close_receive(qp, responder_receive_status(qp));
    responder->fault = FAULT_NONE;
    responder->open_traits = 0;
}

/*
 * A refusal stands until the RESYNC, even one for want of a receive. Otherwise a stray copy could
 * carry out a message that its requester has abandoned, and will send anew.
 */
static bool take_expected(struct qp *qp, struct ee_context *context,
                          const struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    uint64_t expected = responder->sequence.expected;
    if (context->refusal) {
        responder->sequence.nak_owed = context->refusal;
        return true;
    }
    if (wire_traits(packet->opcode) & WIRE_STARTS && !responder->open_traits)
        forget_message(qp, WC_REM_ABORT_ERR);
    if (packet->qkey != qp->attributes.qkey) {
        responder->fault = FAULT_QKEY;
        responder->sequence.nak_owed = WIRE_NAK_INVALID_RD_REQUEST;
    } else if (!responder_receive(qp, packet)) {
        return false;
    }
    if (responder->fault)
        contain_fault(qp);
    if (responder->sequence.expected == expected) {
        context->refusal = responder->sequence.nak_owed;
        responder->sequence.silent = true;
    }
    return true;
}

QP_RARE bool context_take_request(struct qp *qp, struct ee_context *context,
                                  const struct wire_packet *packet)
{
    struct context_user *user = qp->context_user;
    enum psn_class class = classify(qp, context, packet);
    bool has_memory = true;
    user->arrival = class == PSN_DUPLICATE ? ARRIVAL_DUPLICATE : ARRIVAL_EARLY;
    /* If the context has gone on to another QP, nobody waits for an answer to this. */
    if (class == PSN_DUPLICATE && context->server != qp)
        return true;
    serve(qp, context);
    if (class != PSN_DUPLICATE)
        context->requester_qp = packet->source_qp;
    if (class != PSN_DUPLICATE && wire_operation(packet->opcode) == WIRE_RESYNC) {
        resync(qp, context, packet->psn);
        user->arrival = ARRIVAL_TAKEN;
    } else if (class == PSN_EXPECTED) {
        has_memory = take_expected(qp, context, packet);
        user->arrival = !context->refusal             ? ARRIVAL_TAKEN
                        : context->refusal < WIRE_NAK ? ARRIVAL_NO_RECEIVE
                                                      : ARRIVAL_REFUSED;
    } else {
        has_memory = responder_receive(qp, packet);
    }
    move_on_if_idle(qp);
    return has_memory;
}

QP_RARE struct qp_outgoing context_pull_response(struct qp *qp, struct wire_packet *packet)
{
    struct ee_context *context = qp->context_user->answered = qp->context_user->in_hand;
    struct qp_outgoing outgoing = responder_pull(qp, packet);
    if (qp->responder.fault)
        contain_fault(qp);
    packet->opcode |= WIRE_RD;
    packet->ee_context = context->number;
    packet->dest_qp = context->requester_qp;
    move_on(qp);
    return outgoing;
}

QP_RARE void context_note_commit(struct qp *qp, uint64_t original)
{
    struct context_user *user = qp->context_user;
    struct ee_context *in_hand = user->in_hand;
    for (struct ee_context *context = user->first_served; context; context = context->next_served) {
        if (context == in_hand || context->parked.serving == context->parked.read_count)
            continue;
        take_in_hand(qp, context);
        read_slots_note_commit(qp, original);
    }
    take_in_hand(qp, in_hand);
    move_on_if_idle(qp);
}

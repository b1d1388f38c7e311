#include "hca/transport/internal.h"

/* E3 to E7 and E10. The receive in use gets the status; with none, or no status, the event is
 * raised. */
static const struct {
    uint8_t nak; /* 0 for none */
    enum wc_status receive_status;
    enum qp_event event;
} fatal_faults[RESPONDER_FAULT_COUNT] = {
    [FAULT_MISALIGNED] = {WIRE_NAK_INVALID_REQUEST, WC_SUCCESS, QP_EVENT_ACCESS_ERR},
    [FAULT_READ_DEPTH] = {WIRE_NAK_INVALID_REQUEST, WC_SUCCESS, QP_EVENT_ACCESS_ERR},
    [FAULT_WRITE_LENGTH] = {WIRE_NAK_INVALID_REQUEST, WC_SUCCESS, QP_EVENT_ACCESS_ERR},
    [FAULT_RECEIVE_LENGTH] = {WIRE_NAK_INVALID_REQUEST, WC_LOC_LEN_ERR, QP_EVENT_NONE},
    [FAULT_OPCODE] = {WIRE_NAK_INVALID_REQUEST, WC_REM_INV_REQ_ERR, QP_EVENT_REQ_ERR},
    [FAULT_PACKET_SIZE] = {WIRE_NAK_INVALID_REQUEST, WC_REM_INV_REQ_ERR, QP_EVENT_REQ_ERR},
    [FAULT_ACCESS_FLAGS] = {WIRE_NAK_INVALID_REQUEST, WC_REM_INV_REQ_ERR, QP_EVENT_REQ_ERR},
    [FAULT_REMOTE_KEY] = {WIRE_NAK_REMOTE_ACCESS, WC_LOC_ACCESS_ERR, QP_EVENT_ACCESS_ERR},
    [FAULT_RECEIVE_KEY] = {WIRE_NAK_REMOTE_OPERATIONAL, WC_LOC_PROT_ERR, QP_EVENT_NONE},
    [FAULT_INVALIDATE] = {0, WC_LOC_ACCESS_ERR, QP_EVENT_NONE},
};

void responder_break(struct qp *qp)
{
    enum responder_fault fault = qp->responder.fault;
    if (qp->responder.receive && fatal_faults[fault].receive_status)
        inbound_close_receive(qp, fatal_faults[fault].receive_status);
    else
        qp_raise(qp, fatal_faults[fault].event);
    qp_enter_error(qp);
}

enum wc_status responder_receive_status(const struct qp *qp)
{
    enum wc_status status = fatal_faults[qp->responder.fault].receive_status;
    return status ? status : WC_REM_INV_REQ_ERR;
}

static void refuse(struct response_sequence *sequence, uint8_t syndrome)
{
    sequence->nak_owed = syndrome;
    sequence->silent = true;
}

/* A fatal NAK goes out behind the responses that are already owed, and then the QP enters ERR. */
static void turn_down(struct qp *qp, enum responder_fault fault)
{
    struct responder *responder = &qp->responder;
    if (fault == FAULT_NO_RECEIVE) {
        refuse(&responder->sequence, WIRE_RNR_NAK | qp->attributes.min_rnr_timer); /* R12 */
        return;
    }
    responder->fault = (uint8_t)fault;
    responder->sequence.nak_owed = fatal_faults[fault].nak;
    if (!fatal_faults[fault].nak)
        responder_break(qp);
}

static void accept(struct qp *qp, const struct wire_packet *packet)
{
    struct response_sequence *sequence = &qp->responder.sequence;
    uint32_t traits = wire_traits(packet->opcode);
    sequence->expected += request_psn_count(qp, packet);
    sequence->msn = psn_add(sequence->msn, !!(traits & WIRE_ENDS));
    sequence->silent = false;
    sequence->nak_owed = 0; /* if it has not left yet, it is out of date */
    if (traits & (WIRE_IS_READ | WIRE_IS_ATOMIC))
        sequence->ack_owed = false; /* its response will say as much (R6) */
    else
        sequence->ack_owed |= packet->ack_request;
}

static enum responder_fault check_question(struct qp *qp, const struct wire_packet *packet)
{
    bool is_atomic = wire_traits(packet->opcode) & WIRE_IS_ATOMIC;
    struct qp_span span = remote_span(packet);
    if (is_atomic && span.address % WIRE_ATOMIC_BYTES)
        return FAULT_MISALIGNED;
    if (!read_slots_has_room(qp))
        return FAULT_READ_DEPTH; /* R14 */
    return qp_permits(qp, &span, is_atomic ? QP_REMOTE_ATOMIC : QP_REMOTE_READ) ? FAULT_NONE
                                                                                : FAULT_REMOTE_KEY;
}

static bool take_expected(struct qp *qp, const struct wire_packet *packet)
{
    bool is_question = wire_traits(packet->opcode) & (WIRE_IS_READ | WIRE_IS_ATOMIC);
    enum responder_fault fault = inbound_check_form(qp, packet);
    if (!fault)
        fault = is_question ? check_question(qp, packet) : inbound_take(qp, packet);
    if (fault)
        turn_down(qp, fault);
    else if (!is_question || read_slots_accept(qp, packet))
        accept(qp, packet);
    else
        return false;
    return true;
}

/* R16. */
static bool take_duplicate(struct qp *qp, const struct wire_packet *packet, uint32_t traits)
{
    struct response_sequence *sequence = &qp->responder.sequence;
    if (traits & (WIRE_IS_READ | WIRE_IS_ATOMIC))
        return read_slots_repeat(qp, packet,
                                 sequence->expected -
                                     psn_distance(packet->psn, seq_psn(sequence->expected)));
    sequence->ack_owed |= traits && packet->ack_request;
    return true;
}

bool responder_receive(struct qp *qp, const struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    if (responder->fault)
        return true;
    uint32_t traits = wire_traits(packet->opcode);
    enum psn_class psn_class =
        response_sequence_classify(&responder->sequence, packet->psn, traits & WIRE_IS_READ);
    if (psn_class == PSN_EXPECTED)
        return take_expected(qp, packet);
    if (psn_class == PSN_DUPLICATE)
        return take_duplicate(qp, packet, traits);
    if (!responder->sequence.silent)
        refuse(&responder->sequence, WIRE_NAK_SEQUENCE);
    return true;
}

void qp_receives_posted(struct qp *qp, uint32_t count)
{
    uint32_t every = qp->device->advertise_credits_every;
    if (!every || qp->service != WIRE_RC || !qp_is_receiving(qp) ||
        qp->device->count_receives(qp) == RECEIVES_UNLIMITED)
        return;
    qp->responder.unadvertised_receives += count;
    qp->responder.sequence.ack_owed |= qp->responder.unadvertised_receives >= every; /* K5 */
}

/* Responses leave in PSN order (R5), so an ACK or NAK waits behind every Read. */
enum qp_offer responder_offer(const struct qp *qp)
{
    const struct responder *responder = &qp->responder;
    if (selective_has_answer(qp))
        return QP_OFFERS_MESSAGE;
    if (responder->serving != responder->read_count)
        return read_slots_can_respond(qp) ? QP_OFFERS_MESSAGE : QP_OFFERS_NOTHING;
    return responder->sequence.ack_owed || responder->sequence.nak_owed ? QP_OFFERS_ACKNOWLEDGE
                                                                        : QP_OFFERS_NOTHING;
}

static void build_acknowledge(struct response_sequence *sequence, struct wire_packet *packet)
{
    packet->opcode = WIRE_ACKNOWLEDGE;
    packet->syndrome = sequence->nak_owed;
    packet->psn = seq_psn(sequence->nak_owed ? sequence->expected : sequence->expected - 1);
    packet->msn = sequence->msn;
    sequence->ack_owed = false;
    sequence->nak_owed = 0;
}

/* The MSN does not count a Send that is half in, so its receive still counts as a credit. */
static uint8_t advertise_credits(struct qp *qp)
{
    uint32_t receives = qp->device->count_receives(qp);
    qp->responder.unadvertised_receives = 0;
    return credit_code(receives + (receives != RECEIVES_UNLIMITED && qp->responder.receive));
}

struct qp_outgoing responder_pull(struct qp *qp, struct wire_packet *packet)
{
    struct qp_outgoing outgoing = {0};
    if (selective_has_answer(qp)) {
        outgoing = selective_pull_answer(qp, packet);
    } else if (qp->responder.serving != qp->responder.read_count) {
        outgoing = read_slots_pull(qp, packet);
    } else {
        build_acknowledge(&qp->responder.sequence, packet);
        if (qp->attributes.is_selective)
            selective_report(qp, packet);
    }
    if (wire_traits(packet->opcode) & WIRE_HAS_AETH && packet->syndrome == WIRE_ACK)
        packet->syndrome = advertise_credits(qp);
    return outgoing;
}

void responder_response_left(struct qp *qp, const struct wire_packet *packet)
{
    if (packet->opcode != WIRE_ACKNOWLEDGE) {
        if (wire_traits(packet->opcode) & WIRE_ENDS)
            read_slots_release(qp, packet->psn);
    } else if (packet->syndrome > WIRE_NAK_SEQUENCE && qp->responder.fault) {
        responder_break(qp);
    }
}

#include "hca/transport/internal.h"

#define TIMEOUT_UNIT_PS UINT64_C(4096000)
#define RNR_UNIT_PS UINT64_C(10000000)

uint64_t qp_timeout_ps(const struct qp *qp)
{
    uint8_t exponent = qp->attributes.timeout;
    if (exponent == 0)
        return TRANSPORT_NEVER;
    if (exponent < qp->device->min_timeout)
        exponent = qp->device->min_timeout;
    return (TIMEOUT_UNIT_PS << exponent) * qp->device->timeout_factor;
}

/* Code 0 comes after 31, as the longest. */
uint64_t qp_rnr_wait_ps(uint32_t code)
{
    return RNR_UNIT_PS * half_octave_value(code ? code : 32);
}

/* The timer runs only while the responder owes a response (R9). */
static void restart_timer(struct qp *qp, uint64_t now_ps)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    uint64_t timeout_ps =
        sequence->oldest < sequence->due_end ? qp_timeout_ps(qp) : TRANSPORT_NEVER;
    sequence->deadline_ps = timeout_ps == TRANSPORT_NEVER ? TRANSPORT_NEVER : now_ps + timeout_ps;
}

void completer_request_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    /* After an RNR NAK all is sent again, unless the responder keeps it. */
    if (!packet->ack_request || (sequence->rnr_waiting && !repeats_selectively(qp)))
        return;
    /* Answers may have come since it was pulled, so judge by the last PSN that it stands for. */
    uint64_t last =
        request_sequence_find(sequence, psn_add(packet->psn, request_psn_count(qp, packet) - 1));
    if (last >= sequence->due_end)
        sequence->due_end = last + 1;
    if (sequence->deadline_ps == TRANSPORT_NEVER)
        restart_timer(qp, now_ps);
}

/* The oldest request gets the status, and those behind it are flushed (E12). */
static void fail(struct qp *qp, enum wc_status status)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    qp->requester.unanswered->status = status;
    if (qp->service == WIRE_RC) {
        qp_enter_error(qp);
        return;
    }
    sequence->deadline_ps = TRANSPORT_NEVER;
    sequence->rnr_waiting = false;
    qp->requester.reads_outstanding = 0;
    /* Q4: it goes on receiving, and can be brought back to RTS. */
    qp->state = QP_SQE;
    qp->requester.is_draining = false;
    sequence->oldest = sequence->next = sequence->high_end;
}

static void succeed(struct qp *qp)
{
    struct requester *requester = &qp->requester;
    struct send_request *request = requester->unanswered;
    uint32_t traits = wr_traits(request);
    request->status = WC_SUCCESS;
    request->commit_ticket = qp->commits[QP_REQUESTER].issued;
    requester->reads_outstanding -= !!(traits & WR_IS_ANSWERED);
    requester->credits.done = request->receive_number;
    requester->credits.done_msn += !(traits & WR_IS_LOCAL);
    requester->unanswered = request->next;
}

void completer_finish_local(struct qp *qp)
{
    struct requester *requester = &qp->requester;
    while (requester->unanswered && requester->unanswered->end_seq &&
           wr_traits(requester->unanswered) & WR_IS_LOCAL)
        succeed(qp);
    const struct send_request *request = requester->unanswered;
    if (request && request->local_error) {
        fail(qp, request->local_error);
    } else if (requester->is_draining && !(request && request->end_seq)) {
        requester->is_draining = false;
        if (qp->attributes.tells_of_drain)
            qp_raise(qp, QP_EVENT_SQ_DRAINED);
    }
}

/* R4. */
void completer_go_back(struct qp *qp)
{
    struct requester *requester = &qp->requester;
    requester->sending = requester->unanswered;
    requester->sequence.next = requester->sequence.due_end = requester->sequence.oldest;
    requester->sequence.deadline_ps = TRANSPORT_NEVER;
    requester->sequence.rnr_waiting = false;
}

/* Timeouts, sequence NAKs and implicit NAKs all draw on one count (R11). */
bool completer_spend_retry(struct qp *qp, bool has_timed_out)
{
    qp->requester.sequence.has_timed_out = has_timed_out;
    if (qp->requester.sequence.retries_left == 0) {
        fail(qp, WC_RETRY_EXC_ERR);
        return false;
    }
    qp->requester.sequence.retries_left--;
    return true;
}

/* With selective repeat, what a response shows to be missing is not this file's business. */
static void retry(struct qp *qp, bool has_timed_out)
{
    if ((has_timed_out || !repeats_selectively(qp)) && completer_spend_retry(qp, has_timed_out))
        completer_go_back(qp);
}

/* The responder has dropped the oldest packet and, unless it is selective, all that followed. */
static void repeat_refused(struct qp *qp)
{
    if (!selective_repeat_oldest(qp))
        completer_go_back(qp);
}

/* R12. */
void completer_wait_for_receiver(struct qp *qp, uint32_t timer_code, uint64_t now_ps)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    if (sequence->rnr_waiting)
        return;
    if (sequence->rnr_retries_left == 0) {
        fail(qp, WC_RNR_RETRY_EXC_ERR);
        return;
    }
    if (qp->attributes.rnr_retry != QP_RNR_RETRY_FOR_EVER)
        sequence->rnr_retries_left--;
    repeat_refused(qp);
    sequence->rnr_waiting = true;
    sequence->refused_ps = now_ps;
    sequence->deadline_ps = now_ps + qp_rnr_wait_ps(timer_code);
}

void completer_expire(struct qp *qp, uint64_t now_ps)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    if (now_ps < sequence->deadline_ps)
        return;
    sequence->gap_reported = false;
    if (sequence->rnr_waiting)
        repeat_refused(qp);
    else
        retry(qp, true);
}

/* Everything before `seq`, which lies within the oldest request or just past it, is settled. */
static void advance(struct qp *qp, uint64_t seq, uint64_t now_ps)
{
    struct requester *requester = &qp->requester;
    struct request_sequence *sequence = &requester->sequence;
    sequence->oldest = seq;
    sequence->refused_ps = 0;
    sequence->retries_left = qp->attributes.retry_cnt;
    sequence->rnr_retries_left = qp->attributes.rnr_retry;
    sequence->gap_reported = sequence->rnr_waiting = false;
    restart_timer(qp, now_ps);
    if (seq == requester->unanswered->end_seq) {
        succeed(qp);
        completer_finish_local(qp);
    }
    /* A late response can settle packets that it was about to send again (R7). */
    if (sequence->next <= seq) {
        sequence->next = seq;
        requester->sending = requester->unanswered;
    }
}

/*
 * Any response vouches for the Sends and Writes before `end`. A Read or atomic completes only by
 * its own responses, so one that is passed over has lost some: that is an implicit NAK, and gives
 * false (R6).
 */
bool completer_acknowledge_before(struct qp *qp, uint64_t end, uint64_t now_ps)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    while (sequence->oldest < end && qp_is_sending(qp)) {
        const struct send_request *request = qp->requester.unanswered;
        if (wr_traits(request) & WR_IS_ANSWERED) {
            /* The responses that were already behind this one tell of the same loss. */
            if (!sequence->gap_reported)
                retry(qp, false);
            sequence->gap_reported = true;
            return false;
        }
        advance(qp, end < request->end_seq ? end : request->end_seq, now_ps);
    }
    return qp_is_sending(qp);
}

void qp_packet_gone(struct qp *qp, uint32_t psn, uint64_t now_ps)
{
    assert(!wire_is_reliable(qp->service));
    uint64_t seq = request_sequence_find(&qp->requester.sequence, psn);
    if (seq)
        completer_acknowledge_before(qp, seq + 1, now_ps);
}

static void take_acknowledge(struct qp *qp, uint8_t syndrome, uint64_t seq, uint64_t now_ps)
{
    static const enum wc_status fatal[] = {
        [WIRE_NAK_INVALID_REQUEST - WIRE_NAK] = WC_REM_INV_REQ_ERR,
        [WIRE_NAK_REMOTE_ACCESS - WIRE_NAK] = WC_REM_ACCESS_ERR,
        [WIRE_NAK_REMOTE_OPERATIONAL - WIRE_NAK] = WC_REM_OP_ERR,
        [WIRE_NAK_INVALID_RD_REQUEST - WIRE_NAK] = WC_REM_INV_RD_REQ_ERR,
    };
    uint8_t last_nak =
        qp->service == WIRE_RD ? WIRE_NAK_INVALID_RD_REQUEST : WIRE_NAK_REMOTE_OPERATIONAL;
    uint32_t code = syndrome & WIRE_SYNDROME_CODE_MASK;
    uint32_t kind = syndrome - code;
    if (kind == WIRE_ACK) {
        completer_acknowledge_before(qp, seq + 1, now_ps);
        return;
    }
    bool is_reserved = kind != WIRE_RNR_NAK && (kind != WIRE_NAK || syndrome > last_nak);
    if (is_reserved || !completer_acknowledge_before(qp, seq, now_ps))
        return;
    if (kind == WIRE_RNR_NAK)
        completer_wait_for_receiver(qp, code, now_ps);
    else if (syndrome != WIRE_NAK_SEQUENCE)
        fail(qp, fatal[code]);
    else if (!qp->requester.sequence.rnr_waiting)
        retry(qp, false);
}

/* E9. */
static enum wc_status check_answer(const struct send_request *request, const struct qp_span *target,
                                   const struct wire_packet *packet, uint64_t seq)
{
    uint32_t traits = wire_traits(packet->opcode);
    if (traits & WIRE_IS_ATOMIC)
        return wr_traits(request) & WR_IS_ATOMIC ? WC_SUCCESS : WC_BAD_RESP_ERR;
    if (request->opcode != WR_RDMA_READ)
        return WC_BAD_RESP_ERR;
    if (packet->payload_bytes != target->bytes)
        return WC_LOC_LEN_ERR;
    /* First may come anywhere, because the answer to a repeated Read starts afresh (R17). */
    bool starts_well = seq > request->first_seq || traits & WIRE_STARTS;
    /* With selective repeat, so may Last. */
    bool ends_well = seq + 1 == request->end_seq ? traits & WIRE_ENDS
                                                 : !(traits & WIRE_ENDS) || packet->is_selective;
    return starts_well && ends_well ? WC_SUCCESS : WC_BAD_RESP_ERR;
}

static void take_answer(struct qp *qp, const struct wire_packet *packet, uint64_t seq,
                        uint64_t now_ps)
{
    if (!completer_acknowledge_before(qp, seq, now_ps))
        return;
    const struct send_request *request = qp->requester.unanswered;
    struct qp_span target =
        packet_part(whole_buffer(request), seq - request->first_seq, qp->attributes.path_mtu);
    enum wc_status status = check_answer(request, &target, packet, seq);
    if (status == WC_SUCCESS && !qp_permits(qp, &target, QP_LOCAL_WRITE))
        status = WC_LOC_PROT_ERR; /* E8 */
    if (status != WC_SUCCESS) {
        fail(qp, status);
        return;
    }
    /* The simulated hosts are little-endian. */
    uint8_t original[WIRE_ATOMIC_BYTES];
    for (uint32_t i = 0; i < WIRE_ATOMIC_BYTES; i++)
        original[i] = (uint8_t)(packet->swap_add >> 8 * i);
    qp_place(qp, QP_REQUESTER, &target,
             wr_traits(request) & WR_IS_ATOMIC ? original : packet->payload);
    advance(qp, seq + 1, now_ps);
}

void completer_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    uint64_t seq = request_sequence_find(&qp->requester.sequence, packet->psn);
    if (seq && wire_operation(packet->opcode) == WIRE_ACKNOWLEDGE)
        take_acknowledge(qp, packet->syndrome, seq, now_ps);
    else if (seq)
        take_answer(qp, packet, seq, now_ps);
    /* A duplicate ACK still brings credits (R7), and so does one that comes before RTS. */
    bool is_known =
        seq || qp->state == QP_RTR ||
        psn_distance(packet->psn, seq_psn(qp->requester.sequence.oldest)) - 1 < PSN_HALF_RANGE;
    if (is_known && wire_traits(packet->opcode) & WIRE_HAS_AETH &&
        packet->syndrome <= WIRE_ACK_UNLIMITED_CREDITS)
        receive_credits_update(&qp->requester.credits, packet->syndrome, packet->msn);
}

struct send_request *qp_take_send_completion(struct qp *qp)
{
    struct requester *requester = &qp->requester;
    struct send_request *request = requester->first;
    const struct commit_count *commits = &qp->commits[QP_REQUESTER];
    if (!request || commits->done < request->commit_ticket)
        return NULL;
    if (request == requester->unanswered) {
        /* Even a failed Read gives its buffer back only when nothing more will be written to it. */
        if (qp_is_sending(qp) || commits->done < commits->issued)
            return NULL;
        requester->unanswered = requester->sending = request->next;
    }
    requester->first = request->next;
    return request;
}

#include "hca/transport/internal.h"

/* With this bit set, a request asks for its QP's own Q_Key (T2). */
#define QKEY_OF_THE_QP UINT32_C(0x80000000)

void qp_post_send(struct qp *qp, struct send_request *request)
{
    assert(qp->state >= QP_RTS && request->opcode < WR_OPCODE_COUNT);
    struct requester *requester = &qp->requester;
    request->next = NULL;
    request->first_seq = request->end_seq = request->commit_ticket = 0;
    request->status = WC_WR_FLUSH_ERR; /* unless something else becomes of it */
    request->local_error = WC_SUCCESS;
    requester->credits.posted += !!(wr_traits(request) & WR_USES_RECEIVE);
    request->receive_number = requester->credits.posted;
    *(requester->first ? &requester->last->next : &requester->first) = request;
    requester->last = request;
    if (!requester->unanswered)
        requester->unanswered = request;
    if (!requester->sending)
        requester->sending = request;
    if (qp->service == WIRE_RD)
        context_review(qp);
}

static uint32_t psn_count(const struct qp *qp, const struct send_request *request)
{
    return wr_traits(request) & WR_IS_LOCAL
               ? 0
               : wire_packet_count(request->bytes, qp->attributes.path_mtu);
}

/* The faults that a request has of itself, whatever the keys and the peer. */
static enum wc_status check_form(const struct qp *qp, const struct send_request *request)
{
    uint32_t traits = wr_traits(request);
    if (traits & WR_IS_LOCAL)
        return qp->service == WIRE_UD ? WC_LOC_QP_OP_ERR : WC_SUCCESS;
    if (!wire_opcode_exists(qp->service | wr_opcodes[request->opcode].operations.only))
        return WC_LOC_QP_OP_ERR;
    if (traits & WR_IS_ATOMIC)
        return request->bytes == WIRE_ATOMIC_BYTES ? WC_SUCCESS : WC_LOC_LEN_ERR;
    uint32_t most_bytes = qp->service == WIRE_UD ? qp->attributes.path_mtu : WIRE_MAX_MESSAGE_BYTES;
    return request->bytes <= most_bytes ? WC_SUCCESS : WC_LOC_LEN_ERR;
}

/* Beyond half the PSN space, new packets could not be told from duplicates (R1). */
static uint32_t window_psns(const struct qp *qp)
{
    return qp->attributes.is_selective ? (uint32_t)WIRE_SELECTIVE_WINDOW : (uint32_t)PSN_HALF_RANGE;
}

/* O3. */
static bool fence_holds(const struct qp *qp, const struct send_request *request)
{
    const struct commit_count *commits = &qp->commits[QP_REQUESTER];
    if (request->opcode == WR_LOCAL_INV && qp->requester.unanswered != request)
        return true;
    return qp->requester.reads_outstanding || commits->done < commits->issued;
}

/* A request that waits here blocks everything behind it. One that is sent again has passed. */
static enum qp_wait wait_to_start(const struct qp *qp, const struct send_request *request)
{
    const struct requester *requester = &qp->requester;
    if (qp->state != QP_RTS)
        return QP_WAITS_FOR_RTS;
    if (request->fence && fence_holds(qp, request))
        return QP_WAITS_FOR_FENCE;
    if (!(wr_traits(request) & WR_IS_ANSWERED) || check_form(qp, request) != WC_SUCCESS)
        return QP_WAITS_FOR_PORT;
    if (requester->reads_outstanding >= qp->attributes.max_rd_atomic)
        return QP_WAITS_FOR_READ_DEPTH; /* R14 */
    uint64_t end = requester->sequence.next + psn_count(qp, request);
    return end - requester->sequence.oldest > PSN_HALF_RANGE ? QP_WAITS_FOR_RESPONSE
                                                             : QP_WAITS_FOR_PORT;
}

enum qp_wait requester_wait(const struct qp *qp)
{
    const struct requester *requester = &qp->requester;
    const struct request_sequence *sequence = &requester->sequence;
    const struct send_request *request = requester->sending;
    if (sequence->rnr_waiting)
        return QP_WAITS_FOR_RNR_TIMER;
    if (!request || request->local_error || sequence->next - sequence->oldest >= window_psns(qp))
        return QP_WAITS_FOR_RESPONSE;
    if (sequence->next == requester->credits.probe_end && sequence->oldest < sequence->next &&
        !qp->attributes.ignores_credits &&
        !receive_credits_cover(&requester->credits, requester->credits.probe_number))
        return QP_WAITS_FOR_CREDITS;
    return request->end_seq ? QP_WAITS_FOR_PORT : wait_to_start(qp, request);
}

/* The buffer of a Read or an atomic is not checked until its data is back. */
static enum wc_status start(struct qp *qp, struct send_request *request)
{
    enum wc_status status = check_form(qp, request);
    if (status != WC_SUCCESS)
        return status;
    uint32_t traits = wr_traits(request);
    struct qp_span buffer = whole_buffer(request);
    if (traits & WR_CARRIES_PAYLOAD && !qp_permits(qp, &buffer, QP_LOCAL_READ))
        return WC_LOC_PROT_ERR;
    if (traits & WR_IS_LOCAL && !qp->device->execute_local(qp, request))
        return WC_MW_BIND_ERR;
    request->first_seq = qp->requester.sequence.next;
    request->end_seq = request->first_seq + psn_count(qp, request);
    qp->requester.reads_outstanding += !!(traits & WR_IS_ANSWERED);
    return WC_SUCCESS;
}

/* A Read takes a PSN for each response (R2). A repeat asks only for what is missing (R17). */
static inline void build_question(const struct qp *qp, const struct send_request *request,
                                  uint64_t seq, struct wire_packet *packet)
{
    uint32_t offset = (uint32_t)(seq - request->first_seq) * qp->attributes.path_mtu;
    packet->opcode = wr_opcodes[request->opcode].operations.only;
    packet->ack_request = true;
    packet->virtual_address = request->remote_address + offset;
    packet->rkey = request->rkey;
    if (request->opcode == WR_RDMA_READ) {
        packet->dma_bytes = request->bytes - offset;
    } else {
        packet->swap_add = request->swap_add;
        packet->compare = request->compare;
    }
}

/* Without a credit, a request goes only as far as the packet that needs the receive (K4). */
static bool probes_for_receive(struct qp *qp, const struct send_request *request, uint32_t traits)
{
    struct receive_credits *credits = &qp->requester.credits;
    bool needs_receive = traits & (traits & WIRE_IS_SEND ? WIRE_STARTS : WIRE_HAS_IMMEDIATE);
    if (!needs_receive || qp->attributes.ignores_credits ||
        receive_credits_cover(credits, request->receive_number))
        return false;
    credits->probe_number = request->receive_number;
    credits->probe_end = qp->requester.sequence.next;
    return true;
}

/* Returns the packet's traits. */
static inline uint32_t describe_segment(const struct qp *qp, const struct send_request *request,
                                        uint64_t seq, struct wire_packet *packet)
{
    bool starts = seq == request->first_seq;
    bool ends = seq + 1 == request->end_seq;
    packet->opcode =
        qp->service | segment_operation(wr_opcodes[request->opcode].operations, starts, ends);
    uint32_t traits = wire_traits(packet->opcode);
    if (traits & WIRE_HAS_RETH) {
        packet->virtual_address = request->remote_address;
        packet->rkey = request->rkey;
        packet->dma_bytes = request->bytes;
    }
    if (traits & (WIRE_HAS_IMMEDIATE | WIRE_HAS_IETH))
        packet->immediate = request->immediate;
    packet->solicited = ends && request->solicited && wr_traits(request) & WR_USES_RECEIVE;
    return traits;
}

void requester_address(const struct qp *qp, const struct send_request *request,
                       struct wire_packet *packet)
{
    packet->dest_qp = request->remote_qp;
    packet->source_qp = qp->number;
    packet->qkey =
        request->remote_qkey & QKEY_OF_THE_QP ? qp->attributes.qkey : request->remote_qkey;
}

static void build_segment(struct qp *qp, const struct send_request *request,
                          struct wire_packet *packet)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    uint32_t traits = describe_segment(qp, request, sequence->next++, packet);
    if (qp->service == WIRE_UD)
        requester_address(qp, request, packet);
    /* R5. A packet that fills the PSN window must ask too, or nothing would ever open it. */
    packet->ack_request = wire_is_reliable(qp->service) &&
                          (probes_for_receive(qp, request, traits) || traits & WIRE_ENDS ||
                           sequence->unasked_packets + 1 >= qp->device->ack_every ||
                           sequence->next - sequence->oldest == window_psns(qp));
}

/* Binds and invalidates that were done before going back are not done again. */
static void move_past(struct requester *requester, const struct send_request *request)
{
    requester->sending = request->next;
    while (requester->sending && requester->sending->end_seq &&
           wr_traits(requester->sending) & WR_IS_LOCAL)
        requester->sending = requester->sending->next;
}

struct qp_outgoing requester_pull(struct qp *qp, struct wire_packet *packet)
{
    struct requester *requester = &qp->requester;
    struct request_sequence *sequence = &requester->sequence;
    struct send_request *request = requester->sending;
    uint32_t traits = wr_traits(request);
    struct qp_outgoing outgoing = {.source.send = request,
                                   .resent = sequence->next < sequence->high_end};
    bool is_new = !request->end_seq;
    if (is_new)
        request->local_error = start(qp, request);
    if (!request->local_error && traits & WR_CARRIES_PAYLOAD) {
        outgoing.source = packet_part(whole_buffer(request), sequence->next - request->first_seq,
                                      qp->attributes.path_mtu);
        /* The region may have been deregistered since the request started. */
        if (!is_new && !qp_permits(qp, &outgoing.source, QP_LOCAL_READ))
            request->local_error = WC_LOC_PROT_ERR;
    }
    if (request->local_error || traits & WR_IS_LOCAL) {
        if (!request->local_error)
            move_past(requester, request);
        completer_finish_local(qp);
        return (struct qp_outgoing){.is_void = true};
    }
    packet->psn = seq_psn(sequence->next);
    if (traits & WR_IS_ANSWERED) {
        build_question(qp, request, sequence->next, packet);
        sequence->next = request->end_seq;
    } else {
        build_segment(qp, request, packet);
    }
    sequence->unasked_packets = packet->ack_request ? 0 : sequence->unasked_packets + 1;
    if (sequence->next > sequence->high_end)
        sequence->high_end = sequence->next;
    if (sequence->next == request->end_seq)
        move_past(requester, request);
    return outgoing;
}

struct qp_outgoing requester_repeat(struct qp *qp, struct send_request *request, uint64_t seq,
                                    uint64_t end, struct wire_packet *packet)
{
    struct qp_outgoing outgoing = {.source.send = request, .resent = true};
    uint32_t mtu_bytes = qp->attributes.path_mtu;
    packet->psn = seq_psn(seq);
    packet->ack_request = true;
    if (wr_traits(request) & WR_IS_ANSWERED) {
        build_question(qp, request, seq, packet);
        if (end < request->end_seq)
            packet->dma_bytes = (uint32_t)(end - seq) * mtu_bytes;
        return outgoing;
    }
    describe_segment(qp, request, seq, packet);
    outgoing.source = packet_part(whole_buffer(request), seq - request->first_seq, mtu_bytes);
    if (qp_permits(qp, &outgoing.source, QP_LOCAL_READ))
        return outgoing;
    request->local_error = WC_LOC_PROT_ERR;
    completer_finish_local(qp);
    return (struct qp_outgoing){.is_void = true};
}

#include "hca/transport/internal.h"

void qp_post_send(struct qp *qp, struct send_request *request)
{
    assert(request->local.bytes <= WIRE_MAX_MESSAGE_BYTES);
    struct requester *requester = &qp->requester;
    request->next = NULL;
    request->first_seq = request->end_seq = request->commit_ticket = 0;
    request->status = WC_WR_FLUSH_ERR; /* unless something else becomes of it */
    *(requester->first ? &requester->last->next : &requester->first) = request;
    requester->last = request;
    if (!requester->unanswered)
        requester->unanswered = request;
    if (!requester->sending)
        requester->sending = request;
}

static uint32_t psn_count(const struct qp *qp, const struct send_request *request)
{
    return wire_packet_count(request->local.bytes, qp->attributes.path_mtu);
}

enum qp_wait requester_wait(const struct qp *qp)
{
    const struct requester *requester = &qp->requester;
    const struct request_sequence *sequence = &requester->sequence;
    const struct send_request *request = requester->sending;
    if (!request)
        return QP_WAITS_FOR_RESPONSE;
    if (sequence->rnr_waiting)
        return QP_WAITS_FOR_RNR_TIMER;
    uint32_t new_psns = 1;
    if (request->opcode == WR_RDMA_READ && !request->end_seq) {
        /* It blocks everything behind it (R14). One that is sent again still has its place. */
        if (requester->reads_outstanding >= qp->attributes.max_rd_atomic)
            return QP_WAITS_FOR_READ_DEPTH;
        new_psns = psn_count(qp, request);
    }
    /* Beyond half the PSN space, new packets could not be told from duplicates (R1). */
    if (sequence->next + new_psns - sequence->oldest > PSN_HALF_RANGE)
        return QP_WAITS_FOR_RESPONSE;
    return QP_WAITS_FOR_PORT;
}

/* A Read takes a PSN for each response (R2). A repeat asks only for what is missing (R17). */
static void build_read(struct qp *qp, const struct send_request *request,
                       struct wire_packet *packet)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    uint32_t offset = (uint32_t)(sequence->next - request->first_seq) * qp->attributes.path_mtu;
    packet->opcode = WIRE_RDMA_READ_REQUEST;
    packet->ack_request = true;
    packet->virtual_address = request->remote_address + offset;
    packet->rkey = request->rkey;
    packet->dma_bytes = request->local.bytes - offset;
    sequence->next = request->end_seq;
}

static struct sge build_segment(struct qp *qp, const struct send_request *request,
                                struct wire_packet *packet)
{
    static const struct segment_opcodes opcodes[] = {
        [WR_SEND] = {WIRE_SEND_FIRST, WIRE_SEND_MIDDLE, WIRE_SEND_LAST, WIRE_SEND_ONLY},
        [WR_RDMA_WRITE] = {WIRE_RDMA_WRITE_FIRST, WIRE_RDMA_WRITE_MIDDLE, WIRE_RDMA_WRITE_LAST,
                           WIRE_RDMA_WRITE_ONLY},
    };
    struct request_sequence *sequence = &qp->requester.sequence;
    uint64_t index = sequence->next++ - request->first_seq;
    bool ends = sequence->next == request->end_seq;
    packet->opcode = segment_opcode(opcodes[request->opcode], index == 0, ends);
    if (wire_traits(packet->opcode) & WIRE_HAS_RETH) {
        packet->virtual_address = request->remote_address;
        packet->rkey = request->rkey;
        packet->dma_bytes = request->local.bytes;
    }
    /* R5. A packet that fills the PSN window must ask too, or nothing would ever open it. */
    packet->ack_request = ends || sequence->unasked_packets + 1 >= qp->device->ack_every ||
                          sequence->next - sequence->oldest == PSN_HALF_RANGE;
    return packet_part(request->local, index, qp->attributes.path_mtu);
}

struct qp_outgoing requester_pull(struct qp *qp, struct wire_packet *packet)
{
    struct requester *requester = &qp->requester;
    struct request_sequence *sequence = &requester->sequence;
    struct send_request *request = requester->sending;
    if (!request->end_seq) {
        request->first_seq = sequence->next;
        request->end_seq = sequence->next + psn_count(qp, request);
        requester->reads_outstanding += request->opcode == WR_RDMA_READ;
    }
    struct qp_outgoing outgoing = {.resent = sequence->next < sequence->high_end};
    packet->psn = seq_psn(sequence->next);
    if (request->opcode == WR_RDMA_READ)
        build_read(qp, request, packet);
    else
        outgoing.source = build_segment(qp, request, packet);
    sequence->unasked_packets = packet->ack_request ? 0 : sequence->unasked_packets + 1;
    if (sequence->next > sequence->high_end)
        sequence->high_end = sequence->next;
    if (sequence->next == request->end_seq)
        requester->sending = request->next;
    return outgoing;
}

/* What an adapter needs in order to tolerate packets that have overtaken others. */
#include "hca/transport/internal.h"

/* A response is early if taking it now would pass over the answer to a Read or an atomic (R6). */
static uint32_t response_early_by(const struct qp *qp, const struct wire_packet *packet)
{
    const struct request_sequence *sequence = &qp->requester.sequence;
    uint64_t seq = request_sequence_find(sequence, packet->psn);
    if (!seq || !qp->requester.reads_outstanding || !qp_is_sending(qp))
        return 0;
    uint64_t end = seq + (packet->opcode == WIRE_ACKNOWLEDGE &&
                          packet->syndrome <= WIRE_ACK_UNLIMITED_CREDITS);
    for (const struct send_request *request = qp->requester.unanswered; request && request->end_seq;
         request = request->next) {
        uint64_t awaited =
            request->first_seq > sequence->oldest ? request->first_seq : sequence->oldest;
        if (awaited >= end)
            break;
        if (wr_traits(request) & WR_IS_ANSWERED)
            return (uint32_t)(end - awaited);
    }
    return 0;
}

uint32_t qp_early_by(const struct qp *qp, const struct wire_packet *packet)
{
    const struct response_sequence *sequence = &qp->responder.sequence;
    uint32_t traits = wire_traits(packet->opcode);
    if (!qp_is_receiving(qp) || qp->service != WIRE_RC || wire_service(packet->opcode) != WIRE_RC)
        return 0;
    if (traits & WIRE_IS_RESPONSE)
        return response_early_by(qp, packet);
    bool is_ahead =
        !qp->responder.fault &&
        response_sequence_classify(sequence, packet->psn, traits & WIRE_IS_READ) == PSN_AHEAD;
    return is_ahead ? psn_distance(seq_psn(sequence->expected), packet->psn) : 0;
}

bool qp_place_early(struct qp *qp, const struct wire_packet *packet,
                    const struct wire_packet *start)
{
    const struct responder *responder = &qp->responder;
    uint32_t traits = wire_traits(packet->opcode);
    if (traits & WIRE_STARTS)
        start = packet;
    uint32_t start_traits = start ? wire_traits(start->opcode) : responder->open_traits;
    /* Whatever takes a receive has to wait its turn. */
    if (!(traits & start_traits & WIRE_IS_WRITE) || traits & WIRE_HAS_IMMEDIATE ||
        !(qp->attributes.access & QP_REMOTE_WRITE))
        return false;
    struct qp_span message = start ? remote_span(start) : room_span(qp);
    uint32_t index =
        psn_distance(start ? start->psn : seq_psn(responder->sequence.expected), packet->psn);
    if (index >= wire_packet_count(message.bytes, qp->attributes.path_mtu))
        return false;
    struct qp_span part = packet_part(message, index, qp->attributes.path_mtu);
    if (part.bytes != packet->payload_bytes || !qp_permits(qp, &message, QP_REMOTE_WRITE))
        return false;
    qp_place(qp, QP_RESPONDER, &part, packet->payload);
    return true;
}

bool qp_receive_placed(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps)
{
    qp->responder.skips_placing = true;
    bool has_memory = qp_receive(qp, packet, now_ps);
    qp->responder.skips_placing = false;
    return has_memory;
}

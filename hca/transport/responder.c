#include "hca/transport/internal.h"

/* The NAK goes out behind the responses that are already owed, and then the QP enters ERR. */
static void fail(struct responder *responder, uint8_t syndrome)
{
    responder->sequence.nak_owed = syndrome;
    responder->failing = true;
}

static void refuse(struct response_sequence *sequence, uint8_t syndrome)
{
    sequence->nak_owed = syndrome;
    sequence->silent = true;
}

static void accept(struct response_sequence *sequence, uint32_t psn_count, bool ends_message)
{
    sequence->expected += psn_count;
    sequence->msn = psn_add(sequence->msn, ends_message);
    sequence->silent = false;
    sequence->nak_owed = 0; /* if it has not left yet, it is out of date */
}

void responder_close_receive(struct qp *qp, enum wc_status status)
{
    struct responder *responder = &qp->responder;
    struct receive_request *receive = responder->receive;
    if (!receive)
        return;
    responder->receive = NULL;
    receive->status = status;
    receive->byte_len = receive->local.bytes - responder->room.bytes;
    receive->commit_ticket = qp->commits[QP_RESPONDER].issued;
    receive->next = NULL;
    *(responder->first_done ? &responder->last_done->next : &responder->first_done) = receive;
    responder->last_done = receive;
}

struct receive_request *qp_take_receive_completion(struct qp *qp)
{
    struct receive_request *receive = qp->responder.first_done;
    if (!receive || qp->commits[QP_RESPONDER].done < receive->commit_ticket)
        return NULL;
    qp->responder.first_done = receive->next;
    return receive;
}

/* The opcode follows from the one before it, and the payload has a length that it allows (W4). */
static bool is_well_formed(const struct qp *qp, const struct wire_packet *packet, uint32_t traits)
{
    uint32_t open_traits = qp->responder.open_traits;
    if (!traits || (traits & WIRE_STARTS ? open_traits != 0 : !(traits & open_traits)))
        return false;
    if (traits & WIRE_HAS_RETH && packet->dma_bytes > WIRE_MAX_MESSAGE_BYTES)
        return false;
    if (traits & WIRE_IS_READ)
        return packet->payload_bytes == 0;
    if (!(traits & WIRE_ENDS))
        return packet->payload_bytes == qp->attributes.path_mtu;
    return packet->payload_bytes <= qp->attributes.path_mtu &&
           (packet->payload_bytes > 0 || traits & WIRE_STARTS);
}

/* Returns false, with an RNR NAK owed, if a Send finds no receive (R12). */
static bool open_message(struct qp *qp, const struct wire_packet *packet, uint32_t traits)
{
    struct responder *responder = &qp->responder;
    if (traits & WIRE_IS_WRITE) {
        responder->room = (struct sge){packet->virtual_address, packet->dma_bytes, packet->rkey};
    } else {
        responder->receive = qp->device->take_receive(qp);
        if (!responder->receive) {
            refuse(&responder->sequence, WIRE_RNR_NAK | qp->attributes.min_rnr_timer);
            return false;
        }
        responder->room = responder->receive->local;
    }
    responder->open_traits = traits & (WIRE_IS_SEND | WIRE_IS_WRITE);
    return true;
}

/* A Send may fall short of its receive. A Write must be just as long as it said. */
static bool fits(const struct responder *responder, const struct wire_packet *packet,
                 uint32_t traits)
{
    if (traits & WIRE_IS_SEND)
        return packet->payload_bytes <= responder->room.bytes;
    return traits & WIRE_ENDS ? packet->payload_bytes == responder->room.bytes
                              : packet->payload_bytes < responder->room.bytes;
}

static void place_segment(struct qp *qp, const struct wire_packet *packet)
{
    struct sge *room = &qp->responder.room;
    qp_place(qp, QP_RESPONDER, &(struct sge){room->address, packet->payload_bytes, room->key},
             packet);
    room->address += packet->payload_bytes;
    room->bytes -= packet->payload_bytes;
}

static void take_segment(struct qp *qp, const struct wire_packet *packet, uint32_t traits)
{
    struct responder *responder = &qp->responder;
    if (traits & WIRE_STARTS && !open_message(qp, packet, traits))
        return;
    if (!fits(responder, packet, traits)) {
        responder_close_receive(qp, WC_LOC_LEN_ERR);
        fail(responder, WIRE_NAK_INVALID_REQUEST);
        return;
    }
    place_segment(qp, packet);
    accept(&responder->sequence, 1, traits & WIRE_ENDS);
    responder->sequence.ack_owed |= packet->ack_request;
    if (traits & WIRE_ENDS) {
        responder->open_traits = 0;
        responder_close_receive(qp, WC_SUCCESS);
    }
}

static bool take_read(struct qp *qp, const struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    enum slot_outcome outcome = read_slots_accept(qp, packet);
    if (outcome == SLOT_NONE_FREE)
        fail(responder, WIRE_NAK_INVALID_REQUEST); /* R14 */
    if (outcome == SLOT_TAKEN) {
        accept(&responder->sequence, wire_packet_count(packet->dma_bytes, qp->attributes.path_mtu),
               true);
        responder->sequence.ack_owed = false; /* its response will say as much (R6) */
    }
    return outcome != SLOT_NO_MEMORY;
}

/* R16. */
static void take_duplicate(struct qp *qp, const struct wire_packet *packet, uint32_t traits)
{
    struct response_sequence *sequence = &qp->responder.sequence;
    if (traits & WIRE_IS_READ)
        read_slots_repeat(qp, packet,
                          sequence->expected -
                              psn_distance(packet->psn, seq_psn(sequence->expected)));
    else if (traits)
        sequence->ack_owed |= packet->ack_request;
}

bool responder_receive(struct qp *qp, const struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    if (responder->failing)
        return true;
    uint32_t traits = wire_traits(packet->opcode);
    enum psn_class psn_class =
        response_sequence_classify(&responder->sequence, packet->psn, traits & WIRE_IS_READ);
    if (psn_class == PSN_DUPLICATE) {
        take_duplicate(qp, packet, traits);
    } else if (psn_class == PSN_AHEAD) {
        if (!responder->sequence.silent)
            refuse(&responder->sequence, WIRE_NAK_SEQUENCE);
    } else if (!is_well_formed(qp, packet, traits)) {
        responder_close_receive(qp, WC_REM_INV_REQ_ERR);
        fail(responder, WIRE_NAK_INVALID_REQUEST);
    } else if (traits & WIRE_IS_READ) {
        return take_read(qp, packet);
    } else {
        take_segment(qp, packet, traits);
    }
    return true;
}

/* Responses leave in PSN order (R5), so an ACK or NAK waits behind every Read. */
enum qp_offer responder_offer(const struct qp *qp)
{
    const struct responder *responder = &qp->responder;
    if (responder->serving != responder->read_count)
        return read_slots_can_respond(qp) ? QP_OFFERS_MESSAGE : QP_OFFERS_NOTHING;
    return responder->sequence.ack_owed || responder->sequence.nak_owed ? QP_OFFERS_ACKNOWLEDGE
                                                                        : QP_OFFERS_NOTHING;
}

struct qp_outgoing responder_pull(struct qp *qp, struct wire_packet *packet)
{
    struct response_sequence *sequence = &qp->responder.sequence;
    if (qp->responder.serving != qp->responder.read_count)
        return read_slots_pull(qp, packet);
    packet->opcode = WIRE_ACKNOWLEDGE;
    packet->syndrome = sequence->nak_owed ? sequence->nak_owed : WIRE_ACK_UNLIMITED_CREDITS;
    packet->psn = seq_psn(sequence->nak_owed ? sequence->expected : sequence->expected - 1);
    packet->msn = sequence->msn;
    sequence->ack_owed = false;
    sequence->nak_owed = 0;
    return (struct qp_outgoing){0};
}

void responder_response_left(struct qp *qp, const struct wire_packet *packet)
{
    if (packet->opcode != WIRE_ACKNOWLEDGE) {
        if (wire_traits(packet->opcode) & WIRE_ENDS)
            read_slots_release(qp, packet->psn);
    } else if (packet->syndrome > WIRE_NAK_SEQUENCE) {
        qp_enter_error(qp);
    }
}

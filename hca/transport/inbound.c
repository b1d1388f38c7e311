#include "hca/transport/internal.h"
#include "model/wire/ethernet.h"

void inbound_close_receive(struct qp *qp, enum wc_status status)
{
    struct responder *responder = &qp->responder;
    struct receive_request *receive = responder->receive;
    if (!receive)
        return;
    responder->receive = NULL;
    receive->status = status;
    receive->byte_len = responder->message_bytes;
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

static bool has_fitting_payload(const struct qp *qp, const struct wire_packet *packet,
                                uint32_t traits)
{
    if (traits & (WIRE_IS_READ | WIRE_IS_ATOMIC))
        return packet->payload_bytes == 0;
    if (!(traits & WIRE_ENDS))
        return packet->payload_bytes == qp->attributes.path_mtu;
    return packet->payload_bytes <= qp->attributes.path_mtu &&
           (packet->payload_bytes > 0 || traits & WIRE_STARTS);
}

static uint32_t access_needed(uint32_t traits)
{
    if (traits & WIRE_IS_WRITE)
        return QP_REMOTE_WRITE;
    if (traits & WIRE_IS_READ)
        return QP_REMOTE_READ;
    return traits & WIRE_IS_ATOMIC ? QP_REMOTE_ATOMIC : 0;
}

/* The opcode follows from the one before, the payload suits it (W4), and the QP allows it (M1). */
enum responder_fault inbound_check_form(const struct qp *qp, const struct wire_packet *packet)
{
    uint32_t traits = wire_traits(packet->opcode);
    uint32_t open_traits = qp->responder.open_traits;
    if (!wire_opcode_exists(packet->opcode) ||
        (traits & WIRE_STARTS ? open_traits != 0 : !(traits & open_traits)))
        return FAULT_OPCODE;
    if (!has_fitting_payload(qp, packet, traits) ||
        (traits & WIRE_HAS_RETH && packet->dma_bytes > WIRE_MAX_MESSAGE_BYTES))
        return FAULT_PACKET_SIZE;
    return access_needed(traits) & ~qp->attributes.access ? FAULT_ACCESS_FLAGS : FAULT_NONE;
}

/* A datagram's receive keeps room for a GRH, whether or not there is one (T2). */
static uint32_t reserved_bytes(const struct qp *qp)
{
    return qp->service == WIRE_UD ? WIRE_GRH_BYTES : 0;
}

/* On UC, the receive of an abandoned message serves the next (T1). */
static bool get_receive(struct qp *qp, const struct wire_packet *packet)
{
    uint32_t least_bytes = qp->service == WIRE_UD ? reserved_bytes(qp) + packet->payload_bytes : 0;
    if (!qp->responder.receive)
        qp->responder.receive = qp->device->take_receive(qp, packet, least_bytes);
    return qp->responder.receive != NULL;
}

static enum responder_fault open_message(struct qp *qp, const struct wire_packet *packet,
                                         uint32_t traits)
{
    struct responder *responder = &qp->responder;
    uint32_t offset = reserved_bytes(qp);
    responder->open_traits = (uint16_t)(traits & (WIRE_IS_SEND | WIRE_IS_WRITE));
    responder->message_bytes = offset;
    bool is_send = traits & WIRE_IS_SEND;
    responder->room.address = is_send ? offset : packet->virtual_address;
    responder->room.bytes = is_send ? responder->receive->bytes - offset : packet->dma_bytes;
    responder->room.rkey = packet->rkey;
    struct qp_span room = room_span(qp);
    return is_send || qp_permits(qp, &room, QP_REMOTE_WRITE) ? FAULT_NONE : FAULT_REMOTE_KEY;
}

/* Keys are checked for each packet, since one can die in the middle of a message. */
static enum responder_fault check_segment(struct qp *qp, const struct qp_span *part,
                                          uint32_t traits)
{
    uint32_t room_bytes = qp->responder.room.bytes;
    if (traits & WIRE_IS_SEND) {
        if (part->bytes > room_bytes)
            return FAULT_RECEIVE_LENGTH;
        return qp_permits(qp, part, QP_LOCAL_WRITE) ? FAULT_NONE : FAULT_RECEIVE_KEY;
    }
    if (traits & WIRE_ENDS ? part->bytes != room_bytes : part->bytes >= room_bytes)
        return FAULT_WRITE_LENGTH;
    return traits & WIRE_STARTS || qp_permits(qp, part, QP_REMOTE_WRITE) ? FAULT_NONE
                                                                         : FAULT_REMOTE_KEY;
}

static void close_message(struct qp *qp, const struct wire_packet *packet, uint32_t traits)
{
    struct receive_request *receive = qp->responder.receive;
    qp->responder.open_traits = 0;
    if (!(traits & (WIRE_IS_SEND | WIRE_HAS_IMMEDIATE)))
        return;
    receive->last_traits = traits;
    receive->immediate = packet->immediate;
    receive->solicited = packet->solicited;
    inbound_close_receive(qp, WC_SUCCESS);
}

/* T2 */
static enum responder_fault place_grh(struct qp *qp, const struct wire_packet *packet)
{
    struct qp_span head = {.receive = qp->responder.receive, .bytes = WIRE_GRH_BYTES};
    if (!qp_permits(qp, &head, QP_LOCAL_WRITE))
        return FAULT_RECEIVE_KEY;
    uint8_t bytes[WIRE_GRH_BYTES];
    (packet->grh->is_ip ? ethernet_encode_grh : wire_encode_grh)(packet, bytes);
    qp_place(qp, QP_RESPONDER, &head, bytes);
    return FAULT_NONE;
}

/* For a well-formed packet of a Send or a Write. FAULT_NO_RECEIVE leaves everything as it was. */
enum responder_fault inbound_take(struct qp *qp, const struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    uint32_t traits = wire_traits(packet->opcode);
    if (traits & (WIRE_IS_SEND | WIRE_HAS_IMMEDIATE) && !get_receive(qp, packet))
        return FAULT_NO_RECEIVE;
    enum responder_fault fault =
        traits & WIRE_STARTS ? open_message(qp, packet, traits) : FAULT_NONE;
    struct qp_span part = room_span(qp);
    part.bytes = packet->payload_bytes;
    if (!fault)
        fault = check_segment(qp, &part, traits);
    if (!fault && packet->grh && qp->service == WIRE_UD)
        fault = place_grh(qp, packet);
    if (fault)
        return fault;
    if (!responder->skips_placing)
        qp_place(qp, QP_RESPONDER, &part, packet->payload);
    responder->room.address += part.bytes;
    responder->room.bytes -= part.bytes;
    responder->message_bytes += part.bytes;
    if (traits & WIRE_HAS_IETH && !qp->device->invalidate(qp, packet->immediate))
        return FAULT_INVALIDATE;
    if (traits & WIRE_ENDS)
        close_message(qp, packet, traits);
    return FAULT_NONE;
}

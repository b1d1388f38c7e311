#include "hca/transport/internal.h"

/* T1: any First or Only packet sets the PSN afresh, and a gap abandons the message. */
static enum responder_fault check_connected(struct qp *qp, const struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    bool follows = packet->psn == seq_psn(responder->sequence.expected);
    if (!follows && !responder->drop_cause)
        responder->drop_cause = FAULT_GAP;
    if (wire_traits(packet->opcode) & WIRE_STARTS) {
        responder->open_traits = 0;
        responder->sequence.expected = seq_from_first_psn(packet->psn);
    } else if (!follows) {
        return FAULT_OPCODE;
    }
    responder->sequence.expected++;
    return inbound_check_form(qp, packet);
}

/* T2: PSNs mean nothing. */
static enum responder_fault check_datagram(const struct qp *qp, const struct wire_packet *packet)
{
    return packet->qkey == qp->attributes.qkey ? inbound_check_form(qp, packet) : FAULT_QKEY;
}

void unreliable_receive(struct qp *qp, const struct wire_packet *packet)
{
    enum responder_fault fault =
        qp->service == WIRE_UC ? check_connected(qp, packet) : check_datagram(qp, packet);
    if (!fault)
        fault = inbound_take(qp, packet);
    if (!fault)
        return;
    qp->responder.open_traits = 0;
    /* Only a fault of the receive itself is this end's to report. */
    if (fault == FAULT_RECEIVE_LENGTH || fault == FAULT_RECEIVE_KEY) {
        qp->responder.fault = (uint8_t)fault;
        responder_break(qp);
    } else if (fault != FAULT_OPCODE) {
        qp->responder.drop_cause = (uint8_t)fault;
    }
}

/* What the files of the core share with each other, and with nobody else. */
#ifndef IBTWIN_HCA_TRANSPORT_INTERNAL_H
#define IBTWIN_HCA_TRANSPORT_INTERNAL_H

#include <assert.h>
#include <stddef.h>

#include "hca/transport/qp.h"

/* qp.c */
void qp_enter_error(struct qp *qp);
void qp_place(struct qp *qp, enum qp_side side, const struct sge *target,
              const struct wire_packet *packet);

/* requester.c: turns send requests into packets. */
enum qp_wait requester_wait(const struct qp *qp);
struct qp_outgoing requester_pull(struct qp *qp, struct wire_packet *packet);

/* completer.c: takes responses and timeouts, and finishes or repeats requests. */
void completer_request_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);
void completer_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);

/* responder.c: takes the peer's requests. */
bool responder_receive(struct qp *qp, const struct wire_packet *packet);
void responder_close_receive(struct qp *qp, enum wc_status status);
enum qp_offer responder_offer(const struct qp *qp);
struct qp_outgoing responder_pull(struct qp *qp, struct wire_packet *packet);
void responder_response_left(struct qp *qp, const struct wire_packet *packet);

/* read_slots.c: the Reads that the responder holds and remembers. */
enum slot_outcome {
    SLOT_TAKEN,
    SLOT_NONE_FREE,
    SLOT_NO_MEMORY,
};
enum slot_outcome read_slots_accept(struct qp *qp, const struct wire_packet *request);
void read_slots_repeat(struct qp *qp, const struct wire_packet *request, uint64_t seq);
bool read_slots_can_respond(const struct qp *qp);
struct qp_outgoing read_slots_pull(struct qp *qp, struct wire_packet *packet);
void read_slots_release(struct qp *qp, uint32_t last_psn);

/* The part of a message that its packet number `index` carries. */
static inline struct sge packet_part(struct sge message, uint64_t index, uint32_t mtu_bytes)
{
    uint32_t offset = (uint32_t)index * mtu_bytes;
    uint32_t left = message.bytes - offset;
    return (struct sge){message.address + offset, left < mtu_bytes ? left : mtu_bytes, message.key};
}

/* The four opcodes of a kind of message. */
struct segment_opcodes {
    uint8_t first, middle, last, only;
};

static inline uint8_t segment_opcode(struct segment_opcodes opcodes, bool starts, bool ends)
{
    if (starts)
        return ends ? opcodes.only : opcodes.first;
    return ends ? opcodes.last : opcodes.middle;
}

#endif

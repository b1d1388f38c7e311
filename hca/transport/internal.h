/* What the files of the core share with each other, and with nobody else. */
#ifndef IBTWIN_HCA_TRANSPORT_INTERNAL_H
#define IBTWIN_HCA_TRANSPORT_INTERNAL_H

#include <assert.h>
#include <stddef.h>

#include "hca/transport/context.h"
#include "hca/transport/qp.h"
#include "hca/transport/selective.h"

/* qp.c: the state machine, and the way in. */
void qp_enter_error(struct qp *qp);
void qp_place(struct qp *qp, enum qp_side side, const struct qp_span *target, const uint8_t *bytes);

/* requester.c: turns send requests into packets. */
enum qp_wait requester_wait(const struct qp *qp);
struct qp_outgoing requester_pull(struct qp *qp, struct wire_packet *packet);
/* Fills in the destination and the DETH, which a datagram's request names. */
void requester_address(const struct qp *qp, const struct send_request *request,
                       struct wire_packet *packet);
/* The request packet for those PSNs, once more. Only a Read has more than one. */
struct qp_outgoing requester_repeat(struct qp *qp, struct send_request *request, uint64_t seq,
                                    uint64_t end, struct wire_packet *packet);

/* completer.c: takes responses and timeouts, and finishes or repeats requests. */
void completer_request_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);
void completer_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);
void completer_expire(struct qp *qp, uint64_t now_ps);
bool completer_acknowledge_before(struct qp *qp, uint64_t end, uint64_t now_ps);
/* False if there was none left, and the oldest request has failed. */
bool completer_spend_retry(struct qp *qp, bool has_timed_out);
void completer_wait_for_receiver(struct qp *qp, uint32_t timer_code, uint64_t now_ps);
void completer_go_back(struct qp *qp);
/* Finishes the oldest requests for as long as their outcome needs nothing from the peer. */
void completer_finish_local(struct qp *qp);

/* inbound.c: takes in Sends and Writes, for every service. */
enum responder_fault inbound_check_form(const struct qp *qp, const struct wire_packet *packet);
enum responder_fault inbound_take(struct qp *qp, const struct wire_packet *packet);
void inbound_close_receive(struct qp *qp, enum wc_status status);

/* responder.c: answers RC requests. */
bool responder_receive(struct qp *qp, const struct wire_packet *packet);
enum qp_offer responder_offer(const struct qp *qp);
struct qp_outgoing responder_pull(struct qp *qp, struct wire_packet *packet);
void responder_response_left(struct qp *qp, const struct wire_packet *packet);
/* Reports responder.fault, on the receive in use or as an event, and enters ERR. */
void responder_break(struct qp *qp);

/* What responder.fault makes of the receive in use. */
enum wc_status responder_receive_status(const struct qp *qp);

/* context_requester.c: RD. A review follows whatever may change the oldest request. */
void context_review(struct qp *qp);
void context_leave(struct qp *qp);
enum qp_wait context_wait(const struct qp *qp);
struct qp_outgoing context_pull_request(struct qp *qp, struct wire_packet *packet);
void context_take_response(struct qp *qp, struct ee_context *context,
                           const struct wire_packet *packet, uint64_t now_ps);

/* context_responder.c */
bool context_take_request(struct qp *qp, struct ee_context *context,
                          const struct wire_packet *packet);
struct qp_outgoing context_pull_response(struct qp *qp, struct wire_packet *packet);
void context_note_commit(struct qp *qp, uint64_t original);
void context_dismiss_all(struct qp *qp);

/* unreliable.c: takes UC and UD packets. */
void unreliable_receive(struct qp *qp, const struct wire_packet *packet);

/* read_slots.c: the Reads and atomics that the responder holds and remembers. */
bool read_slots_has_room(const struct qp *qp);
/* False when memory is out. */
bool read_slots_accept(struct qp *qp, const struct wire_packet *request);
bool read_slots_repeat(struct qp *qp, const struct wire_packet *request, uint64_t seq);
void read_slots_note_commit(struct qp *qp, uint64_t original);
bool read_slots_can_respond(const struct qp *qp);
/* Leaves the syndrome's credits to the caller. If the key has died since, the packet is a NAK. */
struct qp_outgoing read_slots_pull(struct qp *qp, struct wire_packet *packet);
void read_slots_release(struct qp *qp, uint32_t last_psn);

static inline void qp_raise(struct qp *qp, enum qp_event event)
{
    qp->events |= (uint8_t)(1U << event);
}

static inline bool qp_uses_contexts(const struct qp *qp)
{
    return qp->service == WIRE_RD && qp->context_user;
}

static inline bool qp_is_receiving(const struct qp *qp)
{
    return qp->state >= QP_RTR && qp->state != QP_ERR;
}

static inline bool qp_is_sending(const struct qp *qp)
{
    return qp->state == QP_RTS || qp->state == QP_SQD;
}

static inline bool qp_permits(struct qp *qp, const struct qp_span *span, enum qp_access access)
{
    return !span->bytes || qp->device->permits(qp, span, access);
}

/* What a Read, a Write or an atomic names at the responder. */
static inline struct qp_span remote_span(const struct wire_packet *request)
{
    bool is_atomic = wire_traits(request->opcode) & WIRE_IS_ATOMIC;
    return (struct qp_span){.address = request->virtual_address,
                            .bytes = is_atomic ? WIRE_ATOMIC_BYTES : request->dma_bytes,
                            .rkey = request->rkey};
}

/* The rest of the message that is coming in. */
static inline struct qp_span room_span(const struct qp *qp)
{
    const struct responder *responder = &qp->responder;
    return (struct qp_span){.receive =
                                responder->open_traits & WIRE_IS_SEND ? responder->receive : NULL,
                            .address = responder->room.address,
                            .bytes = responder->room.bytes,
                            .rkey = responder->room.rkey};
}

/* The PSNs that a request packet takes (R2). */
static inline uint32_t request_psn_count(const struct qp *qp, const struct wire_packet *request)
{
    return wire_operation(request->opcode) == WIRE_RDMA_READ_REQUEST
               ? wire_packet_count(request->dma_bytes, qp->attributes.path_mtu)
               : 1;
}

static inline struct qp_span whole_buffer(const struct send_request *request)
{
    return (struct qp_span){.send = request, .bytes = request->bytes};
}

/* The part of a message that its packet number `index` carries. */
static inline struct qp_span packet_part(struct qp_span message, uint64_t index, uint32_t mtu_bytes)
{
    uint32_t offset = (uint32_t)index * mtu_bytes;
    uint32_t left = message.bytes - offset;
    message.address += offset;
    message.bytes = left < mtu_bytes ? left : mtu_bytes;
    return message;
}

static inline uint8_t segment_operation(struct segment_operations operations, bool starts,
                                        bool ends)
{
    if (starts)
        return ends ? operations.only : operations.first;
    return ends ? operations.last : operations.middle;
}

static inline uint8_t read_response_operation(bool starts, bool ends)
{
    static const struct segment_operations operations = {
        WIRE_RDMA_READ_RESPONSE_FIRST, WIRE_RDMA_READ_RESPONSE_MIDDLE, WIRE_RDMA_READ_RESPONSE_LAST,
        WIRE_RDMA_READ_RESPONSE_ONLY};
    return segment_operation(operations, starts, ends);
}

/* 0, 1, 2, 3, 4, 6, 8, 12...: the scale of credit codes and of RNR timers (K2, R13). */
static inline uint32_t half_octave_value(uint32_t code)
{
    return code < 2 ? code : (2 + code % 2) << (code / 2 - 1);
}

#endif

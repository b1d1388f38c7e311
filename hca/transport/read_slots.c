#include <stdlib.h>

#include "hca/transport/internal.h"

struct read_slot {
    uint64_t first_seq, end_seq; /* of the request as it first came */
    uint64_t high_end;           /* just past the highest response ever pulled */
    /* The answer in hand, which a duplicate request starts again (R16). */
    struct qp_span source;
    uint64_t start_seq, next_seq;
    /* Earlier Writes must be in memory before a Read looks. An atomic waits for its own placement.
     */
    uint64_t commit_ticket;
    uint64_t original; /* an atomic's result, kept so that a duplicate is not executed */
    uint32_t msn;
    bool is_atomic;
    bool held; /* until its last response has left once */
};

static struct read_slot *slot_at(const struct responder *responder, uint64_t number)
{
    return &responder->slots[number & (responder->slot_capacity - 1U)];
}

/* The oldest request that would still be remembered beside a new one. */
static uint64_t first_kept(const struct qp *qp)
{
    const struct responder *responder = &qp->responder;
    uint32_t depth = qp->attributes.max_dest_rd_atomic;
    return responder->read_count - responder->first_read < depth
               ? responder->first_read
               : responder->read_count + 1 - depth;
}

bool read_slots_has_room(const struct qp *qp)
{
    if (qp->attributes.max_dest_rd_atomic == 0)
        return false; /* R15 */
    for (uint64_t number = qp->responder.first_read; number < first_kept(qp); number++)
        if (slot_at(&qp->responder, number)->held)
            return false;
    return true;
}

/* The depth is a limit, not an allocation. */
static bool grow(struct responder *responder)
{
    uint32_t capacity = responder->slot_capacity ? 2U * responder->slot_capacity : 1;
    struct read_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (uint64_t number = responder->first_read; number < responder->read_count; number++)
        slots[number & (capacity - 1)] = *slot_at(responder, number);
    free(responder->slots);
    responder->slots = slots;
    responder->slot_capacity = (uint16_t)capacity;
    return true;
}

static void skip_answered(struct responder *responder)
{
    for (; responder->serving < responder->read_count; responder->serving++) {
        const struct read_slot *slot = slot_at(responder, responder->serving);
        if (slot->next_seq != slot->end_seq)
            break;
    }
}

bool read_slots_accept(struct qp *qp, const struct wire_packet *request)
{
    struct responder *responder = &qp->responder;
    responder->first_read = first_kept(qp);
    /* A Read that is forgotten may have been getting a second answer, which nobody needs now. */
    if (responder->serving < responder->first_read) {
        responder->serving = responder->first_read;
        skip_answered(responder);
    }
    if (responder->read_count - responder->first_read == responder->slot_capacity &&
        !grow(responder))
        return false;
    uint64_t seq = responder->sequence.expected;
    struct commit_count *commits = &qp->commits[QP_RESPONDER];
    bool is_atomic = wire_traits(request->opcode) & WIRE_IS_ATOMIC;
    commits->issued += is_atomic;
    struct read_slot *slot = slot_at(responder, responder->read_count++);
    *slot = (struct read_slot){
        .first_seq = seq,
        .end_seq = seq + request_psn_count(qp, request),
        .source = remote_span(request),
        .start_seq = seq,
        .next_seq = seq,
        .commit_ticket = commits->issued,
        .msn = psn_add(responder->sequence.msn, 1),
        .is_atomic = is_atomic,
        .held = true,
    };
    if (is_atomic)
        commits->done += qp->device->execute_atomic(qp, request, &slot->original);
    return true;
}

void read_slots_note_commit(struct qp *qp, uint64_t original)
{
    const struct responder *responder = &qp->responder;
    for (uint64_t number = responder->serving; number < responder->read_count; number++) {
        struct read_slot *slot = slot_at(responder, number);
        if (slot->is_atomic && slot->commit_ticket == qp->commits[QP_RESPONDER].done)
            slot->original = original;
    }
}

static bool is_repeated_by(const struct qp *qp, const struct read_slot *slot,
                           const struct wire_packet *request, uint64_t seq)
{
    uint64_t end = seq + request_psn_count(qp, request);
    return slot->is_atomic == !!(wire_traits(request->opcode) & WIRE_IS_ATOMIC) &&
           seq >= slot->first_seq &&
           (end == slot->end_seq || (end < slot->end_seq && is_selective_request(qp, request)));
}

/* The first answer goes on meanwhile, and will bring whatever it has not reached yet. */
QP_RARE static bool repeat_part(struct qp *qp, const struct read_slot *slot,
                                const struct wire_packet *request, uint64_t seq)
{
    uint64_t end = seq_min(seq + request_psn_count(qp, request), slot->high_end);
    return end <= seq ||
           selective_queue_answer(qp, (struct repeated_answer){.source = remote_span(request),
                                                               .start_seq = seq,
                                                               .next_seq = seq,
                                                               .end_seq = end,
                                                               .original = slot->original,
                                                               .msn = slot->msn,
                                                               .is_atomic = slot->is_atomic});
}

/* A duplicate never draws a NAK: one that is unknown, or whose key has died, is dropped. */
bool read_slots_repeat(struct qp *qp, const struct wire_packet *request, uint64_t seq)
{
    struct responder *responder = &qp->responder;
    uint64_t number = responder->first_read;
    while (number < responder->read_count &&
           !is_repeated_by(qp, slot_at(responder, number), request, seq))
        number++;
    if (number == responder->read_count)
        return true;
    struct read_slot *slot = slot_at(responder, number);
    if (is_selective_request(qp, request))
        return repeat_part(qp, slot, request, seq);
    if (!slot->is_atomic) {
        struct qp_span source = remote_span(request);
        if (source.bytes > WIRE_MAX_MESSAGE_BYTES || !qp_permits(qp, &source, QP_REMOTE_READ))
            return true;
        slot->source = source;
        slot->commit_ticket = qp->commits[QP_RESPONDER].issued;
    }
    slot->start_seq = slot->next_seq = seq;
    if (number < responder->serving)
        responder->serving = number;
    return true;
}

bool read_slots_can_respond(const struct qp *qp)
{
    const struct responder *responder = &qp->responder;
    return qp->commits[QP_RESPONDER].done >= slot_at(responder, responder->serving)->commit_ticket;
}

/* The key died while the Read was being answered. */
static struct qp_outgoing break_off(struct responder *responder, struct read_slot *slot,
                                    struct wire_packet *packet)
{
    slot->next_seq = slot->end_seq;
    skip_answered(responder);
    if (!slot->held)
        return (struct qp_outgoing){.is_void = true};
    packet->opcode = WIRE_ACKNOWLEDGE;
    packet->syndrome = WIRE_NAK_REMOTE_ACCESS;
    packet->msn = psn_previous(slot->msn);
    responder->fault = FAULT_REMOTE_KEY;
    responder->serving = responder->read_count;
    responder->sequence.ack_owed = false;
    responder->sequence.nak_owed = 0;
    return (struct qp_outgoing){0};
}

struct qp_outgoing read_slots_pull(struct qp *qp, struct wire_packet *packet)
{
    struct responder *responder = &qp->responder;
    struct read_slot *slot = slot_at(responder, responder->serving);
    uint64_t seq = slot->next_seq++;
    struct qp_outgoing outgoing = {.resent = seq < slot->high_end};
    packet->psn = seq_psn(seq);
    if (slot->is_atomic) {
        packet->opcode = WIRE_ATOMIC_ACKNOWLEDGE;
        packet->swap_add = slot->original;
    } else {
        outgoing.source = packet_part(slot->source, seq - slot->start_seq, qp->attributes.path_mtu);
        if (!qp_permits(qp, &outgoing.source, QP_REMOTE_READ))
            return break_off(responder, slot, packet);
        packet->opcode = read_response_operation(seq == slot->start_seq, seq + 1 == slot->end_seq);
    }
    if (wire_traits(packet->opcode) & WIRE_HAS_AETH)
        packet->msn = slot->msn;
    if (!outgoing.resent)
        slot->high_end = seq + 1;
    if (slot->next_seq == slot->end_seq)
        skip_answered(responder);
    return outgoing;
}

void read_slots_release(struct qp *qp, uint32_t last_psn)
{
    /* It is nearly always the one just before the request being served, so look back from there. */
    const struct responder *responder = &qp->responder;
    uint64_t number = responder->serving;
    for (uint64_t left = responder->read_count - responder->first_read; left; left--) {
        number = (number == responder->first_read ? responder->read_count : number) - 1;
        struct read_slot *slot = slot_at(responder, number);
        if (slot->held && slot->high_end == slot->end_seq &&
            seq_psn(slot->end_seq - 1) == last_psn) {
            slot->held = false;
            return;
        }
    }
}

#include <stdlib.h>

#include "hca/transport/internal.h"

struct read_slot {
    uint64_t first_seq, end_seq; /* of the Read as it was first asked for */
    uint64_t high_end;           /* just past the highest response ever pulled */
    /* The answer in hand, which a duplicate request starts again (R16). */
    struct sge source;
    uint64_t start_seq, next_seq;
    uint64_t commit_ticket; /* earlier Writes must be in memory before it is read */
    uint32_t msn;
    bool held; /* until its last response has left once */
};

static struct read_slot *slot_at(const struct qp *qp, uint64_t number)
{
    return &qp->responder.slots[number % qp->attributes.max_dest_rd_atomic];
}

static uint64_t oldest_remembered(const struct qp *qp)
{
    uint64_t count = qp->responder.read_count;
    return count > qp->attributes.max_dest_rd_atomic ? count - qp->attributes.max_dest_rd_atomic
                                                     : 0;
}

/* The depth is a limit, not an allocation. Slots are not reused until all of them exist. */
static bool make_room(struct qp *qp)
{
    struct responder *responder = &qp->responder;
    uint32_t depth = qp->attributes.max_dest_rd_atomic;
    if (responder->read_count < responder->slot_capacity || responder->slot_capacity == depth)
        return true;
    uint32_t capacity = responder->slot_capacity ? 2 * responder->slot_capacity : 1;
    if (capacity > depth)
        capacity = depth;
    struct read_slot *slots = realloc(responder->slots, capacity * sizeof *slots);
    if (!slots)
        return false;
    responder->slots = slots;
    responder->slot_capacity = capacity;
    return true;
}

static void start_answer(const struct qp *qp, struct read_slot *slot,
                         const struct wire_packet *request, uint64_t seq)
{
    slot->source = (struct sge){request->virtual_address, request->dma_bytes, request->rkey};
    slot->start_seq = slot->next_seq = seq;
    slot->commit_ticket = qp->commits[QP_RESPONDER].issued;
}

static void skip_answered(struct qp *qp)
{
    struct responder *responder = &qp->responder;
    for (; responder->serving < responder->read_count; responder->serving++) {
        const struct read_slot *slot = slot_at(qp, responder->serving);
        if (slot->next_seq != slot->end_seq)
            break;
    }
}

enum slot_outcome read_slots_accept(struct qp *qp, const struct wire_packet *request)
{
    struct responder *responder = &qp->responder;
    uint32_t depth = qp->attributes.max_dest_rd_atomic;
    if (depth == 0 || (responder->read_count >= depth && slot_at(qp, responder->read_count)->held))
        return SLOT_NONE_FREE;
    if (!make_room(qp))
        return SLOT_NO_MEMORY;
    uint64_t seq = responder->sequence.expected;
    struct read_slot *slot = slot_at(qp, responder->read_count++);
    *slot = (struct read_slot){
        .first_seq = seq,
        .end_seq = seq + wire_packet_count(request->dma_bytes, qp->attributes.path_mtu),
        .msn = psn_add(responder->sequence.msn, 1),
        .held = true,
    };
    start_answer(qp, slot, request, seq);
    /* The Read just forgotten may have been getting a second answer, which nobody needs now. */
    if (responder->serving < oldest_remembered(qp)) {
        responder->serving++;
        skip_answered(qp);
    }
    return SLOT_TAKEN;
}

void read_slots_repeat(struct qp *qp, const struct wire_packet *request, uint64_t seq)
{
    struct responder *responder = &qp->responder;
    if (request->dma_bytes > WIRE_MAX_MESSAGE_BYTES)
        return;
    uint64_t end_seq = seq + wire_packet_count(request->dma_bytes, qp->attributes.path_mtu);
    for (uint64_t number = oldest_remembered(qp); number < responder->read_count; number++) {
        struct read_slot *slot = slot_at(qp, number);
        if (seq < slot->first_seq || end_seq != slot->end_seq)
            continue;
        start_answer(qp, slot, request, seq);
        if (number < responder->serving)
            responder->serving = number;
        return;
    }
}

bool read_slots_can_respond(const struct qp *qp)
{
    return qp->commits[QP_RESPONDER].done >= slot_at(qp, qp->responder.serving)->commit_ticket;
}

struct qp_outgoing read_slots_pull(struct qp *qp, struct wire_packet *packet)
{
    static const struct segment_opcodes opcodes = {
        WIRE_RDMA_READ_RESPONSE_FIRST, WIRE_RDMA_READ_RESPONSE_MIDDLE, WIRE_RDMA_READ_RESPONSE_LAST,
        WIRE_RDMA_READ_RESPONSE_ONLY};
    struct read_slot *slot = slot_at(qp, qp->responder.serving);
    uint64_t seq = slot->next_seq++;
    packet->opcode = segment_opcode(opcodes, seq == slot->start_seq, seq + 1 == slot->end_seq);
    packet->psn = seq_psn(seq);
    if (wire_traits(packet->opcode) & WIRE_HAS_AETH) {
        packet->syndrome = WIRE_ACK_UNLIMITED_CREDITS;
        packet->msn = slot->msn;
    }
    struct qp_outgoing outgoing = {
        packet_part(slot->source, seq - slot->start_seq, qp->attributes.path_mtu),
        .resent = seq < slot->high_end,
    };
    if (!outgoing.resent)
        slot->high_end = seq + 1;
    if (slot->next_seq == slot->end_seq)
        skip_answered(qp);
    return outgoing;
}

void read_slots_release(struct qp *qp, uint32_t last_psn)
{
    /* It is nearly always the one just before the Read being served, so look back from there. */
    const struct responder *responder = &qp->responder;
    uint64_t oldest = oldest_remembered(qp);
    uint64_t count = responder->read_count - oldest;
    for (uint64_t back = 1; back <= count; back++) {
        struct read_slot *slot =
            slot_at(qp, oldest + (responder->serving - oldest + count - back) % count);
        if (slot->held && slot->high_end == slot->end_seq &&
            seq_psn(slot->end_seq - 1) == last_psn) {
            slot->held = false;
            return;
        }
    }
}

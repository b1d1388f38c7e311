/* Selective repeat at the responder: it keeps early requests, and reports the gaps between them. */
#include <stdlib.h>

#include "hca/transport/internal.h"

static bool is_here(const struct selective_responder *own, uint64_t seq)
{
    const struct window_entry *entry = window_find(&own->window, seq);
    return entry && entry->is_here;
}

/* The first PSN from `seq` on that is here, or that is not; seen_end if there is none. */
static uint64_t find_next(const struct selective_responder *own, uint64_t seq, bool here)
{
    while (seq < own->seen_end && is_here(own, seq) != here)
        seq++;
    return seq_min(seq, own->seen_end);
}

/* With out_of_order, a Write need not wait for its turn. */
static void place_early(struct qp *qp, struct window_entry *entry, uint64_t seq)
{
    const struct window *window = &qp->selective->responder.window;
    uint64_t before = seq - 1;
    while (before > window->base && !window_find(window, before)->kept)
        before--;
    entry->start_seq = wire_traits(entry->kept->opcode) & WIRE_STARTS
                           ? seq
                           : window_find(window, before)->start_seq;
    const struct window_entry *start = window_find(window, entry->start_seq);
    entry->is_placed = qp_place_early(qp, entry->kept, start ? start->kept : NULL);
}

static bool keep(struct qp *qp, const struct wire_packet *packet, uint64_t seq)
{
    struct selective_responder *own = &qp->selective->responder;
    uint64_t limit = own->window.base + WIRE_SELECTIVE_WINDOW;
    qp->responder.sequence.ack_owed |= packet->ack_request;
    if (seq >= limit || is_here(own, seq) || packet->payload_bytes > WIRE_MAX_MTU_BYTES)
        return true;
    uint64_t end = seq_min(seq + request_psn_count(qp, packet), limit);
    if (!window_reach(&own->window, end))
        return false;
    struct window_entry *entry = window_find(&own->window, seq);
    entry->kept = qp->device->keep(qp, packet);
    if (!entry->kept)
        return false;
    for (uint64_t covered = seq; covered < end; covered++)
        window_find(&own->window, covered)->is_here = true;
    own->seen_end = seq_max(own->seen_end, end);
    if (qp->attributes.out_of_order)
        place_early(qp, entry, seq);
    return true;
}

static bool take_in_turn(struct qp *qp, const struct wire_packet *packet)
{
    struct selective_responder *own = &qp->selective->responder;
    uint64_t seq = qp->responder.sequence.expected;
    struct window_entry *entry = window_find(&own->window, seq);
    qp->responder.skips_placing |= entry && entry->is_placed;
    bool has_memory = responder_receive(qp, packet);
    qp->responder.skips_placing = false;
    if (qp->responder.sequence.expected != seq)
        return has_memory;
    /* It was refused, and its own NAK says so. It is a gap now, but not news. */
    if (entry)
        entry->is_here = false;
    own->seen_end = seq_max(own->seen_end, seq + 1);
    own->reported_end = seq_max(own->reported_end, seq + 1);
    own->has_echo = false;
    return has_memory;
}

QP_RARE bool selective_take_request(struct qp *qp, const struct wire_packet *packet)
{
    struct selective_responder *own = &qp->selective->responder;
    struct response_sequence *sequence = &qp->responder.sequence;
    if (qp->responder.fault)
        return true;
    window_slide(qp, &own->window, sequence->expected);
    enum psn_class class = response_sequence_classify(sequence, packet->psn,
                                                      wire_traits(packet->opcode) & WIRE_IS_READ);
    uint64_t seq = sequence->expected + psn_distance(seq_psn(sequence->expected), packet->psn);
    bool was_kept = class != PSN_DUPLICATE && is_here(own, seq);
    if (packet->is_repeat && !(was_kept && class == PSN_EXPECTED)) {
        own->has_echo = true;
        own->echo_psn = packet->psn;
        /* A repeat that was not needed comes from a requester that has missed some reports. */
        if (was_kept || class == PSN_DUPLICATE || qp->attributes.out_of_order)
            own->reported_end = 0;
    }
    bool has_memory = class == PSN_AHEAD      ? keep(qp, packet, seq)
                      : class == PSN_EXPECTED ? take_in_turn(qp, packet)
                                              : responder_receive(qp, packet);
    window_slide(qp, &own->window, sequence->expected);
    own->seen_end = seq_max(own->seen_end, sequence->expected);
    own->reported_end = find_next(own, seq_max(own->reported_end, sequence->expected), false);
    if (!qp->responder.fault)
        sequence->ack_owed |= own->has_echo || own->reported_end < own->seen_end;
    return has_memory;
}

/* The start of the gap to name beside the first: a new one if there is any. */
static uint64_t choose_gap(struct selective_responder *own, uint64_t first_gap_end)
{
    uint64_t start = find_next(own, seq_max(own->reported_end, first_gap_end), false);
    if (start < own->seen_end) {
        own->reported_end = find_next(own, find_next(own, start, true), false);
        return start;
    }
    own->reported_end = own->seen_end;
    start = find_next(own, seq_max(own->reminder_seq, first_gap_end), false);
    if (start == own->seen_end && own->reminder_seq > first_gap_end)
        start = find_next(own, first_gap_end, false);
    own->reminder_seq = find_next(own, start, true);
    return start;
}

QP_RARE void selective_report(struct qp *qp, struct wire_packet *packet)
{
    struct selective_responder *own = &qp->selective->responder;
    uint64_t expected = qp->responder.sequence.expected;
    if (packet->syndrome != WIRE_ACK || (own->seen_end <= expected && !own->has_echo))
        return;
    /* Only news is a NAK, since an ACK brings credits too. Among many paths, a gap is no news. */
    if (own->reported_end < own->seen_end && !is_here(own, expected) &&
        !qp->attributes.out_of_order) {
        packet->syndrome = WIRE_NAK_SEQUENCE;
        packet->psn = seq_psn(expected);
    }
    uint64_t first_gap_end = find_next(own, expected, true);
    uint64_t start = choose_gap(own, first_gap_end);
    gap_report_encode(
        &(struct gap_report){.first_gap_end = (uint16_t)(first_gap_end - expected),
                             .gap_start = (uint16_t)(start - expected),
                             .gap_end = (uint16_t)(find_next(own, start, true) - expected),
                             .seen_end = (uint16_t)(own->seen_end - expected),
                             .has_echo = own->has_echo,
                             .echo_psn = own->echo_psn},
        own->report);
    own->has_echo = false;
    packet->payload = own->report;
    packet->payload_bytes = WIRE_GAP_REPORT_BYTES;
    qp->responder.sequence.ack_owed = own->reported_end < own->seen_end;
}

QP_RARE bool selective_queue_answer(struct qp *qp, struct repeated_answer answer)
{
    struct selective_responder *own = &qp->selective->responder;
    if (own->answer_count == WIRE_SELECTIVE_WINDOW)
        return true;
    struct repeated_answer *queued = malloc(sizeof *queued);
    if (!queued)
        return false;
    *queued = answer;
    *(own->first_answer ? &own->last_answer->next : &own->first_answer) = queued;
    own->last_answer = queued;
    own->answer_count++;
    return true;
}

/* Each range is answered as a Read of its own, from First to Last. */
QP_RARE struct qp_outgoing selective_pull_answer(struct qp *qp, struct wire_packet *packet)
{
    struct selective_responder *own = &qp->selective->responder;
    struct repeated_answer *answer = own->first_answer;
    uint64_t seq = answer->next_seq++;
    struct qp_outgoing outgoing = {.resent = true};
    packet->psn = seq_psn(seq);
    if (answer->is_atomic) {
        packet->opcode = WIRE_ATOMIC_ACKNOWLEDGE;
        packet->swap_add = answer->original;
    } else {
        packet->opcode =
            read_response_operation(seq == answer->start_seq, seq + 1 == answer->end_seq);
        outgoing.source =
            packet_part(answer->source, seq - answer->start_seq, qp->attributes.path_mtu);
        if (!qp_permits(qp, &outgoing.source, QP_REMOTE_READ))
            outgoing = (struct qp_outgoing){.is_void = true}; /* a duplicate draws no NAK (R16) */
    }
    if (wire_traits(packet->opcode) & WIRE_HAS_AETH)
        packet->msn = answer->msn;
    if (outgoing.is_void || answer->next_seq == answer->end_seq) {
        own->first_answer = answer->next;
        own->answer_count--;
        free(answer);
    }
    return outgoing;
}

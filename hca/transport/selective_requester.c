/*
 * Selective repeat at the requester: it keeps early responses, and works out what has been lost.
 * One rule serves for first attempts and repeats alike: a packet is lost if it is missing although
 * one that was sent after it has arrived.
 */
#include "hca/transport/internal.h"

enum {
    ROUND_TRIPS = 2, /* of silence, for the short timer */
    PATIENT_ROUND_TRIPS = 32,
    /* The short timer must leave retries for the long one, which outlasts an outage. */
    MAX_HURRIES = 2,
    RETRIES_KEPT_FROM_HURRIES = 2,
};

/* By how many PSNs a packet may be overtaken without being lost. */
static uint32_t slack(const struct qp *qp)
{
    return qp->attributes.out_of_order ? qp->device->reorder_window : 0;
}

/* Just past the PSNs that can have entries. Only a long Read reaches further. */
static uint64_t window_end(const struct qp *qp)
{
    const struct request_sequence *sequence = &qp->requester.sequence;
    return seq_min(sequence->high_end, sequence->oldest + WIRE_SELECTIVE_WINDOW);
}

static void set_due(struct selective_requester *own, uint64_t seq)
{
    struct window_entry *entry = window_find(&own->window, seq);
    if (entry->is_due || entry->kept)
        return;
    own->first_due = own->window.due_count++ ? seq_min(own->first_due, seq) : seq;
    entry->is_due = true;
}

static void clear_due(struct selective_requester *own, struct window_entry *entry)
{
    own->window.due_count -= entry->is_due;
    entry->is_due = false;
}

/* Only the oldest packet spends retries, so retry_cnt bounds the attempts without progress (R11).
 */
static void declare_lost(struct qp *qp, uint64_t seq)
{
    struct selective_requester *own = &qp->selective->requester;
    const struct request_sequence *sequence = &qp->requester.sequence;
    const struct window_entry *entry = window_find(&own->window, seq);
    if (!qp_is_sending(qp) || entry->is_due || entry->kept)
        return;
    if (seq == sequence->oldest) {
        if (sequence->rnr_waiting || !(own->is_retry_paid || completer_spend_retry(qp, false)))
            return;
        own->is_retry_paid = false;
        qp->requester.sequence.deadline_ps = TRANSPORT_NEVER; /* until the repeat leaves */
    }
    set_due(own, seq);
}

/* `seen_end` is just past the highest PSN that has come by the same way. */
static bool is_overtaken(const struct qp *qp, uint64_t seq, const struct window_entry *entry,
                         uint64_t seen_end)
{
    const struct repeat *arrived = &qp->selective->requester.arrived;
    if (entry->serial)
        return entry->serial < arrived->serial || entry->unsent_seq + slack(qp) < seen_end;
    return seq < arrived->unsent_seq || seq + slack(qp) < seen_end;
}

static bool note_missing_requests(struct qp *qp, uint64_t start, uint64_t end, uint64_t seen_end)
{
    struct selective_requester *own = &qp->selective->requester;
    start = seq_max(start, own->answered_end);
    end = seq_min(end, window_end(qp));
    if (start < end && !window_reach(&own->window, end))
        return false;
    for (uint64_t seq = start; seq < end; seq++) {
        struct window_entry *entry = window_find(&own->window, seq);
        entry->is_missing = true;
        if (is_overtaken(qp, seq, entry, seen_end))
            declare_lost(qp, seq);
    }
    return true;
}

static bool is_kept(const struct selective_requester *own, uint64_t seq)
{
    const struct window_entry *entry = window_find(&own->window, seq);
    return entry && entry->kept;
}

/* Asks for the answers below `end` that have not come, unless it has before. */
static bool audit_answers(struct qp *qp, uint64_t end)
{
    struct selective_requester *own = &qp->selective->requester;
    uint64_t start = seq_max(own->audited_end, qp->requester.sequence.oldest);
    end = seq_min(end, window_end(qp));
    while (start < end && is_kept(own, start))
        start++;
    if (start < end && !window_reach(&own->window, end))
        return false;
    for (const struct send_request *request = qp->requester.unanswered;
         start < end && request && request->end_seq && request->first_seq < end;
         request = request->next) {
        if (!(wr_traits(request) & WR_IS_ANSWERED))
            continue;
        for (uint64_t seq = seq_max(start, request->first_seq);
             seq < seq_min(end, request->end_seq); seq++) {
            window_find(&own->window, seq)->lacks_response = true;
            declare_lost(qp, seq);
        }
    }
    own->audited_end = seq_max(start, end);
    return true;
}

/* Repeats are answered in order, and an echo follows the answers. So those up to `serial` are in.
 */
static void audit_repeated_answers(struct qp *qp, uint64_t serial)
{
    struct selective_requester *own = &qp->selective->requester;
    if (serial <= own->audited_serial)
        return;
    own->audited_serial = serial;
    for (uint64_t seq = own->window.base; seq < own->audited_end; seq++) {
        const struct window_entry *entry = window_find(&own->window, seq);
        if (entry && entry->lacks_response && entry->serial <= serial)
            declare_lost(qp, seq);
    }
}

/*
 * A gap that is filled is progress, even beyond the oldest. Otherwise an overflowing buffer, which
 * drops most repeats, would use up the retries in a few round trips. Each PSN counts once (R11).
 */
static void note_filled_gap(struct qp *qp, uint32_t psn)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    uint64_t seq = request_sequence_find(sequence, psn);
    struct window_entry *entry = window_find(&qp->selective->requester.window, seq);
    if (seq <= sequence->oldest || !entry || !entry->is_missing || entry->was_echoed)
        return;
    entry->was_echoed = true;
    sequence->retries_left = qp->attributes.retry_cnt;
}

/* So is a new packet that was sent after the oldest's repeat. The window bounds their number. */
static void note_new_arrivals(struct qp *qp, uint64_t seen_end)
{
    struct request_sequence *sequence = &qp->requester.sequence;
    const struct window_entry *entry =
        window_find(&qp->selective->requester.window, sequence->oldest);
    if (entry && entry->serial && entry->unsent_seq < seq_min(seen_end, sequence->high_end))
        sequence->retries_left = qp->attributes.retry_cnt;
}

/* Returns whether the echo shows anything of the packets before it. */
static bool take_echo(struct qp *qp, uint32_t psn)
{
    struct selective_requester *own = &qp->selective->requester;
    struct repeat repeat = own->latest;
    if (seq_psn(repeat.seq) != psn) {
        uint64_t seq = request_sequence_find(&qp->requester.sequence, psn);
        const struct window_entry *entry = window_find(&own->window, seq);
        if (!entry)
            return false;
        repeat = (struct repeat){seq, entry->serial, entry->unsent_seq};
    }
    /* Where packets overtake each other, only a repeat that followed a silence proves anything. */
    if (repeat.serial <= own->arrived.serial || (slack(qp) && repeat.serial != own->probe_serial))
        return false;
    own->arrived = repeat;
    return true;
}

static bool take_report(struct qp *qp, const struct gap_report *report, uint64_t expected)
{
    uint64_t seen_end = expected + report->seen_end;
    return note_missing_requests(qp, expected, expected + report->first_gap_end, seen_end) &&
           note_missing_requests(qp, expected + report->gap_start, expected + report->gap_end,
                                 seen_end) &&
           note_missing_requests(qp, seen_end, qp->selective->requester.arrived.unsent_seq,
                                 seen_end);
}

static bool keep(struct qp *qp, const struct wire_packet *packet, uint64_t seq)
{
    struct selective_requester *own = &qp->selective->requester;
    if (seq >= window_end(qp) || is_kept(own, seq) || packet->payload_bytes > WIRE_MAX_MTU_BYTES)
        return true;
    if (!window_reach(&own->window, seq + 1))
        return false;
    struct window_entry *entry = window_find(&own->window, seq);
    clear_due(own, entry);
    entry->kept = qp->device->keep(qp, packet);
    return entry->kept != NULL;
}

static bool knows_oldest_is_missing(const struct qp *qp)
{
    const struct selective_requester *own = &qp->selective->requester;
    uint64_t oldest = qp->requester.sequence.oldest;
    const struct window_entry *entry = window_find(&own->window, oldest);
    return oldest < own->answered_end || (entry && entry->is_missing);
}

/* With nothing sent after a repeat, nothing can show that it was lost but silence. */
static void set_hurry(struct qp *qp, uint64_t now_ps)
{
    struct selective_requester *own = &qp->selective->requester;
    const struct request_sequence *sequence = &qp->requester.sequence;
    bool hurries = own->round_trip_ps && own->hurries < MAX_HURRIES && qp_is_sending(qp) &&
                   !own->window.due_count && !sequence->rnr_waiting && qp->attributes.timeout &&
                   sequence->retries_left > RETRIES_KEPT_FROM_HURRIES &&
                   knows_oldest_is_missing(qp);
    /* Among many paths a gap is most likely a queue, until the QP has had to repeat something. */
    uint64_t patience_ps =
        slack(qp) && !own->latest.serial ? PATIENT_ROUND_TRIPS * own->least_round_trip_ps : 0;
    uint64_t silence_ps = seq_max(ROUND_TRIPS * own->round_trip_ps, patience_ps);
    own->hurry_ps = hurries ? now_ps + (silence_ps << own->hurries) : TRANSPORT_NEVER;
}

/* It rises at once and falls slowly, since an estimate that is too low costs needless repeats. */
static void time_round_trip(struct selective_requester *own, uint64_t seen_end, uint64_t now_ps)
{
    if (!own->timed_seq || seen_end <= own->timed_seq)
        return;
    own->round_trip_ps =
        seq_max(now_ps - own->timed_ps, own->round_trip_ps - own->round_trip_ps / 8);
    if (!own->least_round_trip_ps || now_ps - own->timed_ps < own->least_round_trip_ps)
        own->least_round_trip_ps = now_ps - own->timed_ps;
    own->timed_seq = 0;
}

static bool look_for_lost_answers(struct qp *qp, bool has_echo)
{
    struct selective_requester *own = &qp->selective->requester;
    uint64_t oldest = qp->requester.sequence.oldest;
    if (oldest >= own->answered_end)
        return true;
    const struct window_entry *entry = window_find(&own->window, oldest);
    if (has_echo)
        audit_repeated_answers(qp, own->arrived.serial);
    else if (entry && entry->lacks_response && entry->unsent_seq + slack(qp) < own->answered_end)
        declare_lost(qp, oldest);
    return audit_answers(qp, own->answered_end - (has_echo ? 0 : slack(qp)));
}

QP_RARE bool selective_take_response(struct qp *qp, const struct wire_packet *packet,
                                     uint64_t now_ps)
{
    struct selective_requester *own = &qp->selective->requester;
    const struct request_sequence *sequence = &qp->requester.sequence;
    own->peer = packet->is_selective ? PEER_SELECTIVE : PEER_GOES_BACK;
    /* The responder has taken all before `end`. Responses that say less than is known are stale. */
    bool is_answer = packet->opcode != WIRE_ACKNOWLEDGE;
    uint32_t end_psn = psn_add(packet->psn, is_answer || packet->syndrome < WIRE_RNR_NAK);
    uint64_t end = sequence->oldest + psn_distance(seq_psn(sequence->oldest), end_psn);
    bool is_news = packet->is_selective && qp_is_sending(qp) && end <= sequence->high_end &&
                   (is_answer || packet->syndrome < WIRE_NAK_INVALID_REQUEST);
    struct gap_report report = {0};
    bool has_report = is_news && gap_report_decode(packet, &report);
    if (has_report)
        note_new_arrivals(qp, end + report.seen_end);
    if (report.has_echo)
        note_filled_gap(qp, report.echo_psn);
    bool has_echo = report.has_echo && take_echo(qp, report.echo_psn);
    const struct window_entry *entry = window_find(&own->window, end - 1);
    uint64_t answered_serial = is_answer && packet->is_repeat && entry ? entry->serial : 0;
    completer_receive(qp, packet, now_ps);
    window_slide(qp, &own->window, sequence->oldest);
    if (!is_news || !qp_is_sending(qp))
        return true;
    bool has_memory = !is_answer || end <= sequence->oldest || keep(qp, packet, end - 1);
    own->answered_end = seq_max(own->answered_end, end);
    completer_acknowledge_before(qp, own->answered_end, now_ps);
    window_slide(qp, &own->window, sequence->oldest);
    own->hurries = 0;
    if (answered_serial && !slack(qp))
        audit_repeated_answers(qp, answered_serial - 1);
    time_round_trip(own, end + report.seen_end, now_ps);
    has_memory = has_memory && look_for_lost_answers(qp, has_echo) &&
                 (!has_report || take_report(qp, &report, end));
    own->is_retry_paid &= !has_echo;
    set_hurry(qp, now_ps);
    return has_memory;
}

QP_RARE void selective_request_left(struct qp *qp, const struct wire_packet *packet,
                                    uint64_t now_ps)
{
    struct selective_requester *own = &qp->selective->requester;
    if (packet->is_repeat) {
        set_hurry(qp, now_ps);
    } else if (packet->ack_request && !own->timed_seq) {
        own->timed_seq = request_sequence_find(&qp->requester.sequence, packet->psn);
        own->timed_ps = now_ps;
    }
}

static bool repeat_range(struct qp *qp, uint64_t start, uint64_t end)
{
    struct selective_requester *own = &qp->selective->requester;
    window_slide(qp, &own->window, qp->requester.sequence.oldest);
    if (!window_reach(&own->window, end))
        return false;
    for (uint64_t seq = start; seq < end; seq++)
        set_due(own, seq);
    qp->requester.sequence.deadline_ps = own->hurry_ps = TRANSPORT_NEVER;
    qp->requester.sequence.rnr_waiting = false;
    own->timed_seq = 0;
    return true;
}

QP_RARE bool selective_repeat_oldest(struct qp *qp)
{
    uint64_t oldest = qp->requester.sequence.oldest;
    return repeats_selectively(qp) && repeat_range(qp, oldest, oldest + 1);
}

/*
 * After a silence one request is enough, since its echo tells of all the rest. Unless the oldest is
 * known to be missing, that is the newest: it is the one whose loss nothing else would show.
 */
static bool probe(struct qp *qp)
{
    struct selective_requester *own = &qp->selective->requester;
    const struct request_sequence *sequence = &qp->requester.sequence;
    const struct send_request *request = qp->requester.unanswered;
    uint64_t end = window_end(qp);
    own->probe_serial = own->latest.serial + 1;
    own->is_retry_paid = false;
    if (wr_traits(request) & WR_IS_ANSWERED)
        return repeat_range(qp, sequence->oldest, seq_min(request->end_seq, end));
    if (knows_oldest_is_missing(qp) || sequence->refused_ps || is_kept(own, end - 1))
        return repeat_range(qp, sequence->oldest, sequence->oldest + 1);
    own->is_retry_paid = end - 1 > sequence->oldest;
    return repeat_range(qp, end - 1, end);
}

QP_RARE uint64_t qp_selective_deadline_ps(const struct qp *qp)
{
    uint64_t deadline_ps = qp->requester.sequence.deadline_ps;
    return qp_is_sending(qp) ? seq_min(deadline_ps, qp->selective->requester.hurry_ps)
                             : deadline_ps;
}

QP_RARE void selective_expire(struct qp *qp, uint64_t now_ps)
{
    struct selective_requester *own = &qp->selective->requester;
    const struct request_sequence *sequence = &qp->requester.sequence;
    bool is_timeout = now_ps >= sequence->deadline_ps;
    if (!is_timeout && now_ps < own->hurry_ps)
        return;
    own->hurry_ps = TRANSPORT_NEVER;
    own->hurries++;
    if (!qp_is_sending(qp) || sequence->oldest == sequence->high_end)
        return;
    /* A peer that has not been heard yet may go back N, and then ignores a probe. */
    bool probes =
        own->peer == PEER_SELECTIVE ||
        (own->peer == PEER_UNKNOWN && !sequence->has_timed_out && sequence->retries_left > 1);
    if (sequence->rnr_waiting || !probes)
        completer_expire(qp, now_ps);
    else if (completer_spend_retry(qp, true) && !probe(qp))
        completer_go_back(qp);
}

QP_RARE bool selective_has_repeat(const struct qp *qp)
{
    return qp->selective->requester.window.due_count && !qp->requester.sequence.rnr_waiting;
}

static bool is_due(const struct selective_requester *own, uint64_t seq)
{
    const struct window_entry *entry = window_find(&own->window, seq);
    return entry && entry->is_due;
}

static void note_repeat(struct qp *qp, uint64_t start, uint64_t end)
{
    struct selective_requester *own = &qp->selective->requester;
    own->latest = (struct repeat){start, own->latest.serial + 1, qp->requester.sequence.high_end};
    for (uint64_t seq = start; seq < end && window_find(&own->window, seq); seq++) {
        struct window_entry *entry = window_find(&own->window, seq);
        clear_due(own, entry);
        entry->serial = own->latest.serial;
        entry->unsent_seq = own->latest.unsent_seq;
    }
}

QP_RARE struct qp_outgoing selective_pull_repeat(struct qp *qp, struct wire_packet *packet)
{
    struct selective_requester *own = &qp->selective->requester;
    while (!is_due(own, own->first_due))
        own->first_due = seq_max(own->first_due + 1, own->window.base);
    uint64_t start = own->first_due;
    uint64_t end = start + 1;
    struct send_request *request = qp->requester.unanswered;
    while (request->end_seq <= start)
        request = request->next;
    /* A part can be asked for only of a Read that the responder is known to have. */
    if (request->opcode == WR_RDMA_READ && request->first_seq >= own->answered_end) {
        start = seq_max(request->first_seq, qp->requester.sequence.oldest);
        end = request->end_seq;
    } else if (request->opcode == WR_RDMA_READ) {
        while (end < request->end_seq && is_due(own, end))
            end++;
    }
    note_repeat(qp, start, end);
    struct qp_outgoing outgoing = requester_repeat(qp, request, start, end, packet);
    /* Its buffer is gone. If it was to start the timer, another must. */
    if (outgoing.is_void && qp->requester.sequence.deadline_ps == TRANSPORT_NEVER)
        set_due(own, own->window.base);
    return outgoing;
}

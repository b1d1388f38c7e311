/* What QPs do, worked out from the core's state before and after, so that the core need not say. */
#include "hca/general_agent.h"
#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "model/wire/gap_report.h"
#include "model/wire/global.h"
#include "runner/world/narrator.h"

struct happening narrator_begin_at_qp(enum happening_kind kind, const struct hca_qp *qp)
{
    const struct host *host = host_of_qp(qp);
    struct happening happening = narrator_begin(host->cluster->narrator, kind, host->index);
    const struct host *peer =
        qp->core.service == WIRE_UD ? NULL : cluster_host_at_lid(host->cluster, qp->address.dlid);
    happening.peer = peer ? peer->index : HAPPENING_NONE;
    happening.connection = qp->name;
    happening.qp = qp->core.number;
    return happening;
}

/* Credits matter only to a requester that has Sends or immediates, and Reads to one with Reads. */
static void describe_requester(struct happening *happening, const struct qp *core, bool has_reads)
{
    const struct requester *requester = &core->requester;
    const struct receive_credits *credits = &requester->credits;
    if (!wire_is_reliable(core->service))
        return;
    happening->oldest_psn = seq_psn(requester->sequence.oldest);
    happening->retries_left = requester->sequence.retries_left;
    happening->has_given_up = core->state == QP_ERR || core->state == QP_SQE;
    if (has_reads || requester->reads_outstanding)
        happening->reads = requester->reads_outstanding;
    if (!credits->posted || credits->unlimited || core->attributes.ignores_credits)
        return;
    const struct send_request *next = requester->sending;
    uint32_t used = next ? next->receive_number : credits->posted;
    if (next && wr_traits(next) & WR_USES_RECEIVE)
        used -= !next->end_seq || requester->sequence.next <= next->first_seq;
    happening->credits = receive_credits_cover(credits, used) ? credits->limit - used : 0;
}

void narrator_describe_sender(struct happening *happening, const struct packet *packet)
{
    const struct hca_qp *qp = packet->sender;
    uint32_t traits = packet->wire.opcode == WIRE_CNP ? 0 : wire_traits(packet->wire.opcode);
    happening->qp = qp->core.number;
    if (!(traits & WIRE_IS_RESPONSE)) {
        describe_requester(happening, &qp->core, false);
        if (!(traits & (traits & WIRE_IS_SEND ? WIRE_STARTS : WIRE_HAS_IMMEDIATE)))
            happening->credits = HAPPENING_NONE;
        return;
    }
    happening->packet.is_mid_message = qp->core.responder.open_traits != 0;
    uint8_t code = packet->wire.syndrome;
    const struct hca_qp *peer = peer_of_qp(qp);
    if (traits & WIRE_HAS_AETH && code < WIRE_ACK_UNLIMITED_CREDITS &&
        ((peer && peer->core.requester.credits.posted) || (code && verbs_qp_of(qp))))
        happening->credits = credit_count(code);
}

static struct happening begin_request(enum happening_kind kind, const struct hca_qp *qp,
                                      const struct hca_send *request)
{
    struct happening happening = narrator_begin_at_qp(kind, qp);
    happening.bytes = request->core.bytes;
    happening.request.name = wr_opcodes[request->core.opcode].name;
    happening.request.is_fenced = request->core.fence;
    if (verbs_qp_of(qp)) {
        happening.request.has_wr_id = true;
        happening.request.wr_id = request->origin.wr_id;
        happening.request.is_unsignaled = !posted_send_of(&request->core)->is_signaled;
    }
    return happening;
}

static void posted(const struct hca_qp *qp, const struct hca_send *request)
{
    struct happening post = begin_request(HAPPENED_POST, qp, request);
    narrator_tell(narrator_of(qp->hca), &post);
}

static const char *failure_name(enum wc_status status)
{
    return status == WC_SUCCESS ? NULL : wc_status_name(status);
}

static void send_completed(const struct hca_qp *qp, const struct hca_send *request)
{
    if (qp->core.number < HCA_FIRST_QP_NUMBER)
        return;
    struct happening completion = begin_request(HAPPENED_COMPLETION, qp, request);
    completion.detail = failure_name(request->core.status);
    narrator_tell(narrator_of(qp->hca), &completion);
}

/* Those of programs are told by the verbs, which also flush receives that no core has seen. */
static void receive_completed(const struct hca_qp *qp, const struct receive_request *request)
{
    if (verbs_qp_of(qp))
        return;
    struct happening completion = narrator_begin_at_qp(HAPPENED_COMPLETION, qp);
    completion.bytes = request->byte_len;
    completion.detail = failure_name(request->status);
    completion.request.name = "receive";
    completion.request.is_receive = true;
    narrator_tell(narrator_of(qp->hca), &completion);
}

static const char *hold_name(enum qp_wait wait)
{
    static const char *const names[] = {
        [QP_WAITS_FOR_READ_DEPTH] = "a Read slot",         [QP_WAITS_FOR_FENCE] = "its fence",
        [QP_WAITS_FOR_CREDITS] = "end-to-end credits",     [QP_WAITS_FOR_RTS] = "RTS",
        [QP_WAITS_FOR_CONTEXT] = "its end-to-end context",
    };
    return wait < COUNT_OF(names) ? names[wait] : NULL;
}

static void reviewed(struct hca_qp *qp)
{
    struct narrator *narrator = narrator_of(qp->hca);
    uint8_t state = (uint8_t)(qp->core.state + 1);
    bool is_made_ready = qp->told_state == QP_RESET + 1 && qp->core.state == QP_RTS;
    if (qp->told_state && qp->told_state != state && !is_made_ready) {
        struct happening change = narrator_begin_at_qp(HAPPENED_STATE, qp);
        change.detail = ibtwin_qp_state_str((enum ibtwin_qp_state)qp->core.state);
        change.has_given_up = qp->core.state == QP_ERR || qp->core.state == QP_SQE;
        change.is_reset = qp->core.state == QP_RESET;
        narrator_tell(narrator, &change);
    }
    qp->told_state = state;
    enum qp_wait wait = qp_wait(&qp->core);
    wait = hold_name(wait) ? wait : QP_WAITS_FOR_NOTHING;
    if (wait == qp->told_wait)
        return;
    qp->told_wait = (uint8_t)wait;
    struct happening change = narrator_begin_at_qp(HAPPENED_WAIT, qp);
    change.detail = hold_name(wait);
    narrator_tell(narrator, &change);
}

static void entering(struct hca_qp *qp)
{
    struct narrator *narrator = narrator_of(qp->hca);
    reviewed(qp);
    narrator->before = qp->core;
    narrator->is_in_core = true;
}

/* `cause` may be NULL. */
static void leave_core(struct narrator *narrator, const struct happening *cause)
{
    narrator->is_in_core = false;
    if (cause)
        narrator_tell(narrator, cause);
    for (uint32_t i = 0; i < narrator->deferred_count; i++)
        narrator_tell(narrator, &narrator->deferred[i]);
    narrator->deferred_count = 0;
}

static enum reception because(struct happening *arrival, enum reception reception, const char *why)
{
    arrival->detail = why;
    return reception;
}

static const char *fault_name(uint32_t fault)
{
    static const char *const names[RESPONDER_FAULT_COUNT] = {
        [FAULT_NONE] = "malformed",
        [FAULT_OPCODE] = "opcode out of order",
        [FAULT_PACKET_SIZE] = "wrong size for the MTU",
        [FAULT_ACCESS_FLAGS] = "the QP forbids that access",
        [FAULT_MISALIGNED] = "misaligned",
        [FAULT_READ_DEPTH] = "no Read slot is free",
        [FAULT_WRITE_LENGTH] = "wrong length",
        [FAULT_REMOTE_KEY] = "the R_Key forbids it",
        [FAULT_RECEIVE_LENGTH] = "the receive is too short",
        [FAULT_RECEIVE_KEY] = "the receive's key is bad",
        [FAULT_INVALIDATE] = "the key cannot be invalidated",
        [FAULT_NO_RECEIVE] = "no receive to take it",
        [FAULT_QKEY] = "wrong Q_Key",
        [FAULT_GAP] = "its message is broken",
    };
    return names[fault];
}

static enum reception judge_request(struct happening *arrival, const struct qp *before,
                                    const struct qp *after, const struct wire_packet *wire)
{
    const struct response_sequence *sequence = &before->responder.sequence;
    if (before->responder.fault)
        return because(arrival, RECEPTION_DROPPED, "the QP has failed");
    arrival->expected_psn = seq_psn(after->responder.sequence.expected);
    enum psn_class class =
        response_sequence_classify(sequence, wire->psn, wire_traits(wire->opcode) & WIRE_IS_READ);
    if (class == PSN_DUPLICATE)
        return RECEPTION_DUPLICATE;
    if (class == PSN_AHEAD && after->attributes.is_selective && wire->is_selective)
        return RECEPTION_KEPT;
    if (class == PSN_AHEAD)
        return sequence->silent ? RECEPTION_EARLY : RECEPTION_OUT_OF_TURN;
    if (after->responder.fault)
        return because(arrival, RECEPTION_FATAL, fault_name(after->responder.fault));
    return after->responder.sequence.expected == sequence->expected ? RECEPTION_NO_RECEIVE
                                                                    : RECEPTION_ACCEPTED;
}

static enum reception judge_response(struct happening *arrival, const struct qp *before,
                                     const struct qp *after, const struct wire_packet *wire)
{
    const struct request_sequence *old = &before->requester.sequence;
    const struct request_sequence *new = &after->requester.sequence;
    describe_requester(arrival, after, before->requester.reads_outstanding);
    if (!(wire_traits(wire->opcode) & WIRE_HAS_AETH))
        arrival->credits = HAPPENING_NONE;
    uint64_t seq = request_sequence_find(old, wire->psn);
    bool is_selective = after->attributes.is_selective && wire->is_selective;
    struct gap_report report;
    if (is_selective && after->state != QP_ERR && gap_report_decode(wire, &report) &&
        report.first_gap_end)
        return RECEPTION_GAP_REPORT;
    if (!seq)
        return RECEPTION_DUPLICATE;
    if (after->state == QP_ERR && new->oldest <= seq)
        return because(arrival, RECEPTION_FATAL, NULL);
    if (new->oldest > seq)
        return RECEPTION_ACCEPTED;
    bool has_advanced = new->oldest != old->oldest;
    if (new->rnr_waiting && (has_advanced || !old->rnr_waiting)) {
        arrival->duration_ps = new->deadline_ps - arrival->time_ps;
        return RECEPTION_RNR_WAIT;
    }
    if (is_selective && !new->rnr_waiting)
        return RECEPTION_KEPT;
    if (new->retries_left < (has_advanced ? after->attributes.retry_cnt : old->retries_left))
        return RECEPTION_GO_BACK;
    return new->rnr_waiting ? because(arrival, RECEPTION_DROPPED, "it is in an RNR wait")
                            : RECEPTION_EARLY;
}

static enum reception judge_datagram(struct happening *arrival, const struct qp *before,
                                     const struct qp *after, const struct wire_packet *wire)
{
    static const enum reception receptions[] = {[ARRIVAL_TAKEN] = RECEPTION_ACCEPTED,
                                                [ARRIVAL_EARLY] = RECEPTION_EARLY,
                                                [ARRIVAL_DUPLICATE] = RECEPTION_DUPLICATE,
                                                [ARRIVAL_NO_RECEIVE] = RECEPTION_NO_RECEIVE};
    const struct context_user *user = after->context_user;
    const struct request_sequence *old = &before->requester.sequence;
    if (!(wire_traits(wire->opcode) & WIRE_IS_RESPONSE))
        return user->arrival == ARRIVAL_REFUSED
                   ? because(arrival, RECEPTION_FATAL, fault_name(user->fault))
                   : receptions[user->arrival];
    /* Once a message is over, the QP's PSNs say nothing more about it. */
    if (after->state == QP_SQE && before->state != QP_SQE)
        return because(arrival, RECEPTION_FATAL, NULL);
    if (after->requester.sequence.rnr_waiting && !old->rnr_waiting) {
        arrival->duration_ps = after->requester.sequence.deadline_ps - arrival->time_ps;
        return RECEPTION_RNR_WAIT;
    }
    if (after->requester.unanswered != before->requester.unanswered)
        return RECEPTION_ACCEPTED;
    return judge_response(arrival, before, after, wire);
}

static enum reception judge_unreliable(struct happening *arrival, const struct qp *before,
                                       const struct qp *after, const struct wire_packet *wire)
{
    const struct responder *old = &before->responder;
    const struct responder *new = &after->responder;
    uint32_t traits = wire_traits(wire->opcode);
    if (new->fault != old->fault)
        return because(arrival, RECEPTION_FATAL, fault_name(new->fault));
    if (after->service == WIRE_UC)
        arrival->expected_psn = seq_psn(new->sequence.expected);
    if (!(traits & WIRE_STARTS) &&
        (wire->psn != seq_psn(old->sequence.expected) || !old->open_traits))
        return because(arrival, RECEPTION_DROPPED, fault_name(FAULT_GAP));
    /* A packet that is taken places bytes or ends a receive, unless it is an empty Write. */
    bool is_taken = after->commits[QP_RESPONDER].issued != before->commits[QP_RESPONDER].issued ||
                    new->first_done != old->first_done || new->last_done != old->last_done ||
                    (!wire->payload_bytes && !(traits & (WIRE_IS_SEND | WIRE_HAS_IMMEDIATE)) &&
                     after->attributes.access & QP_REMOTE_WRITE);
    return is_taken ? RECEPTION_ACCEPTED
                    : because(arrival, RECEPTION_DROPPED, fault_name(new->drop_cause));
}

static enum reception judge(struct happening *arrival, const struct qp *before,
                            const struct qp *after, const struct wire_packet *wire)
{
    if (before->state < QP_RTR || before->state == QP_ERR)
        return because(arrival, RECEPTION_DROPPED,
                       before->state == QP_ERR ? "the QP is in ERR" : "the QP is not yet in RTR");
    if (wire_service(wire->opcode) != before->service)
        return because(arrival, RECEPTION_DROPPED, "the QP is of another type");
    if (before->service == WIRE_RD)
        return judge_datagram(arrival, before, after, wire);
    if (before->service != WIRE_RC)
        return judge_unreliable(arrival, before, after, wire);
    return (wire_traits(wire->opcode) & WIRE_IS_RESPONSE ? judge_response : judge_request)(
        arrival, before, after, wire);
}

static void received(const struct hca_qp *qp, const struct packet *packet)
{
    struct narrator *narrator = narrator_of(qp->hca);
    struct happening arrival = narrator_begin_at_qp(HAPPENED_ARRIVAL, qp);
    narrator_describe_packet(&arrival, packet);
    arrival.packet.reception =
        (uint8_t)judge(&arrival, &narrator->before, &qp->core, &packet->wire);
    leave_core(narrator, &arrival);
}

/* The QP's alarm rings for doorbells too. */
static void expired(const struct hca_qp *qp)
{
    struct narrator *narrator = narrator_of(qp->hca);
    const struct request_sequence *old = &narrator->before.requester.sequence;
    struct happening expiry =
        narrator_begin_at_qp(old->rnr_waiting ? HAPPENED_RNR_EXPIRY : HAPPENED_TIMEOUT, qp);
    describe_requester(&expiry, &qp->core, false);
    expiry.duration_ps =
        old->rnr_waiting ? expiry.time_ps - old->refused_ps : qp_timeout_ps(&qp->core);
    bool is_due = expiry.time_ps >= old->deadline_ps;
    bool has_hurried = !is_due && qp->core.requester.sequence.retries_left < old->retries_left;
    if (has_hurried)
        expiry.duration_ps = 0;
    if (qp->core.attributes.is_selective && qp->core.requester.sequence.next >= old->next)
        expiry.detail = old->rnr_waiting ? "repeats the refused packet" : "repeats one request";
    if (qp->core.service == WIRE_RD && old->rnr_waiting)
        expiry.detail = "starts the message anew";
    leave_core(narrator, is_due || has_hurried ? &expiry : NULL);
}

static void held(const struct hca_qp *qp, const struct packet *packet)
{
    struct happening arrival = narrator_begin_at_qp(HAPPENED_ARRIVAL, qp);
    narrator_describe_packet(&arrival, packet);
    arrival.packet.reception = RECEPTION_HELD;
    if (!(wire_traits(packet->wire.opcode) & WIRE_IS_RESPONSE))
        arrival.expected_psn = seq_psn(qp->core.responder.sequence.expected);
    narrator_tell(narrator_of(qp->hca), &arrival);
}

/* NULL if the adapter has a use for it. */
static const char *why_unwanted(const struct hca *hca, const struct wire_packet *wire)
{
    if (wire_is_multicast_lid(wire->dlid))
        return "no QP is in the group";
    if (!hca_has_lid(hca, wire->dlid))
        return hca->port->is_ethernet ? "wrong IP address" : "wrong LID";
    if (wire->grh && !hca_has_gid(hca, wire->grh->dest_gid))
        return "wrong GID";
    if (wire->dest_qp == GENERAL_QP_NUMBER && hca->services && hca->services->agent)
        return NULL;
    if (!hca_find_qp(hca, wire->dest_qp))
        return "no such QP";
    return wire->opcode == WIRE_CNP ? NULL : "wrong P_Key";
}

static void diverted(const struct hca *hca, const struct packet *packet)
{
    /* The members of a group have had their copies. */
    if (wire_is_multicast_lid(packet->wire.dlid) && hca_listens_to(hca, packet->wire.dlid))
        return;
    struct narrator *narrator = narrator_of(hca);
    struct happening arrival = narrator_begin(narrator, HAPPENED_ARRIVAL,
                                              CONST_CONTAINER_OF(hca, struct host, hca)->index);
    narrator_describe_packet(&arrival, packet);
    arrival.detail = why_unwanted(hca, &packet->wire);
    arrival.packet.reception = arrival.detail ? RECEPTION_DROPPED : RECEPTION_ACCEPTED;
    narrator_tell(narrator, &arrival);
}

const struct hca_probe narrator_probe = {
    .posted = posted,
    .send_completed = send_completed,
    .receive_completed = receive_completed,
    .entering = entering,
    .received = received,
    .expired = expired,
    .held = held,
    .diverted = diverted,
    .reviewed = reviewed,
};

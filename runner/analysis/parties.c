#include "runner/analysis/parties.h"

#include "hca/general_agent.h"
#include "hca/ordering.h"

static void need_channel(const struct host *host, const struct ibtwin_comp_channel *channel,
                         struct signal_sink *sink)
{
    for (uint32_t i = 0; i < host->hca.qp_count; i++) {
        const struct ibtwin_qp *qp = verbs_qp_of(host->hca.qps[i]);
        if (qp && qp->init.send_cq->channel == channel)
            sink->take(sink, SIGNAL_COMPLETION, qp->init.send_cq);
        if (qp && qp->init.recv_cq->channel == channel)
            sink->take(sink, SIGNAL_COMPLETION, qp->init.recv_cq);
    }
}

void program_needs(const struct ibtwin_program *program, struct trap trap, struct signal_sink *sink)
{
    const struct host *host = program->host;
    const struct machine *machine = machine_of(program);
    const void *subject = program->wait.subject;
    if (trap.loop) {
        expression_needs(machine, trap.loop->step->value->expression, sink);
        return;
    }
    switch (program->wait.kind) {
    case WAIT_COMPLETION:
        sink->take(sink, SIGNAL_COMPLETION, subject);
        break;
    case WAIT_CQ_EVENT:
        need_channel(host, subject, sink);
        break;
    case WAIT_ASYNC_EVENT:
    case WAIT_CM_EVENT:
        sink->take(sink, SIGNAL_EVENT, host);
        break;
    case WAIT_VALUE:
        signal_need_memory(sink, host,
                           region_at(program->cluster->scenario,
                                     ((const struct awaited_value *)subject)->address));
        break;
    case WAIT_IN_CALL:
        /* Any change may end it, but a report does not guess whose. */
        for (enum signal_kind kind = SIGNAL_SOME_MEMORY; sink->given && kind <= SIGNAL_EVENT;
             kind++)
            sink->take(sink, kind, host);
        break;
    case WAIT_CONDITION:
        if (machine)
            expression_needs(machine, ((const struct step_wait *)subject)->condition, sink);
        for (enum signal_kind kind = SIGNAL_SOME_MEMORY; !machine && kind <= SIGNAL_EVENT; kind++)
            sink->take(sink, kind, host);
        break;
    default:
        break;
    }
}

/* A C function cannot be read. It is likely meant to serve the other ends of its host's QPs. */
static void guess_gives(const struct host *host, struct signal_sink *sink)
{
    signal_give_memory(sink, host, UNSET);
    for (uint32_t i = 0; i < host->hca.qp_count; i++) {
        struct ibtwin_qp *qp = verbs_qp_of(host->hca.qps[i]);
        if (!qp)
            continue;
        sink->take(sink, SIGNAL_RECEIVE, receive_queue_of(qp));
        sink->take(sink, SIGNAL_MODIFY, qp->hca_qp);
        signal_give_request(sink,
                            &(struct request_effects){qp, peer_of_qp(qp->hca_qp),
                                                      wr_opcodes[WR_SEND].traits, UNSET, false});
    }
}

void program_gives(const struct ibtwin_program *program, struct trap trap, struct signal_sink *sink)
{
    const struct machine *machine = machine_of(program);
    if (machine)
        steps_give(machine, trap, sink);
    else if (sink->given)
        sink->take(sink, SIGNAL_ANYTHING, NULL);
    else
        guess_gives(program->host, sink);
}

/* The refused message may have taken the last receive since, and lost a later packet or its ACK. */
static bool may_have_been_taken(const struct qp *qp, const struct qp *peer)
{
    if (qp->service == WIRE_RD)
        return qp->requester.unanswered && qp->requester.unanswered->end_seq;
    return seq_psn(peer->responder.sequence.expected) != seq_psn(qp->requester.sequence.oldest);
}

static bool is_refused_for_ever(const struct hca_qp *qp)
{
    const struct hca_qp *peer = peer_of_qp(qp);
    const struct request_sequence *sequence = &qp->core.requester.sequence;
    /* The latest RNR NAK must have come since anything happened that could end the retries. */
    if (sequence->refused_ps <= host_of_qp(qp)->cluster->last_upset_ps ||
        qp->core.attributes.rnr_retry != QP_RNR_RETRY_FOR_EVER || !peer ||
        peer->core.state < QP_RTR || peer->core.state == QP_ERR || peer->core.responder.fault ||
        may_have_been_taken(&qp->core, &peer->core))
        return false;
    struct ibtwin_qp *verbs_peer = verbs_qp_of(peer);
    return verbs_peer ? !receive_queue_of(verbs_peer)->count : !peer->owner->count_receives(peer);
}

uint8_t qp_vl(const struct hca_qp *qp)
{
    const struct qos *qos = host_of_qp(qp)->cluster->scenario->qos;
    return (qos ? *qos : qos_usual()).vl_of_sl[qp->address.sl];
}

/* Nothing of it ever leaves, so not even its timer starts. */
static bool lacks_weight(const struct hca_qp *qp)
{
    const struct qos *qos = host_of_qp(qp)->cluster->scenario->qos;
    const struct cluster *cluster = host_of_qp(qp)->cluster;
    return qos && qp->core.service != WIRE_UD && qp_vl(qp) != VL_MANAGEMENT &&
           !qos_serves(qos, qp_vl(qp)) && qp->core.state == QP_RTS &&
           cluster->network->hosts[host_of_qp(qp)->index].link.state == PORT_ACTIVE &&
           !(wr_traits(qp->core.requester.first) & WR_IS_LOCAL);
}

/* The packets of generated traffic are not counted by QP, so any packet may be one of them. */
static bool is_at_rest(const struct hca_qp *qp, const struct network *network)
{
    const struct ibtwin_qp *verbs_qp = verbs_qp_of(qp);
    bool is_paced =
        qp->extras && qp->extras->pacing.qp && qp->extras->pacing.alarm.due_ps != TIME_NEVER;
    if (qp->hca->placements.first || qp->hca->fetches.first || is_paced)
        return false;
    if (!verbs_qp)
        return !qp->hca->port->offered_lanes && !network_has_packets(network);
    for (size_t i = 0; i < COUNT_OF(qp->turns.of_kind); i++)
        if (qp->turns.of_kind[i].is_in_line)
            return false;
    return !verbs_qp->live_packets;
}

enum hold qp_hold(const struct hca_qp *qp, const struct network *network, bool is_idle)
{
    const struct requester *requester = &qp->core.requester;
    enum qp_wait wait = qp_wait(&qp->core);
    bool is_oldest_unsent = requester->first == requester->sending;
    if (wait == QP_WAITS_FOR_READ_DEPTH && is_oldest_unsent)
        return HOLD_READ_DEPTH;
    if (wait == QP_WAITS_FOR_RTS && is_oldest_unsent)
        return HOLD_DRAINED;
    if (wait != QP_WAITS_FOR_COMMIT && is_refused_for_ever(qp))
        return HOLD_RNR;
    if (requester->sequence.oldest == requester->sequence.due_end && lacks_weight(qp))
        return HOLD_NO_WEIGHT;
    if (is_idle && network_has_packets(network))
        return HOLD_FABRIC;
    const struct hca_qp *peer = peer_of_qp(qp);
    bool is_silent = wire_is_reliable(qp->core.service) && wait != QP_WAITS_FOR_COMMIT &&
                     wait != QP_WAITS_FOR_CONTEXT && qp->timer.due_ps == TIME_NEVER &&
                     is_at_rest(qp, network) && (!peer || is_at_rest(peer, network));
    return is_idle || is_silent ? HOLD_SILENCE : HOLD_NONE;
}

void qp_needs(const struct hca_qp *qp, enum hold hold, struct signal_sink *sink)
{
    const struct hca_qp *peer = peer_of_qp(qp);
    struct ibtwin_qp *verbs_peer = peer ? verbs_qp_of(peer) : NULL;
    if (hold == HOLD_DRAINED || hold == HOLD_READ_DEPTH || sink->given)
        sink->take(sink, SIGNAL_MODIFY, qp);
    if (hold == HOLD_RNR && verbs_peer)
        sink->take(sink, SIGNAL_RECEIVE, receive_queue_of(verbs_peer));
    if (!sink->given || !verbs_peer)
        return;
    /* An error ends the wait too, and any later response can stand in for a lost ACK. */
    sink->take(sink, SIGNAL_MODIFY, peer);
    sink->take(sink, SIGNAL_KEYS, NULL);
    if (hold == HOLD_SILENCE)
        sink->take(sink, SIGNAL_RECEIVE, receive_queue_of(verbs_peer));
}

static bool is_only_looking(const struct posted_send *posted, const struct trap *traps)
{
    const struct ibtwin_program *program = posted->send.origin.program;
    const struct trap *trap = traps ? &traps[program->index] : NULL;
    return trap && trap->is_inert && posted->posted_ps >= trap->loop->previous_turn_ps;
}

void qp_gives(const struct hca_qp *qp, const struct trap *traps, struct signal_sink *sink)
{
    const struct ibtwin_qp *verbs_qp = verbs_qp_of(qp);
    const struct host *host = host_of_qp(qp);
    const struct scenario *scenario = host->cluster->scenario;
    for (const struct send_request *request = qp->core.requester.first; verbs_qp && request;
         request = request->next) {
        const struct posted_send *posted = posted_send_of(request);
        if (is_only_looking(posted, traps)) {
            signal_give_completion(sink, verbs_qp->init.send_cq);
            continue;
        }
        const struct hca_qp *peer = wire_is_datagram(qp->core.service) ? NULL : peer_of_qp(qp);
        signal_give_request(sink,
                            &(struct request_effects){verbs_qp, peer, wr_traits(request),
                                                      region_at(scenario, request->remote_address),
                                                      posted->is_signaled});
        for (uint32_t i = 0; wr_traits(request) & WR_IS_ANSWERED && i < posted->buffers.count; i++)
            signal_give_memory(sink, host, region_at(scenario, posted->buffers.entries[i].addr));
    }
}

void host_gives(const struct host *host, struct signal_sink *sink)
{
    /* No timer stands behind a REJ, or the DREQ of an ID that has gone. */
    if (general_agent_has_datagrams_out(&host->hca))
        sink->take(sink, SIGNAL_ANYTHING, NULL);
    if (host->hca.placements.first)
        signal_give_memory(sink, host, UNSET);
    for (uint32_t i = 0; i < host->hca.qp_count; i++) {
        const struct hca_qp *qp = host->hca.qps[i];
        const struct ibtwin_qp *verbs_qp = verbs_qp_of(qp);
        if (!verbs_qp)
            continue;
        if (host->hca.placements.first ||
            (qp->ordering && qp->ordering->alarm.due_ps != TIME_NEVER))
            signal_give_failure(sink, qp);
        /* A fatal NAK that is still to leave will flush this end. */
        if (qp->core.responder.fault && qp->core.state != QP_ERR)
            signal_give_failure(sink, qp);
        bool forgets_packets = qp->core.service != WIRE_RC || qp->life || qp->core.state == QP_ERR;
        if (verbs_qp->live_packets && forgets_packets && verbs_qp->sends_posted)
            sink->take(sink, SIGNAL_ANYTHING, NULL);
    }
}

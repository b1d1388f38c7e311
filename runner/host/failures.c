#include "runner/host/failures.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "fabric/control.h"
#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "runner/host/program.h"

ERROR_FINDING(no_route, "Check the dlid, and that live switches join the two hosts.");
ERROR_FINDING(peer_gone,
              "Keep the peer's QP alive until the last request has completed, or expect this "
              "error when it is torn down.");
ERROR_FINDING(peer_not_ready,
              "Bring the peer to RTR before the first send: have it say when it is ready.");
ERROR_FINDING(wrong_peer, "Make each end's type, dlid, dgid and dest_qp_num those of the other.");
ERROR_FINDING(pkey_rejected,
              "Give both ends the same pkey, and make one of their hosts a full member.");
ERROR_FINDING(psn_rejected, "Make each end's rq_psn the other's sq_psn.");
ERROR_FINDING(timeout_too_short,
              "Raise timeout above the round trip under load; 14 (67 ms) is usual.");
ERROR_FINDING(retry_exceeded, "Mend the lossy link, or raise retry_cnt and timeout to outlast it.");
ERROR_FINDING(
    rnr_retry_exceeded,
    "Post receives before the peer sends, or raise rnr_retry or the peer's min_rnr_timer.");
ERROR_FINDING(remote_access,
              "Send the peer a key that is current, covers the range and has the right.");
ERROR_FINDING(local_protection,
              "Use the L_Key of a registered region that covers the buffer and allows the access.");
ERROR_FINDING(read_depth_exceeded, "Keep max_rd_atomic at or below the peer's max_dest_rd_atomic.");
ERROR_FINDING(mtu_rejected, "Give both ends the smaller path_mtu.");
ERROR_FINDING(receive_too_short, "Post receives as long as the longest message.");
ERROR_FINDING(invalid_request, "Correct the request, or the attributes of the QP that refused it.");
ERROR_FINDING(window_refused, "Mind the rules for windows in the manual's protocol page.");
ERROR_FINDING(host_killed,
              "Expect the verdict error when a host with unfinished traffic is killed.");

static const struct finding_kind no_ethernet_route = {
    "no_route", SEVERITY_ERROR, "Check that live switches and cables join the two hosts."};
static const struct finding_kind silent_drop = {
    "silent_drop", SEVERITY_WARNING,
    "UC and UD tell neither end, and never resend. Use RC over lossy links, post long enough "
    "receives in time, and check the keys."};

PRINTF_LIKE(2, 3)
static struct cause because(const struct finding_kind *kind, const char *format, ...)
{
    struct cause cause = {.kind = kind};
    va_list args;
    va_start(args, format);
    vsnprintf(cause.text, sizeof cause.text, format, args);
    va_end(args);
    return cause;
}

static struct cause cause_of_refusal(const struct finding_kind *kind, const struct hca_qp *qp,
                                     enum qp_side side, const char *key_name)
{
    const struct key_refusal *refusal = &verbs_qp_of(qp)->refusals[side];
    const struct host *host = host_of_qp(qp);
    if (!refusal->bytes)
        return because(kind, "on %s, %s 0x%x %s", host_name(host), key_name, refusal->key,
                       refusal->reason);
    struct cause cause =
        because(kind, "%s was asked for %" PRIu64 " bytes at %s with %s 0x%x, which %s",
                host_name(host), refusal->bytes, address_text(host->cluster, refusal->address).text,
                key_name, refusal->key, refusal->reason);
    if (!refusal->is_about_range)
        return cause;
    return because(kind, "%s: it is for %" PRIu64 " bytes at %s", cause.text,
                   refusal->entry->length,
                   address_text(host->cluster, refusal->entry->address).text);
}

static struct cause cause_of_fault(const struct hca_qp *responder, enum responder_fault fault)
{
    const struct qp_attributes *attributes = &responder->core.attributes;
    const struct hca_qp *requester = peer_of_qp(responder);
    const char *host = host_name(host_of_qp(responder));
    switch (fault) {
    case FAULT_REMOTE_KEY:
        return cause_of_refusal(&remote_access, responder, QP_RESPONDER, "R_Key");
    case FAULT_RECEIVE_KEY:
        return cause_of_refusal(&local_protection, responder, QP_RESPONDER, "its receive's L_Key");
    case FAULT_INVALIDATE:
        return cause_of_refusal(&window_refused, responder, QP_RESPONDER, "the key to invalidate");
    case FAULT_READ_DEPTH:
        if (!responder->core.responder.fault)
            return because(&read_depth_exceeded, "%s held all the Reads and atomics that it could",
                           host);
        return because(&read_depth_exceeded,
                       "%s already held %u Reads and atomics, its max_dest_rd_atomic, while the "
                       "requester's max_rd_atomic is %u",
                       host, attributes->max_dest_rd_atomic,
                       requester ? requester->core.attributes.max_rd_atomic : 0);
    case FAULT_PACKET_SIZE:
        if (!attributes->path_mtu)
            return because(&mtu_rejected, "the size of a packet did not suit the path_mtu at %s",
                           host);
        if (requester && requester->core.attributes.path_mtu &&
            requester->core.attributes.path_mtu != attributes->path_mtu)
            return because(&mtu_rejected, "%s sends packets for a path_mtu of %u, and %s has %u",
                           host_name(host_of_qp(requester)), requester->core.attributes.path_mtu,
                           host, attributes->path_mtu);
        return because(&mtu_rejected, "the size of a packet does not suit the path_mtu of %u at %s",
                       attributes->path_mtu, host);
    case FAULT_RECEIVE_LENGTH:
        if (!responder->core.responder.fault)
            return because(&receive_too_short, "the message was longer than the receive at %s",
                           host);
        return because(
            &receive_too_short, "the message is longer than the %u bytes of the receive at %s",
            responder->core.responder.message_bytes + responder->core.responder.room.bytes, host);
    case FAULT_ACCESS_FLAGS:
        return because(&invalid_request,
                       "the access flags of the QP at %s do not allow the operation", host);
    case FAULT_MISALIGNED:
        return because(&invalid_request, "an atomic's address must be a multiple of 8");
    case FAULT_NO_RECEIVE:
        return because(&silent_drop, "%s had no receive posted%s", host,
                       responder->core.service == WIRE_UD
                           ? ", or none with room for the payload and 40 bytes more"
                           : "");
    case FAULT_GAP:
        return because(&silent_drop, "some of its packets did not reach %s", host);
    case FAULT_QKEY:
        return because(responder->core.service == WIRE_RD ? &invalid_request : &silent_drop,
                       "its Q_Key is not 0x%x, that of the QP at %s", attributes->qkey, host);
    default:
        return because(&invalid_request, "%s got packets that do not make up a message", host);
    }
}

static struct cause cause_of_no_route(const struct host *from, const struct host *to, uint16_t dlid)
{
    const struct network *network = from->cluster->network;
    struct route_trace trace = network_trace(network, from->index, dlid);
    const struct node *nodes = network->topology->nodes;
    if (trace.outcome == ROUTE_ARRIVES)
        return (struct cause){0};
    if (trace.outcome != ROUTE_PORT_NOT_ACTIVE)
        return because(&no_route, "no route leads from %s to %s", host_name(from), host_name(to));
    uint32_t next = nodes[trace.at.node].ports[trace.at.port].peer.node;
    if (network_is_dead(network, next))
        return because(&no_route, "the route from %s to %s leads through %s, which was killed",
                       host_name(from), host_name(to), nodes[next].name);
    return because(&no_route, "the route from %s to %s leaves by %s[%u], which is %s",
                   host_name(from), host_name(to), nodes[trace.at.node].name, trace.at.port,
                   network_port_state(network, trace.at) == PORT_DOWN
                       ? "down"
                       : "not Active, since no manager has brought it up");
}

static bool has_wrong_dgid(const struct hca_qp *from, const struct hca_qp *to)
{
    const struct wire_grh *grh = hca_path(from).grh;
    return grh && !hca_has_gid(to->hca, grh->dest_gid);
}

static struct cause cause_in_peer(const struct hca_qp *qp, const struct hca_qp *peer)
{
    const char *host = host_name(host_of_qp(peer));
    const struct ibtwin_qp *verbs_peer = verbs_qp_of(peer);
    if (verbs_peer && verbs_peer->object.is_destroyed)
        return because(&peer_gone, "the QP at %s has been destroyed", host);
    if (peer->core.state == QP_ERR && peer->core.responder.fault)
        return because(&peer_gone, "the QP at %s is in ERR, because %s", host,
                       cause_of_fault(peer, peer->core.responder.fault).text);
    if (peer->core.state == QP_ERR || (peer->core.state == QP_RESET && peer->life))
        return because(&peer_gone, "the QP at %s has gone to %s", host,
                       ibtwin_qp_state_str(peer->core.state));
    if (peer->core.state < QP_RTR)
        return because(&peer_not_ready, "the QP at %s is still in %s, where it drops every packet",
                       host, ibtwin_qp_state_str(peer->core.state));
    if (peer->core.service != qp->core.service)
        return because(&wrong_peer, "the QP at %s is not %s", host,
                       qp->core.service == WIRE_RD ? "RD" : "RC");
    if (!wire_pkeys_match(hca_pkey_of(qp), hca_pkey_of(peer)))
        return because(&pkey_rejected,
                       "its P_Key, 0x%04x, does not match 0x%04x at %s, which drops every packet",
                       hca_pkey_of(qp), hca_pkey_of(peer), host);
    if (has_wrong_dgid(qp, peer) || has_wrong_dgid(peer, qp))
        return because(&wrong_peer, "the dgid at %s is not its peer's GID",
                       has_wrong_dgid(qp, peer) ? host_name(host_of_qp(qp)) : host);
    if (peer_of_qp(peer) != qp && qp->hca->port->is_ethernet)
        return because(&wrong_peer, "%s sends its answers to QP %u, and not to QP %u", host,
                       peer->core.attributes.dest_qp_num, qp->core.number);
    /* An RD QP answers whoever asks, and its PSNs are those of some context. */
    if (qp->core.service == WIRE_RD)
        return (struct cause){0};
    if (peer_of_qp(peer) != qp)
        return because(&wrong_peer,
                       "%s sends its answers to LID %u, QP %u, and not to LID %u, QP %u", host,
                       peer->address.dlid, peer->core.attributes.dest_qp_num, qp->hca->port->lid,
                       qp->core.number);
    const struct request_sequence *sequence = &qp->core.requester.sequence;
    uint32_t expected = seq_psn(peer->core.responder.sequence.expected);
    if (psn_distance(seq_psn(sequence->oldest), expected) > sequence->high_end - sequence->oldest)
        return because(&psn_rejected, "it sends PSN %u, but %s expects %u",
                       seq_psn(sequence->oldest), host, expected);
    if (!peer->core.responder.has_heard && qp->last_loss_ps == TIME_NEVER && verbs_peer &&
        verbs_peer->ready_ps > 0)
        return because(&peer_not_ready,
                       "the QP at %s reached RTR only at %s, after the last attempt", host,
                       time_text(verbs_peer->ready_ps).text);
    return (struct cause){0};
}

/* The host that had this LID at the start, if it has another now. */
static const struct host *host_that_left_lid(const struct cluster *cluster, uint16_t lid)
{
    const struct topology *topology = &cluster->scenario->topology;
    uint32_t node = lid < topology->lid_limit ? topology->node_by_lid[lid] : NO_NODE;
    bool has_left =
        topology_is_host(topology, node) && network_node_at_lid(cluster->network, lid) != node;
    return has_left ? &cluster->hosts[node] : NULL;
}

static struct cause cause_of_unknown_gid(const struct hca_qp *qp)
{
    static const struct finding_kind unknown_gid = {
        "unknown_gid", SEVERITY_ERROR,
        "Leave dgid out, or make it the peer's: gid(HOST) in a step, ibtwin_find_gid() in C. "
        "ibtwin show ibv_devinfo lists them."};
    char text[INET6_ADDRSTRLEN] = "::";
    const struct wire_grh *grh = hca_path(qp).grh;
    if (grh)
        inet_ntop(AF_INET6, grh->dest_gid, text, sizeof text);
    return because(&unknown_gid, "no host has its dgid, %s", text);
}

struct cause cause_of_silence(const struct hca_qp *qp)
{
    const struct host *host = host_of_qp(qp);
    const struct host *peer_host = cluster_host_at_lid(host->cluster, qp->address.dlid);
    if (!peer_host && qp->hca->port->is_ethernet)
        return cause_of_unknown_gid(qp);
    const struct host *moved = host_that_left_lid(host->cluster, qp->address.dlid);
    if (moved && !moved->hca.port->lid)
        return because(&no_route, "no subnet manager has given %s a LID", host_name(moved));
    if (moved && !peer_of_qp(qp))
        return because(&no_route, "its dlid, %u, is stale: the LID of %s has changed to %u",
                       qp->address.dlid, host_name(moved), moved->hca.port->lid);
    if (!peer_host)
        return because(&no_route, "no host has its dlid, %u", qp->address.dlid);
    if (peer_host->is_dead)
        return because(&peer_gone, "%s was killed", host_name(peer_host));
    struct cause cause = cause_of_no_route(host, peer_host, qp->address.dlid);
    if (!cause.kind)
        cause = cause_of_no_route(peer_host, host, host->hca.port->lid);
    if (cause.kind && qp->hca->port->is_ethernet)
        cause.kind = &no_ethernet_route;
    if (cause.kind)
        return cause;
    const struct hca_qp *peer = peer_of_qp(qp);
    return peer ? cause_in_peer(qp, peer)
                : because(&wrong_peer, "%s has no QP %u", host_name(peer_host),
                          qp->core.attributes.dest_qp_num);
}

static bool has_lost_since(const struct hca_qp *qp, uint64_t time_ps)
{
    return qp && qp->last_loss_ps != TIME_NEVER && qp->last_loss_ps >= time_ps;
}

static struct cause cause_of_retries(const struct hca_qp *qp)
{
    struct cause cause = cause_of_silence(qp);
    if (cause.kind)
        return cause;
    const struct qp_attributes *attributes = &qp->core.attributes;
    uint32_t attempts = attributes->retry_cnt + 1U;
    uint64_t timeout_ps = qp_timeout_ps(&qp->core);
    uint64_t now_ps = qp->hca->kernel->now_ps;
    /* If nothing was lost in the last attempt, its answer is still on the way. */
    uint64_t since_ps = now_ps - min_u64(now_ps, timeout_ps);
    if (qp->core.requester.sequence.has_timed_out && !has_lost_since(qp, since_ps) &&
        !has_lost_since(peer_of_qp(qp), since_ps))
        return because(&timeout_too_short,
                       "timeout %u (%s) ran out before the answer could arrive, in %u attempts; "
                       "the last lost no packet",
                       attributes->timeout, time_text(timeout_ps).text, attempts);
    return because(&retry_exceeded,
                   "PSN %u or its answer was lost or late in each of %u attempts (retry_cnt %u)",
                   seq_psn(qp->core.requester.sequence.oldest), attempts, attributes->retry_cnt);
}

static struct cause cause_of_length(const struct hca_qp *qp, const struct send_request *request)
{
    const struct hca_qp *peer = peer_of_qp(qp);
    if (request->end_seq && peer)
        return because(&mtu_rejected,
                       "its response came in packets for a path_mtu of %u, and this end has %u",
                       peer->core.attributes.path_mtu, qp->core.attributes.path_mtu);
    if (wr_traits(request) & WR_IS_ATOMIC)
        return because(&invalid_request, "an atomic needs a buffer of 8 bytes, not %u",
                       request->bytes);
    return because(&invalid_request, "a message on this QP has at most %u bytes",
                   qp->core.service == WIRE_UD ? qp->core.attributes.path_mtu
                                               : WIRE_MAX_MESSAGE_BYTES);
}

static struct cause cause_of_failure(const struct hca_qp *qp, const struct send_request *request)
{
    struct hca_qp *peer = peer_of_qp(qp);
    switch (request->status) {
    case WC_RETRY_EXC_ERR:
        return cause_of_retries(qp);
    case WC_RNR_RETRY_EXC_ERR:
        return because(&rnr_retry_exceeded,
                       "the peer had no receive posted in any of %u attempts (rnr_retry %u)",
                       qp->core.attributes.rnr_retry + 1U, qp->core.attributes.rnr_retry);
    case WC_LOC_PROT_ERR:
        return cause_of_refusal(&local_protection, qp, QP_REQUESTER, "L_Key");
    case WC_MW_BIND_ERR:
        return cause_of_refusal(&window_refused, qp, QP_REQUESTER, "the key");
    case WC_LOC_LEN_ERR:
        return cause_of_length(qp, request);
    case WC_LOC_QP_OP_ERR:
        return because(&invalid_request, "a QP of this type does not have that operation");
    case WC_BAD_RESP_ERR:
        return because(&invalid_request, "the response that came was for another kind of request");
    case WC_WR_FLUSH_ERR:
        return host_of_qp(qp)->is_dead ? because(&host_killed, "its host was killed")
                                       : because(&invalid_request, "its QP had entered ERR");
    default:
        if (!peer || !hca_latest_fault(peer))
            return because(&invalid_request, "another QP than its peer refused it");
        peer->is_fault_explained = true;
        return cause_of_fault(peer, hca_latest_fault(peer));
    }
}

void explain_failed_send(const struct hca_qp *qp, const struct hca_send *request, bool is_excused)
{
    const struct host *host = host_of_qp(qp);
    struct cause cause = cause_of_failure(qp, &request->core);
    struct cause poster = request->origin.program
                              ? because(NULL, " (wr_id %" PRIu64 ") of %s", request->origin.wr_id,
                                        origin_place(&request->origin).text)
                              : because(NULL, " of %s", host_name(host));
    cluster_report(
        host->cluster, cause.kind, is_excused, "%s: the %s%s failed with %s at %s, because %s.",
        qp->name, wr_opcodes[request->core.opcode].name, poster.text,
        wc_status_name(request->core.status), time_text(qp->hca->kernel->now_ps).text, cause.text);
}

void explain_responder(const struct hca_qp *qp, bool is_excused)
{
    const struct responder *responder = &qp->core.responder;
    const struct host *host = host_of_qp(qp);
    if (responder->drop_cause)
        findings_add(host->cluster->findings, &silent_drop,
                     "%s: a message was dropped without a word, because %s.", qp->name,
                     cause_of_fault(qp, responder->drop_cause).text);
    bool has_broken = qp->past_fault || (responder->fault && qp->core.state == QP_ERR);
    if (!has_broken || qp->is_fault_explained || host->is_dead)
        return;
    struct cause cause = cause_of_fault(qp, hca_latest_fault(qp));
    cluster_report(host->cluster, cause.kind, is_excused && !host->cluster->has_failure,
                   "%s: the QP at %s entered ERR, because %s.", qp->name, host_name(host),
                   cause.text);
}

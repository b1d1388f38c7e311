#include "runner/host/mismatches.h"

#include "hca/services.h"
#include "hca/verbs/objects.h"

static const struct finding_kind mtu_mismatch = {"mtu_mismatch", SEVERITY_WARNING,
                                                 "Give both ends the smaller path_mtu."};
static const struct finding_kind psn_mismatch = {"psn_mismatch", SEVERITY_WARNING,
                                                 "Leave rq_psn out, or make it the peer's sq_psn."};
static const struct finding_kind read_depth_mismatch = {
    "read_depth_mismatch", SEVERITY_WARNING,
    "Keep max_rd_atomic at or below the peer's max_dest_rd_atomic."};
static const struct finding_kind type_mismatch = {
    "type_mismatch", SEVERITY_WARNING,
    "Give both ends the same type: a QP silently drops packets of another service."};
static const struct finding_kind address_mismatch = {
    "address_mismatch", SEVERITY_WARNING,
    "Leave dlid, dgid and dest_qp_num out, or make them the peer's."};
static const struct finding_kind qkey_mismatch = {
    "qkey_mismatch", SEVERITY_WARNING,
    "Give both ends the same qkey, or give each send the receiver's."};
static const struct finding_kind placement_mismatch = {
    "placement_mismatch", SEVERITY_WARNING, "Give both ends the same out_of_order_placement."};
static const struct finding_kind retransmission_mismatch = {
    "retransmission_mismatch", SEVERITY_WARNING, "Give both ends the same retransmission."};
static const struct finding_kind pkey_mismatch = {
    "pkey_mismatch", SEVERITY_WARNING,
    "Give both ends the same pkey, and make one of their hosts a full member of that partition."};

/* It is the same fault both ways, and is told once. */
static void warn_of_pkeys(struct findings *findings, const struct judged_direction *direction)
{
    const struct judged_end *from = &direction->from;
    const struct judged_end *to = &direction->to;
    if (!wire_pkeys_match(from->pkey, to->pkey) &&
        (!direction->is_judged_both_ways || strcmp(from->host, to->host) < 0))
        findings_add(
            findings, &pkey_mismatch,
            "%s: the P_Key is 0x%04x at %s and 0x%04x at %s, so each drops the other's packets.",
            direction->name, from->pkey, from->host, to->pkey, to->host);
}

void warn_of_disagreement(struct findings *findings, const struct judged_direction *direction)
{
    const char *name = direction->name;
    const char *from = direction->from.host;
    const char *to = direction->to.host;
    const struct qp_attributes *own = &direction->from.attributes;
    const struct qp_attributes *other = &direction->to.attributes;
    warn_of_pkeys(findings, direction);
    /* The MTU is the same fault both ways, and is told once. */
    if (own->path_mtu != other->path_mtu &&
        (own->path_mtu > other->path_mtu || !direction->is_judged_both_ways))
        findings_add(findings, &mtu_mismatch, "%s: path_mtu is %u at %s but %u at %s.", name,
                     own->path_mtu, from, other->path_mtu, to);
    if (own->out_of_order != other->out_of_order &&
        (own->out_of_order || !direction->is_judged_both_ways))
        findings_add(findings, &placement_mismatch,
                     "%s: only %s has out_of_order_placement, so its packets may be routed "
                     "adaptively, and %s takes an early one for a loss.",
                     name, own->out_of_order ? from : to, own->out_of_order ? to : from);
    if (own->is_selective != other->is_selective &&
        (own->is_selective || !direction->is_judged_both_ways))
        findings_add(findings, &retransmission_mismatch,
                     "%s: only %s has selective retransmission, so both ends go back N.", name,
                     own->is_selective ? from : to);
    if (!direction->is_reliable)
        return;
    if (own->sq_psn != other->rq_psn)
        findings_add(findings, &psn_mismatch,
                     "%s: %s starts at PSN %u (sq_psn), but %s expects %u (rq_psn).", name, from,
                     own->sq_psn, to, other->rq_psn);
    if (direction->may_read && own->max_rd_atomic > other->max_dest_rd_atomic)
        findings_add(findings, &read_depth_mismatch,
                     "%s: %s may have %u Reads outstanding (max_rd_atomic), but %s holds only %u "
                     "(max_dest_rd_atomic).",
                     name, from, own->max_rd_atomic, to, other->max_dest_rd_atomic);
}

bool is_ready_to_be_judged(const struct hca_qp *qp)
{
    const struct hca_qp *peer = peer_of_qp(qp);
    return peer && qp->core.state == QP_RTS && peer->core.state >= QP_RTR &&
           peer->core.state != QP_ERR && qp->core.service == peer->core.service;
}

void warn_of_mismatches(const struct hca_qp *qp, bool may_read)
{
    if (!is_ready_to_be_judged(qp))
        return;
    const struct hca_qp *peer = peer_of_qp(qp);
    struct judged_direction direction = {
        .name = qp->name,
        .from = {host_name(host_of_qp(qp)), qp->core.attributes, hca_pkey_of(qp)},
        .to = {host_name(host_of_qp(peer)), peer->core.attributes, hca_pkey_of(peer)},
        .is_reliable = wire_is_reliable(qp->core.service),
        .may_read = may_read,
        .is_judged_both_ways = verbs_qp_of(qp) != NULL,
    };
    warn_of_disagreement(host_of_qp(qp)->cluster->findings, &direction);
}

void warn_of_types(struct findings *findings, const char *name, const char *host, uint32_t type,
                   const char *peer_host, uint32_t peer_type)
{
    static const char *const types[] = {[IBTWIN_QPT_RC] = "RC",
                                        [IBTWIN_QPT_UC] = "UC",
                                        [IBTWIN_QPT_UD] = "UD",
                                        [IBTWIN_QPT_RD] = "RD"};
    findings_add(findings, &type_mismatch, "%s: the type is %s at %s but %s at %s.", name,
                 types[type], host, types[peer_type], peer_host);
}

void warn_of_wrong_peer(const struct ibtwin_qp *qp, const struct ibtwin_qp *intended,
                        const struct ibtwin_qp_attr *attr)
{
    const struct host *host = host_of_qp(qp->hca_qp);
    const struct host *peer_host = host_of_qp(intended->hca_qp);
    struct findings *findings = host->cluster->findings;
    const char *name = qp->hca_qp->name;
    uint32_t lid = peer_host->hca.port->lid;
    uint32_t number = intended->hca_qp->core.number;
    if (host->hca.port->is_ethernet) {
        if (attr->dest_qp_num != number)
            findings_add(findings, &address_mismatch,
                         "%s: %s sends to QP %u, but its peer on %s is QP %u.", name,
                         host_name(host), attr->dest_qp_num, host_name(peer_host), number);
    } else if (cluster_host_at_lid(host->cluster, attr->ah_attr.dlid) != peer_host ||
               attr->dest_qp_num != number) {
        findings_add(findings, &address_mismatch,
                     "%s: %s sends to LID %u, QP %u, but its peer on %s is LID %u, QP %u.", name,
                     host_name(host), attr->ah_attr.dlid, attr->dest_qp_num, host_name(peer_host),
                     lid, number);
    }
    if (attr->ah_attr.is_global && !hca_has_gid(&peer_host->hca, attr->ah_attr.grh.dgid.raw))
        findings_add(findings, &address_mismatch,
                     "%s: the dgid at %s is not the GID of its peer on %s.", name, host_name(host),
                     host_name(peer_host));
    if (qp->init.qp_type == IBTWIN_QPT_UD)
        warn_of_pkeys(
            findings,
            &(struct judged_direction){
                .name = name,
                .from = {.host = host_name(host), .pkey = hca_pkey_of(qp->hca_qp)},
                .to = {.host = host_name(peer_host), .pkey = hca_pkey_of(intended->hca_qp)},
                .is_judged_both_ways = true});
    if (qp->init.qp_type < intended->init.qp_type)
        warn_of_types(findings, name, host_name(host), qp->init.qp_type, host_name(peer_host),
                      intended->init.qp_type);
    if (wire_is_datagram(qp->hca_qp->core.service) && intended->init.qp_type == qp->init.qp_type &&
        qp->hca_qp->core.state != QP_RESET && intended->hca_qp->core.state != QP_RESET &&
        qp->attr.qkey < intended->attr.qkey)
        findings_add(findings, &qkey_mismatch, "%s: qkey is 0x%x at %s but 0x%x at %s.", name,
                     qp->attr.qkey, host_name(host), intended->attr.qkey, host_name(peer_host));
}

#include "runner/host/connection_findings.h"

static const struct finding_kind mtu_mismatch = {"mtu_mismatch", SEVERITY_WARNING,
                                                 "Give both ends the smaller path_mtu."};
static const struct finding_kind psn_mismatch = {"psn_mismatch", SEVERITY_WARNING,
                                                 "Leave rq_psn out, or make it the peer's sq_psn."};
static const struct finding_kind read_depth_mismatch = {
    "read_depth_mismatch", SEVERITY_WARNING,
    "Keep max_rd_atomic at or below the peer's max_dest_rd_atomic."};
static const struct finding_kind no_route = {
    "no_route", SEVERITY_ERROR,
    "Cable the two parts of the fabric together, or choose other hosts."};
static const struct finding_kind retry_exceeded = {
    "retry_exceeded", SEVERITY_ERROR,
    "If packets were dropped, lose fewer or raise retry_cnt. If none were, raise timeout above the "
    "round trip under load, and see that the ends agree on the PSN."};
static const struct finding_kind failed_completion = {"failed_completion", SEVERITY_ERROR,
                                                      "See that the two ends' attributes agree."};
static const struct finding_kind read_depth_zero = {"read_depth_zero", SEVERITY_ERROR,
                                                    "Set max_rd_atomic to 1 or more."};
static const struct finding_kind timer_disabled = {
    "timer_disabled", SEVERITY_ERROR,
    "Only the timer can recover a lost last packet, ACK or NAK: set timeout to 1 or more."};

struct ends {
    const char *from, *to;
    const struct qp_attributes *requester, *responder;
};

static struct ends ends_of(const struct cluster *cluster, const struct connection *connection)
{
    const struct node *nodes = cluster->scenario->topology.nodes;
    return (struct ends){nodes[cluster_host_of(cluster, connection->ends[0])].name,
                         nodes[cluster_host_of(cluster, connection->ends[1])].name,
                         &connection->ends[0]->core.attributes,
                         &connection->ends[1]->core.attributes};
}

void connection_warn_of_mismatches(struct cluster *cluster, const char *name,
                                   const struct connection *connection, bool reads)
{
    struct ends ends = ends_of(cluster, connection);
    if (ends.requester->path_mtu != ends.responder->path_mtu)
        findings_add(cluster->findings, &mtu_mismatch, "%s: path_mtu is %u at %s but %u at %s.",
                     name, ends.requester->path_mtu, ends.from, ends.responder->path_mtu, ends.to);
    if (ends.requester->sq_psn != ends.responder->rq_psn)
        findings_add(cluster->findings, &psn_mismatch,
                     "%s: %s starts at PSN %u (sq_psn), but %s expects %u (rq_psn).", name,
                     ends.from, ends.requester->sq_psn, ends.to, ends.responder->rq_psn);
    if (reads && ends.requester->max_rd_atomic > ends.responder->max_dest_rd_atomic)
        findings_add(cluster->findings, &read_depth_mismatch,
                     "%s: %s may have %u Reads outstanding (max_rd_atomic), but %s holds only %u "
                     "(max_dest_rd_atomic).",
                     name, ends.from, ends.requester->max_rd_atomic, ends.to,
                     ends.responder->max_dest_rd_atomic);
}

static bool warn_if_unroutable(struct cluster *cluster, const char *name,
                               const struct connection *connection)
{
    const struct topology *topology = &cluster->scenario->topology;
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t from = cluster_host_of(cluster, connection->ends[i]);
        uint32_t to = cluster_host_of(cluster, connection->ends[!i]);
        if (routing_path_length(cluster->routing, topology, from, to))
            continue;
        findings_add(cluster->findings, &no_route, "%s: no route leads from %s to %s.", name,
                     topology->nodes[from].name, topology->nodes[to].name);
        return true;
    }
    return false;
}

void connection_explain_failure(struct cluster *cluster, const char *name,
                                const struct connection *connection, enum wc_status status)
{
    struct ends ends = ends_of(cluster, connection);
    struct time_text now = time_text(cluster->kernel->now_ps);
    const struct qp *core = &connection->ends[0]->core;
    if (status != WC_RETRY_EXC_ERR)
        findings_add(cluster->findings, &failed_completion,
                     "%s: a request from %s to %s completed with %s at %s.", name, ends.from,
                     ends.to, wc_status_name(status), now.text);
    else if (!warn_if_unroutable(cluster, name, connection))
        findings_add(cluster->findings, &retry_exceeded,
                     "%s: %s gave up on PSN %u to %s at %s with RETRY_EXC_ERR (retry_cnt %u, "
                     "timeout %u: %s).",
                     name, ends.from, seq_psn(core->requester.sequence.oldest), ends.to, now.text,
                     ends.requester->retry_cnt, ends.requester->timeout,
                     ends.requester->timeout ? time_text(qp_timeout_ps(core)).text : "off");
}

void connection_explain_stall(struct cluster *cluster, const char *name,
                              const struct connection *connection)
{
    struct ends ends = ends_of(cluster, connection);
    const struct qp *core = &connection->ends[0]->core;
    const struct request_sequence *sequence = &core->requester.sequence;
    if (qp_wait(core) == QP_WAITS_FOR_READ_DEPTH && ends.requester->max_rd_atomic == 0)
        findings_add(cluster->findings, &read_depth_zero,
                     "%s: a Read from %s to %s can never start, because max_rd_atomic is 0.", name,
                     ends.from, ends.to);
    else if (sequence->oldest < sequence->due_end && !warn_if_unroutable(cluster, name, connection))
        findings_add(
            cluster->findings, &timer_disabled,
            "%s: %s waits for %s to answer PSN %u, and with timeout 0 it never asks again.", name,
            ends.from, ends.to, seq_psn(sequence->oldest));
}

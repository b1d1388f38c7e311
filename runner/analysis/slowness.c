#include "runner/analysis/slowness.h"

#include <math.h>

#include "fabric/control.h"
#include "fabric/ethernet.h"
#include "model/wire/roce.h"
#include "runner/analysis/answers.h"
#include "runner/host/cluster.h"

/* A wait is worth a note above this share of the run, and a link has room below it. */
#define NOTABLE_SHARE 0.5

static const struct finding_kind read_depth_bound = {
    "read_depth_bound", SEVERITY_NOTE,
    "Raise max_rd_atomic and the peer's max_dest_rd_atomic, read more at a time, or use more QPs."};
static const struct finding_kind rnr_waits = {
    "rnr_waits", SEVERITY_NOTE,
    "Keep no more Sends in flight than the peer has receives, and give it a short min_rnr_timer."};

/* How much of the run the busiest link between two QPs spent sending or short of credits. */
static double busiest_link_share(const struct world *world, const struct results *results,
                                 const struct hca_qp *sender, const struct hca_qp *receiver)
{
    const struct host *from = host_of_qp(sender);
    struct flow_key flow = {sender->hca->port->lid, receiver->hca->port->lid,
                            roce_source_port(0, sender->core.number, receiver->core.number)};
    const struct topology *topology = &results->scenario->topology;
    const struct network *network = from->cluster->network;
    uint32_t cables = network_hops(network, from->index, flow.destination);
    double share = cables ? 0 : 1;
    for (uint32_t node = from->index; cables-- && share < NOTABLE_SHARE;) {
        uint8_t port = topology_is_host(topology, node) ? 1 : network_exit(network, node, flow);
        struct port_counters counters = world_port_counters(world, node, port);
        share = fmax(share, (double)(counters.busy_ps + counters.credit_wait_ps) /
                                (double)results->end_ps);
        node = topology->nodes[node].ports[port].peer.node;
    }
    return share;
}

/* Reads also use up their depth by queueing for a slow adapter or bus, which more would not mend.
 */
static bool has_slow_adapter(const struct results *results, const struct hca_qp *qp)
{
    if (!qp->waits)
        return false;
    enum limit limit = results->answers->entries[qp->connection].at.limit;
    return limit == LIMIT_MESSAGE_RATE || limit == LIMIT_PCIE || limit == LIMIT_RECEIVER ||
           limit == LIMIT_CPU;
}

static void explain_qp(const struct world *world, const struct results *results,
                       const struct hca_qp *qp)
{
    double end_ps = (double)results->end_ps;
    double rnr_share = (double)hca_held_ps(qp, TIMED_RNR) / end_ps;
    double depth_share = (double)hca_held_ps(qp, TIMED_READ_DEPTH) / end_ps;
    const struct hca_qp *peer =
        fmax(rnr_share, depth_share) > NOTABLE_SHARE ? peer_of_qp(qp) : NULL;
    if (!peer)
        return;
    const struct host *host = host_of_qp(qp);
    const struct host *peer_host = host_of_qp(peer);
    if (rnr_share > NOTABLE_SHARE) {
        uint32_t code = peer->core.attributes.min_rnr_timer;
        findings_add(host->cluster->findings, &rnr_waits,
                     "%s: %s spent %.0f%% of the run in RNR waits, because %s had no receive "
                     "posted. Each lasts %s (min_rnr_timer %u).",
                     qp->name, host_name(host), 100 * rnr_share, host_name(peer_host),
                     time_text(qp_rnr_wait_ps(code)).text, code);
        return;
    }
    /* Reads also queue behind their depth when the path is full, and more would then not help. */
    double link_share = busiest_link_share(world, results, peer, qp);
    if (link_share < NOTABLE_SHARE && qp->core.attributes.max_rd_atomic &&
        !has_slow_adapter(results, qp))
        findings_add(host->cluster->findings, &read_depth_bound,
                     "%s: for %.0f%% of the run, %s had Reads or atomics held back by its "
                     "max_rd_atomic of %u, while the path from %s was at most %.0f%% busy.",
                     qp->name, 100 * depth_share, host_name(host),
                     qp->core.attributes.max_rd_atomic, host_name(peer_host), 100 * link_share);
}

bool slowness_explain(struct world *world, const struct results *results)
{
    const struct cluster *cluster = world_cluster(world);
    bool has_only_run = results->verdict == VERDICT_OK || results->verdict == VERDICT_TIME_LIMIT;
    if (has_only_run && results->end_ps)
        for (const struct hca_qp *qp = NULL; (qp = cluster_next_qp(cluster, qp));)
            explain_qp(world, results, qp);
    return !cluster->findings->arena.failed;
}

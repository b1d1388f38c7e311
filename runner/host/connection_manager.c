#include "runner/host/connection_manager.h"

#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "ibtwin/verbs.h"
#include "runner/host/cm_protocol.h"
#include "runner/host/mismatches.h"
#include "runner/host/program.h"
#include "runner/host/traffic.h"
#include "runner/host/worker.h"

static const struct finding_kind setup_failed = {
    "setup_failed", SEVERITY_ERROR,
    "A set-up needs a master manager, a route each way, and ends that agree on type, pkey and "
    "path_mtu. Over a lossy link, raise max_cm_retries."};
static const struct finding_kind roce_setup_failed = {
    "setup_failed", SEVERITY_ERROR,
    "A set-up needs a route each way, and ends that agree on type and path_mtu. Over a lossy link, "
    "raise max_cm_retries."};

/* One end of a connection that the scenario asks for. The active one is made first. */
struct setup_end {
    struct cm_end cm;
    struct cm_listener listener; /* the passive end's, on its own ID */
    struct chore creation;       /* of its QP */
    bool has_qp, is_passive, is_over;

    struct host *host;
    struct traffic *traffic; /* that waits for it; NULL if its host's programs do */
    struct setup_end *next, *other;
    const struct connection_end *wanted;
    struct hca_qp *qp;
    struct ibtwin_qp *verbs_qp; /* NULL for traffic */
    struct ibtwin_qp_attr attr;
    struct cm_patience patience;
};

static void finish(struct setup_end *end)
{
    struct cluster *cluster = end->host->cluster;
    end->is_over = true;
    cluster->setups_under_way--;
    if (end->traffic) {
        traffic_end_setup(end->traffic, end->qp);
        return;
    }
    if (--end->host->setups_under_way == 0)
        host_start_programs(end->host);
    cluster_finish_one(cluster);
}

static void abandon(struct setup_end *end)
{
    if (end->is_over)
        return;
    cm_forget(&end->cm);
    if (end->is_passive)
        cm_stop_listening(&end->listener);
    hca_fail_qp(end->qp);
    finish(end);
}

/* The other end is given up too: a listener that never hears would hold its programs for ever. */
static void fail(struct setup_end *end, const char *reason)
{
    struct cluster *cluster = end->host->cluster;
    cluster->has_failure = true;
    cluster->last_upset_ps = cluster->kernel->now_ps;
    findings_add(cluster->findings, cluster->scenario->is_roce ? &roce_setup_failed : &setup_failed,
                 "%s: %s gave up connecting with %s at %s, because %s.", end->qp->name,
                 host_name(end->host), host_name(end->other->host),
                 time_text(cluster->kernel->now_ps).text, reason);
    abandon(end);
    abandon(end->other);
}

static void move_traffic_qp(struct setup_end *end, enum ibtwin_qp_state to)
{
    const struct ibtwin_qp_attr *agreed = &end->attr;
    const struct cm_path *path = &end->cm.path;
    struct qp_attributes attributes = end->qp->core.attributes;
    attributes.dest_qp_num = agreed->dest_qp_num;
    attributes.sq_psn = agreed->sq_psn;
    attributes.path_mtu = (uint16_t)agreed->path_mtu;
    attributes.timeout = agreed->timeout;
    attributes.retry_cnt = agreed->retry_cnt;
    attributes.rnr_retry = agreed->rnr_retry;
    attributes.max_rd_atomic = agreed->max_rd_atomic;
    attributes.max_dest_rd_atomic = agreed->max_dest_rd_atomic;
    end->qp->address = (struct hca_address){
        .dlid = (uint16_t)(path->remote_lid + end->wanted->path_bits), .sl = path->sl};
    hca_modify_qp(end->qp, &attributes, (enum qp_state)to);
}

static bool move_qp(struct setup_end *end, enum ibtwin_qp_state to)
{
    if (end->traffic) {
        move_traffic_qp(end, to);
        return true;
    }
    struct verbs_call call = {.device = &end->host->verbs};
    enum ibtwin_qp_state from = (enum ibtwin_qp_state)end->qp->core.state;
    end->attr.qp_state = to;
    enum ibtwin_status status =
        verbs_modify_qp(&call, end->verbs_qp, &end->attr,
                        ibtwin_qp_required_mask(end->verbs_qp->init.qp_type, from, to));
    if (status != IBTWIN_OK)
        fail(end, call.message);
    return status == IBTWIN_OK;
}

static void establish(struct setup_end *end)
{
    if (!move_qp(end, IBTWIN_QPS_RTS))
        return;
    if (!end->traffic)
        warn_of_mismatches(end->qp, true);
    finish(end);
}

static struct cm_terms own_terms(const struct setup_end *end)
{
    return (struct cm_terms){
        .type = (enum ibtwin_qp_type)end->wanted->type,
        .qp_num = end->qp->core.number,
        .psn = end->attr.rq_psn,
        .responder_resources = end->attr.max_dest_rd_atomic,
        .initiator_depth = end->attr.max_rd_atomic,
        .retry_cnt = end->attr.retry_cnt,
        .rnr_retry = (uint8_t)end->wanted->rnr_retry,
        .has_credits = end->wanted->end_to_end_credits,
        .has_srq = end->verbs_qp && end->verbs_qp->init.srq,
    };
}

static void take_path(struct setup_end *end)
{
    const struct cm_path *path = &end->cm.path;
    end->attr.ah_attr.dlid =
        hca_visible_lid(&end->host->hca, (uint16_t)(path->remote_lid + end->wanted->path_bits));
    end->attr.ah_attr.sl = path->sl;
    end->attr.path_mtu = path->mtu_bytes;
}

static void request(struct setup_end *end)
{
    take_path(end);
    end->cm.path.path_bits = (uint8_t)end->wanted->path_bits;
    end->cm.path.is_global |= end->attr.ah_attr.is_global;
    end->cm.path.ack_timeout = end->attr.timeout;
    end->cm.path.pkey = hca_pkey_of(end->qp);
    cm_request(&end->cm, end->other->cm.id, own_terms(end), end->patience, CM_NO_DATA);
}

/* An adapter may round a depth up (R15), and that must not take it past the peer's resources. */
static void agree_depths(struct setup_end *end, uint64_t peer_resources, uint64_t peer_depth)
{
    struct qp_attributes asked = {.max_rd_atomic =
                                      (uint8_t)min_u64(end->attr.max_rd_atomic, peer_resources)};
    while (asked.max_rd_atomic &&
           hca_granted_attributes(end->host->hca.profile, &asked).max_rd_atomic > peer_resources)
        asked.max_rd_atomic--;
    end->attr.max_rd_atomic = asked.max_rd_atomic;
    end->attr.max_dest_rd_atomic = (uint8_t)min_u64(end->attr.max_dest_rd_atomic, peer_depth);
}

static void take_terms(struct setup_end *end)
{
    const struct cm_terms *peer = &end->cm.peer;
    agree_depths(end, peer->responder_resources, peer->initiator_depth);
    end->attr.dest_qp_num = peer->qp_num;
    end->attr.sq_psn = peer->psn;
    end->attr.rnr_retry = peer->rnr_retry;
}

static struct cm_end *admit(struct cm_listener *listener, const struct cm_request *request,
                            uint32_t *reason)
{
    struct setup_end *end = CONTAINER_OF(listener, struct setup_end, listener);
    if (request->terms.type != end->wanted->type)
        *reason = REJECT_SERVICE_TYPE;
    else if (request->path.mtu_bytes > end->wanted->path_mtu)
        *reason = REJECT_PATH_MTU;
    else if (!wire_pkeys_match(request->path.pkey, hca_pkey_of(end->qp)))
        *reason = REJECT_BY_CONSUMER;
    else if (end->cm.state == CM_IDLE)
        return &end->cm;
    return NULL;
}

static void reply(struct setup_end *end)
{
    take_path(end);
    take_terms(end);
    end->attr.retry_cnt = end->cm.peer.retry_cnt;
    end->attr.timeout = end->cm.path.ack_timeout;
    if (move_qp(end, IBTWIN_QPS_RTR))
        cm_reply(&end->cm, own_terms(end), CM_NO_DATA);
}

static void confirm(struct setup_end *end)
{
    take_terms(end);
    if (move_qp(end, IBTWIN_QPS_RTR))
        establish(end);
    if (end->cm.state == CM_GOT_REP)
        cm_confirm(&end->cm);
}

static const char *rejection_text(uint64_t reason)
{
    switch (reason) {
    case REJECT_SERVICE_TYPE:
        return "it got REJ 9: the peer's QP is of another type";
    case REJECT_PATH_MTU:
        return "it got REJ 26: the peer's path_mtu is smaller than the path's";
    case REJECT_BY_CONSUMER:
        return "it got REJ 28: the peer's QP is in another partition";
    default:
        return "it got REJ 8: the peer no longer listens";
    }
}

static void hear(struct cm_end *cm, const struct cm_news *news)
{
    static const char *const silences[] = {
        [CM_ASKING_FOR_PATH] = "no master manager answered its queries for a path record",
        [CM_SENT_REQ] = "none of its REQs was answered",
        [CM_SENT_REP] = "neither an RTU nor data followed any of its REPs",
    };
    struct setup_end *end = CONTAINER_OF(cm, struct setup_end, cm);
    switch (news->kind) {
    case CM_PATH_FOUND:
        request(end);
        break;
    case CM_NO_PATH:
        fail(end, "the manager has no path record: no route joins the two hosts, or they are not "
                  "members of the partition with at least one a full member");
        break;
    case CM_REQUESTED:
        reply(end);
        break;
    case CM_REPLIED:
        confirm(end);
        break;
    case CM_CONFIRMED:
        establish(end);
        break;
    case CM_REJECTED:
        fail(end, rejection_text(news->reason));
        break;
    case CM_TIMED_OUT:
        fail(end, end->host->is_dead ? "it was killed" : silences[news->former_state]);
        break;
    default: /* Neither end ever disconnects. */
        break;
    }
}

static bool has_had_data(const struct cm_end *cm)
{
    return CONST_CONTAINER_OF(cm, struct setup_end, cm)->qp->core.responder.has_heard;
}

void cm_notify(const struct hca_qp *qp)
{
    for (struct setup_end *end = host_of_qp(qp)->cluster->first_setup_end; end; end = end->next)
        if (end->qp == qp)
            cm_look_for_data(&end->cm);
}

static bool add_end(struct cluster *cluster, const struct setup_end *draft)
{
    static const struct cm_owner owner = {.hear = hear, .has_had_data = has_had_data};
    struct setup_end *end = arena_alloc(&cluster->kernel->arena, 1, sizeof *end);
    if (!end)
        return false;
    *end = *draft;
    end->host = host_of_qp(end->qp);
    if (!cm_open(&end->cm, end->host, &owner))
        return false;
    end->cm.name = end->qp->name;
    struct setup_end *before = cluster->last_setup_end;
    *(before ? &before->next : &cluster->first_setup_end) = end;
    cluster->last_setup_end = end;
    if (before && !before->other) {
        end->is_passive = true;
        end->other = before;
        before->other = end;
        cm_listen(&end->listener, end->host, end->cm.id, admit);
    }
    cluster->setups_under_way++;
    return true;
}

bool cm_add(struct cluster *cluster, uint32_t connection)
{
    const struct connection_description *description = &cluster->scenario->connections[connection];
    for (uint32_t i = 0; i < 2; i++) {
        const struct connection_side *side = &description->sides[i];
        struct ibtwin_qp *qp = cluster->resources.connections[connection].qps[i];
        struct setup_end draft = {
            .wanted = &side->attributes,
            .qp = qp->hca_qp,
            .verbs_qp = qp,
            .attr = resources_qp_attr(cluster, connection, i, &side->attributes),
            .patience = {(uint8_t)description->cm_timeout, (uint8_t)description->max_cm_retries},
        };
        if (!add_end(cluster, &draft))
            return false;
        cluster->hosts[side->host].setups_under_way++;
        cluster->unfinished++;
    }
    return true;
}

bool cm_add_for_traffic(struct traffic *traffic, struct hca_qp *qp)
{
    const struct connection_attributes *connection = &traffic->description->connection;
    const struct connection_end *wanted = connection_end_at(connection, host_of_qp(qp)->index);
    struct setup_end draft = {
        .traffic = traffic,
        .wanted = wanted,
        .qp = qp,
        .attr = {.path_mtu = wanted->path_mtu,
                 .rq_psn = qp->core.attributes.rq_psn,
                 .ah_attr.is_global = wanted->is_global,
                 .max_rd_atomic = (uint8_t)wanted->max_rd_atomic,
                 .max_dest_rd_atomic = (uint8_t)wanted->max_dest_rd_atomic,
                 .timeout = (uint8_t)wanted->timeout,
                 .retry_cnt = (uint8_t)wanted->retry_cnt},
        .patience = {(uint8_t)connection->cm_timeout, (uint8_t)connection->max_cm_retries},
    };
    traffic->setups_under_way++;
    return add_end(traffic->cluster, &draft);
}

static void ask_for_path(struct setup_end *end)
{
    const struct cluster *cluster = end->host->cluster;
    const struct host *peer = end->other->host;
    struct path_query query = {peer, end->wanted->pkey, end->wanted->path_mtu, end->wanted->sl};
    if (cluster->scenario->is_roce)
        query.sl = cluster_path_sl(cluster, end->wanted, end->host->index, peer->index);
    cm_find_path(&end->cm, &query, cm_timeout_ps(end->patience.timeout), end->patience.max_retries);
}

static void end_creation(struct chore *chore)
{
    struct setup_end *end = CONTAINER_OF(chore, struct setup_end, creation);
    end->has_qp = true;
    if (end->other->has_qp)
        ask_for_path(end->is_passive ? end->other : end);
}

static void create_qp(struct setup_end *end, struct worker *worker)
{
    end->creation.run = end_creation;
    worker_do(worker, &end->creation, end->host->hca.profile->create_qp_cost_ps);
}

/* One thread on each host creates its QPs, one after another. */
void cm_start(struct cluster *cluster)
{
    if (!cluster->first_setup_end)
        return;
    struct worker *workers = arena_alloc(&cluster->kernel->arena,
                                         cluster->scenario->topology.host_count, sizeof *workers);
    if (!workers) {
        kernel_run_out_of_memory(cluster->kernel);
        return;
    }
    for (struct setup_end *end = cluster->first_setup_end; end; end = end->next) {
        struct worker *worker = &workers[end->host->index];
        if (!worker->host)
            worker_init(worker, end->host, true);
        create_qp(end, worker);
    }
}

void cm_start_latest(struct cluster *cluster, struct worker *active, struct worker *passive)
{
    struct setup_end *end = cluster->last_setup_end;
    create_qp(end->other, active);
    create_qp(end, passive);
}

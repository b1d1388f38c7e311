#include "runner/host/connection_manager.h"

#include "hca/general_agent.h"
#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "ibtwin/verbs.h"
#include "model/grow.h"
#include "runner/host/manager.h"
#include "runner/host/mismatches.h"
#include "runner/host/path_records.h"
#include "runner/host/program.h"
#include "runner/host/traffic.h"
#include "runner/host/worker.h"

enum {
    ACTIVE,
    PASSIVE,
    TIMEOUT_UNIT_PS = 4096000,
};

static const struct finding_kind setup_failed = {
    "setup_failed", SEVERITY_ERROR,
    "A set-up needs a master manager, a route each way, and ends that agree on type, pkey and "
    "path_mtu. Over a lossy link, raise max_cm_retries."};
static const struct finding_kind roce_setup_failed = {
    "setup_failed", SEVERITY_ERROR,
    "A set-up needs a route each way, and ends that agree on type and path_mtu. Over a lossy link, "
    "raise max_cm_retries."};

enum cm_state {
    CM_IDLE, /* or listening */
    CM_ASKING_FOR_PATH,
    CM_SENT_REQ,
    CM_SENT_REP,
    CM_ESTABLISHED,
    CM_FAILED,
};

/* The ends of one set-up are adjacent in the cluster's list. An end's ID is its place plus 1. */
struct cm_end {
    struct alarm alarm;
    struct sweep_listener listener; /* the first end's serves all */
    struct chore creation;          /* of its QP */
    bool has_qp;

    struct host *host;
    struct traffic *traffic; /* that waits for it; NULL if its host's programs do */
    struct cm_end *other;
    const struct connection_end *wanted;
    struct hca_qp *qp;
    struct ibtwin_qp *verbs_qp; /* NULL for traffic */
    struct ibtwin_qp_attr attr;
    enum cm_state state;
    uint32_t id, peer_id;
    uint32_t timeout, max_retries, attempts;
    struct hca_address peer;
    uint8_t mad[MAD_BYTES]; /* the latest that it sent, to send again */
};

static void finish(struct cm_end *end, enum cm_state state)
{
    struct cluster *cluster = end->host->cluster;
    end->state = state;
    alarm_set(&end->alarm, cluster->kernel, TIME_NEVER);
    cluster->setups_under_way--;
    if (end->traffic) {
        traffic_end_setup(end->traffic, end->qp);
        return;
    }
    if (--end->host->setups_under_way == 0)
        host_start_programs(end->host);
    cluster_finish_one(cluster);
}

static void abandon(struct cm_end *end)
{
    if (end->state >= CM_ESTABLISHED)
        return;
    hca_fail_qp(end->qp);
    finish(end, CM_FAILED);
}

/* The other end is given up too: a listener that never hears would hold its programs for ever. */
static void fail(struct cm_end *end, const char *reason)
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

static void move_traffic_qp(struct cm_end *end, enum ibtwin_qp_state to)
{
    const struct ibtwin_qp_attr *agreed = &end->attr;
    struct qp_attributes attributes = end->qp->core.attributes;
    attributes.dest_qp_num = agreed->dest_qp_num;
    attributes.sq_psn = agreed->sq_psn;
    attributes.path_mtu = (uint16_t)agreed->path_mtu;
    attributes.timeout = agreed->timeout;
    attributes.retry_cnt = agreed->retry_cnt;
    attributes.rnr_retry = agreed->rnr_retry;
    attributes.max_rd_atomic = agreed->max_rd_atomic;
    attributes.max_dest_rd_atomic = agreed->max_dest_rd_atomic;
    end->qp->address =
        (struct hca_address){(uint16_t)(end->peer.dlid + end->wanted->path_bits), end->peer.sl};
    hca_modify_qp(end->qp, &attributes, (enum qp_state)to);
}

static bool move_qp(struct cm_end *end, enum ibtwin_qp_state to)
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

static void establish(struct cm_end *end)
{
    if (!move_qp(end, IBTWIN_QPS_RTS))
        return;
    if (!end->traffic)
        warn_of_mismatches(end->qp, true);
    finish(end, CM_ESTABLISHED);
}

static general_handler handle;

/* Sends the end's datagram, and waits for the answer. */
static void attempt(struct cm_end *end)
{
    struct kernel *kernel = end->host->cluster->kernel;
    end->attempts++;
    alarm_set(&end->alarm, kernel, kernel->now_ps + ((uint64_t)TIMEOUT_UNIT_PS << end->timeout));
    if (end->state == CM_ASKING_FOR_PATH) {
        struct host *administrator = path_administrator(end->host->cluster);
        if (!administrator)
            return;
        if (!general_agent_open(&administrator->hca, handle)) {
            kernel_run_out_of_memory(kernel);
            return;
        }
        end->peer = (struct hca_address){.dlid = administrator->hca.port->lid};
    }
    general_agent_send(&end->host->hca, end->peer, end->mad);
}

static void enter(struct cm_end *end, enum cm_state state)
{
    end->state = state;
    end->attempts = 0;
    attempt(end);
}

/* All messages of one set-up share a transaction. */
static void begin_message(uint8_t mad[MAD_BYTES], const struct cm_end *end, uint16_t attribute)
{
    mad_init(mad, (struct mad_header){.management_class = MAD_CLASS_CM,
                                      .method = MAD_SEND,
                                      .attribute = attribute,
                                      .transaction = (end->id - 1) | 1});
    mad_put(mad, CM_LOCAL_ID, end->id);
    mad_put(mad, CM_REMOTE_ID, end->peer_id);
}

static uint32_t service_type(const struct cm_end *end)
{
    return end->wanted->type - IBTWIN_QPT_RC;
}

static void write_request(struct cm_end *end, uint64_t own_lid)
{
    const struct ibtwin_qp_attr *attr = &end->attr;
    const struct hca *hca = &end->host->hca;
    bool is_roce = hca->port->is_ethernet;
    const uint64_t fields[][2] = {
        {REQ_SERVICE_ID, end->other->id},
        {REQ_GUID, hca->guid},
        {REQ_QPN, end->qp->core.number},
        {REQ_RESPONDER_RESOURCES, attr->max_dest_rd_atomic},
        {REQ_INITIATOR_DEPTH, attr->max_rd_atomic},
        {REQ_REMOTE_CM_TIMEOUT, end->timeout},
        {REQ_SERVICE_TYPE, service_type(end)},
        {REQ_END_TO_END_CREDITS, end->wanted->end_to_end_credits},
        {REQ_PSN, attr->rq_psn},
        {REQ_LOCAL_CM_TIMEOUT, end->timeout},
        {REQ_RETRY_COUNT, attr->retry_cnt},
        {REQ_PKEY, hca_pkey_of(end->qp)},
        {REQ_MTU, mad_mtu_code(attr->path_mtu)},
        {REQ_RNR_RETRY_COUNT, end->wanted->rnr_retry},
        {REQ_MAX_CM_RETRIES, end->max_retries},
        {REQ_HAS_SRQ, end->verbs_qp && end->verbs_qp->init.srq},
        {REQ_LOCAL_LID, own_lid},
        {REQ_REMOTE_LID, is_roce ? WIRE_PERMISSIVE_LID : attr->ah_attr.dlid},
        {REQ_LOCAL_GID_PREFIX, wire_fabric_prefix(is_roce)},
        {REQ_LOCAL_GID_GUID, hca_gid_id(hca)},
        {REQ_REMOTE_GID_PREFIX, wire_fabric_prefix(is_roce)},
        {REQ_REMOTE_GID_GUID, hca_gid_id(&end->other->host->hca)},
        {REQ_SL, attr->ah_attr.sl},
        {REQ_IS_SUBNET_LOCAL, !attr->ah_attr.is_global && !is_roce},
        {REQ_ACK_TIMEOUT, attr->timeout},
    };
    begin_message(end->mad, end, CM_REQ);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        mad_put(end->mad, (uint32_t)fields[i][0], fields[i][1]);
}

static void write_reply(struct cm_end *end)
{
    begin_message(end->mad, end, CM_REP);
    mad_put(end->mad, REP_QPN, end->qp->core.number);
    mad_put(end->mad, REP_PSN, end->attr.rq_psn);
    mad_put(end->mad, REP_RESPONDER_RESOURCES, end->attr.max_dest_rd_atomic);
    mad_put(end->mad, REP_INITIATOR_DEPTH, end->attr.max_rd_atomic);
    mad_put(end->mad, REP_END_TO_END_CREDITS, end->wanted->end_to_end_credits);
    mad_put(end->mad, REP_RNR_RETRY_COUNT, end->wanted->rnr_retry);
    mad_put(end->mad, REP_HAS_SRQ, end->verbs_qp && end->verbs_qp->init.srq);
    mad_put(end->mad, REP_GUID, end->host->hca.guid);
}

static void take_path(struct cm_end *end, uint64_t base_lid, uint64_t sl, uint64_t mtu_code)
{
    end->peer = (struct hca_address){.dlid = (uint16_t)base_lid, .sl = (uint8_t)sl};
    end->attr.ah_attr.dlid =
        hca_visible_lid(&end->host->hca, (uint16_t)(base_lid + end->wanted->path_bits));
    end->attr.ah_attr.sl = end->peer.sl;
    end->attr.path_mtu = mad_mtu_bytes(mtu_code);
}

/* RoCE has no administrator to ask: a host makes the path from the peer's IP address. */
static void make_own_path(struct cm_end *end)
{
    const struct host *peer = end->other->host;
    take_path(end, peer->hca.port->lid,
              cluster_path_sl(peer->cluster, end->wanted, end->host->index, peer->index),
              mad_mtu_code(end->wanted->path_mtu));
    write_request(end, WIRE_PERMISSIVE_LID);
    enter(end, CM_SENT_REQ);
}

static void take_record(struct cm_end *end, const uint8_t *mad)
{
    if (mad_get(mad, MAD_STATUS)) {
        fail(end, "the manager has no path record: no route joins the two hosts, or they are not "
                  "members of the partition with at least one a full member");
        return;
    }
    take_path(end, mad_get(mad, PATH_DLID), mad_get(mad, PATH_SL), mad_get(mad, PATH_MTU));
    write_request(end, mad_get(mad, PATH_SLID));
    enter(end, CM_SENT_REQ);
}

/* An adapter may round a depth up (R15), and that must not take it past the peer's resources. */
static void agree_depths(struct cm_end *end, uint64_t peer_resources, uint64_t peer_depth)
{
    struct qp_attributes asked = {.max_rd_atomic =
                                      (uint8_t)min_u64(end->attr.max_rd_atomic, peer_resources)};
    while (asked.max_rd_atomic &&
           hca_granted_attributes(end->host->hca.profile, &asked).max_rd_atomic > peer_resources)
        asked.max_rd_atomic--;
    end->attr.max_rd_atomic = asked.max_rd_atomic;
    end->attr.max_dest_rd_atomic = (uint8_t)min_u64(end->attr.max_dest_rd_atomic, peer_depth);
}

/* 0 if it has none. */
static uint32_t objection(const struct cm_end *end, const uint8_t *request)
{
    if (end->state == CM_FAILED)
        return REJECT_NO_LISTENER;
    if (mad_get(request, REQ_SERVICE_TYPE) != service_type(end))
        return REJECT_SERVICE_TYPE;
    if (mad_mtu_bytes(mad_get(request, REQ_MTU)) > end->wanted->path_mtu)
        return REJECT_PATH_MTU;
    return wire_pkeys_match((uint16_t)mad_get(request, REQ_PKEY), hca_pkey_of(end->qp))
               ? 0
               : REJECT_BY_CONSUMER;
}

static void take_request(struct cm_end *end, struct hca_address from, const uint8_t *mad)
{
    end->peer_id = (uint32_t)mad_get(mad, CM_LOCAL_ID);
    uint32_t reason = objection(end, mad);
    if (reason) {
        uint8_t rejection[MAD_BYTES];
        begin_message(rejection, end, CM_REJ);
        mad_put(rejection, REJ_REASON, reason);
        general_agent_send(&end->host->hca, from, rejection);
    } else if (end->state == CM_SENT_REP) {
        general_agent_send(&end->host->hca, end->peer, end->mad);
    }
    if (reason || end->state != CM_IDLE)
        return;
    take_path(end, end->host->hca.port->is_ethernet ? from.dlid : mad_get(mad, REQ_LOCAL_LID),
              mad_get(mad, REQ_SL), mad_get(mad, REQ_MTU));
    agree_depths(end, mad_get(mad, REQ_RESPONDER_RESOURCES), mad_get(mad, REQ_INITIATOR_DEPTH));
    end->attr.dest_qp_num = (uint32_t)mad_get(mad, REQ_QPN);
    end->attr.sq_psn = (uint32_t)mad_get(mad, REQ_PSN);
    end->attr.rnr_retry = (uint8_t)mad_get(mad, REQ_RNR_RETRY_COUNT);
    end->attr.retry_cnt = (uint8_t)mad_get(mad, REQ_RETRY_COUNT);
    end->attr.timeout = (uint8_t)mad_get(mad, REQ_ACK_TIMEOUT);
    end->timeout = (uint32_t)mad_get(mad, REQ_LOCAL_CM_TIMEOUT);
    end->max_retries = (uint32_t)mad_get(mad, REQ_MAX_CM_RETRIES);
    if (!move_qp(end, IBTWIN_QPS_RTR))
        return;
    write_reply(end);
    enter(end, CM_SENT_REP);
}

static void take_reply(struct cm_end *end, const uint8_t *mad)
{
    if (end->state == CM_SENT_REQ) {
        end->peer_id = (uint32_t)mad_get(mad, CM_LOCAL_ID);
        agree_depths(end, mad_get(mad, REP_RESPONDER_RESOURCES), mad_get(mad, REP_INITIATOR_DEPTH));
        end->attr.dest_qp_num = (uint32_t)mad_get(mad, REP_QPN);
        end->attr.sq_psn = (uint32_t)mad_get(mad, REP_PSN);
        end->attr.rnr_retry = (uint8_t)mad_get(mad, REP_RNR_RETRY_COUNT);
        begin_message(end->mad, end, CM_RTU);
        if (move_qp(end, IBTWIN_QPS_RTR))
            establish(end);
    }
    if (end->state == CM_ESTABLISHED)
        general_agent_send(&end->host->hca, end->peer, end->mad);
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

static struct cm_end *find_end(const struct host *host, uint64_t id)
{
    const struct cluster *cluster = host->cluster;
    struct cm_end *end = id - 1 < cluster->cm_end_count ? cluster->cm_ends[id - 1] : NULL;
    return end && end->host == host ? end : NULL;
}

static void handle(struct hca *hca, struct hca_address from, const uint8_t *mad)
{
    struct host *host = CONTAINER_OF(hca, struct host, hca);
    uint64_t attribute = mad_get(mad, MAD_ATTRIBUTE);
    if (mad_get(mad, MAD_METHOD) == MAD_GET) {
        path_answer(host, from, mad);
        return;
    }
    uint32_t id_field = attribute == CM_REQ ? REQ_SERVICE_ID : CM_REMOTE_ID;
    struct cm_end *end =
        find_end(host, mad_get(mad, attribute == SA_PATH_RECORD ? MAD_TRANSACTION : id_field));
    if (!end)
        return;
    if (attribute == SA_PATH_RECORD && end->state == CM_ASKING_FOR_PATH)
        take_record(end, mad);
    else if (attribute == CM_REQ)
        take_request(end, from, mad);
    else if (attribute == CM_REP)
        take_reply(end, mad);
    else if (attribute == CM_RTU && end->state == CM_SENT_REP)
        establish(end);
    else if (attribute == CM_REJ && end->state == CM_SENT_REQ)
        fail(end, rejection_text(mad_get(mad, REJ_REASON)));
}

static void ring(struct action *action)
{
    static const char *const silences[] = {
        [CM_ASKING_FOR_PATH] = "no master manager answered its queries for a path record",
        [CM_SENT_REQ] = "none of its REQs was answered",
        [CM_SENT_REP] = "neither an RTU nor data followed any of its REPs",
    };
    struct cm_end *end = CONTAINER_OF(action, struct cm_end, alarm.action);
    if (end->host->is_dead) {
        fail(end, "it was killed");
    } else if (end->state == CM_IDLE && end->host->hca.port->is_ethernet) {
        make_own_path(end);
    } else if (end->state == CM_IDLE) {
        path_write_query(end->mad, end->id, end->host, end->other->host, end->wanted);
        enter(end, CM_ASKING_FOR_PATH);
    } else if (end->state == CM_SENT_REP && end->qp->core.responder.has_heard) {
        establish(end);
    } else if (end->attempts > end->max_retries) {
        fail(end, silences[end->state]);
    } else {
        attempt(end);
    }
}

static void ask_again(struct sweep_listener *listener, const struct sweep_result *sweep)
{
    (void)sweep;
    const struct cluster *cluster = CONTAINER_OF(listener, struct cm_end, listener)->host->cluster;
    for (uint32_t i = 0; i < cluster->cm_end_count; i++) {
        struct cm_end *end = cluster->cm_ends[i];
        if (end->state == CM_ASKING_FOR_PATH && end->attempts <= end->max_retries)
            alarm_hasten(&end->alarm, cluster->kernel, cluster->kernel->now_ps);
    }
}

void cm_notify(const struct hca_qp *qp)
{
    const struct cluster *cluster = host_of_qp(qp)->cluster;
    for (uint32_t i = PASSIVE; i < cluster->cm_end_count; i += 2) {
        struct cm_end *end = cluster->cm_ends[i];
        if (end->qp == qp && end->state == CM_SENT_REP)
            alarm_hasten(&end->alarm, cluster->kernel, cluster->kernel->now_ps);
    }
}

/* Its path query has the active end's ID as its transaction too. */
const char *cm_connection_of(const struct cluster *cluster, const uint8_t *mad)
{
    uint64_t place = mad_get(mad, MAD_TRANSACTION) - 1;
    return place < cluster->cm_end_count ? cluster->cm_ends[place]->qp->name : NULL;
}

/* The active end comes first, and the passive one straight after. */
static bool add_end(struct cluster *cluster, const struct cm_end *draft)
{
    static const struct action_type type = {.run = ring};
    struct cm_end *end = arena_alloc(&cluster->kernel->arena, 1, sizeof *end);
    if (!end || !GROW(cluster->cm_ends, cluster->cm_end_count, cluster->cm_end_capacity))
        return false;
    uint32_t place = cluster->cm_end_count++;
    cluster->cm_ends[place] = end;
    *end = *draft;
    end->host = host_of_qp(end->qp);
    end->id = place + 1;
    end->listener.sweep_ended = ask_again;
    if (place == 0)
        manager_listen(cluster, &end->listener);
    if (place % 2 == PASSIVE) {
        end->other = cluster->cm_ends[place - 1];
        end->other->other = end;
    }
    alarm_init(&end->alarm, cluster->kernel, PHASE_TIMER, &type);
    cluster->setups_under_way++;
    return general_agent_open(&end->host->hca, handle);
}

bool cm_add(struct cluster *cluster, uint32_t connection)
{
    const struct connection_description *description = &cluster->scenario->connections[connection];
    for (uint32_t i = 0; i < 2; i++) {
        const struct connection_side *side = &description->sides[i];
        struct ibtwin_qp *qp = cluster->resources.connections[connection].qps[i];
        struct cm_end draft = {
            .wanted = &side->attributes,
            .qp = qp->hca_qp,
            .verbs_qp = qp,
            .attr = resources_qp_attr(cluster, connection, i, &side->attributes),
            .timeout = description->cm_timeout,
            .max_retries = description->max_cm_retries,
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
    struct cm_end draft = {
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
        .timeout = connection->cm_timeout,
        .max_retries = connection->max_cm_retries,
    };
    traffic->setups_under_way++;
    return add_end(traffic->cluster, &draft);
}

static void end_creation(struct chore *chore)
{
    struct cm_end *end = CONTAINER_OF(chore, struct cm_end, creation);
    struct kernel *kernel = end->host->cluster->kernel;
    end->has_qp = true;
    if (end->other->has_qp)
        alarm_set(end->id < end->other->id ? &end->alarm : &end->other->alarm, kernel,
                  kernel->now_ps);
}

static void create_qp(struct cm_end *end, struct worker *worker)
{
    end->creation.run = end_creation;
    worker_do(worker, &end->creation, end->host->hca.profile->create_qp_cost_ps);
}

/* One thread on each host creates its QPs, one after another. */
void cm_start(struct cluster *cluster)
{
    if (!cluster->cm_end_count)
        return;
    struct worker *workers = arena_alloc(&cluster->kernel->arena,
                                         cluster->scenario->topology.host_count, sizeof *workers);
    if (!workers) {
        kernel_run_out_of_memory(cluster->kernel);
        return;
    }
    for (uint32_t i = 0; i < cluster->cm_end_count; i++) {
        struct cm_end *end = cluster->cm_ends[i];
        struct worker *worker = &workers[end->host->index];
        if (!worker->host)
            worker_init(worker, end->host, true);
        create_qp(end, worker);
    }
}

void cm_start_latest(struct cluster *cluster, struct worker *active, struct worker *passive)
{
    struct cm_end *end = cluster->cm_ends[cluster->cm_end_count - 1];
    create_qp(end->other, active);
    create_qp(end, passive);
}

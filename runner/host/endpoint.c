#include "runner/host/endpoint.h"
#include "model/wire/roce.h"

#include "hca/services.h"
#include "runner/host/connection_manager.h"
#include "runner/host/failures.h"
#include "runner/host/mismatches.h"
#include "runner/scenario/traffic_rates.h"

static bool needs_setup(const struct traffic *traffic)
{
    return traffic->description->connection.setup == SETUP_CM;
}

static void connect_end(struct hca_qp *qp, const struct connection_end *own,
                        const struct hca_qp *peer_qp, const struct connection_end *peer)
{
    struct qp_attributes attributes = {
        .dest_qp_num = peer_qp->core.number,
        .sq_psn = own->sq_psn,
        .rq_psn = own->rq_psn == UNSET ? peer->sq_psn : own->rq_psn,
        .path_mtu = (uint16_t)own->path_mtu,
        .access = QP_REMOTE_READ | QP_REMOTE_WRITE | QP_REMOTE_ATOMIC,
        .timeout = (uint8_t)own->timeout,
        .retry_cnt = (uint8_t)own->retry_cnt,
        .rnr_retry = (uint8_t)own->rnr_retry,
        .min_rnr_timer = (uint8_t)own->min_rnr_timer,
        .max_rd_atomic = (uint8_t)own->max_rd_atomic,
        .max_dest_rd_atomic = (uint8_t)own->max_dest_rd_atomic,
        .out_of_order = own->out_of_order_placement && own->type == IBTWIN_QPT_RC,
        .is_selective = connection_end_is_selective(own),
        .ignores_credits = !own->end_to_end_credits,
    };
    const struct host *host = host_of_qp(qp);
    uint32_t peer_host = host_of_qp(peer_qp)->index;
    /* The LID of the start, even for a flow that is connected on first use. */
    uint16_t lid = host->cluster->scenario->topology.nodes[peer_host].lid;
    qp->address =
        (struct hca_address){.dlid = (uint16_t)(lid + own->path_bits),
                             .sl = cluster_path_sl(host->cluster, own, host->index, peer_host)};
    enum qp_state state = needs_setup(endpoint_of(qp)->traffic) ? QP_INIT : QP_RTS;
    hca_modify_qp(qp, &attributes, host->is_dead ? QP_ERR : state);
}

/* False when memory is out. */
static bool choose_path(struct hca_qp *qp, const struct connection_end *own,
                        const struct hca_qp *peer)
{
    struct qp_path path = {.pkey_index = (uint16_t)pkey_table_find(hca_pkeys(qp->hca), own->pkey)};
    /* A RoCE frame has its addresses anyway. Only a datagram's receive is given them (T2). */
    bool has_grh = qp->hca->port->is_ethernet ? qp->core.service == WIRE_UD : own->is_global;
    if (has_grh) {
        struct wire_grh grh = {0};
        hca_make_gid(peer->hca, grh.dest_gid);
        path.grh = hca_keep_grh(qp->hca, grh);
    }
    return (path.grh || !has_grh) && hca_set_path(qp, path);
}

static void note_way(struct flow_result *flow, const struct traffic_description *description,
                     struct hca_qp *const qps[2])
{
    struct mean_payload payload = traffic_mean_payload(description);
    bool is_inbound =
        description->op == TRAFFIC_READ || payload.inbound_bytes > payload.outbound_bytes;
    const struct hca_qp *source = qps[is_inbound];
    const struct hca_qp *sink = qps[!is_inbound];
    flow->source = host_of_qp(source)->index;
    flow->sink = host_of_qp(sink)->index;
    flow->sink_lid = source->address.dlid;
    flow->source_lid = sink->address.dlid;
    flow->sl = source->address.sl;
}

static bool note_source_ports(struct flow_result *flow, const struct traffic *traffic,
                              struct hca_qp *const qps[2])
{
    uint32_t most = traffic_busy_qps(traffic->description);
    if (!traffic->cluster->routing->ecmp || flow->source_port_count == most)
        return true;
    if (!flow->source_ports)
        flow->source_ports =
            arena_alloc(&traffic->cluster->kernel->arena, most, sizeof *flow->source_ports);
    for (uint32_t i = 0; flow->source_ports && i < 2; i++) {
        const struct wire_grh *grh = qps[i]->hca->services ? hca_path(qps[i]).grh : NULL;
        flow->source_ports[flow->source_port_count][host_of_qp(qps[i])->index != flow->source] =
            roce_source_port(grh ? grh->flow_label : 0, qps[i]->core.number, qps[!i]->core.number);
    }
    flow->source_port_count++;
    return flow->source_ports != NULL;
}

bool endpoints_connect(struct traffic *traffic, struct flow_result *flow,
                       const struct qp_owner *owner, struct endpoint *from, struct endpoint *to)
{
    const struct traffic_description *description = traffic->description;
    const struct connection_end *wanted[2];
    struct hca_qp *qps[2];
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t host = i ? flow->to : flow->from;
        struct endpoint *end = i ? to : from;
        wanted[i] = connection_end_at(&description->connection, host);
        struct hca_qp_spec spec = {verbs_service_of((enum ibtwin_qp_type)wanted[i]->type), owner,
                                   end, traffic->index, description->name};
        qps[i] = hca_create_qp(&traffic->cluster->hosts[host].hca, &spec);
        if (!qps[i])
            return false;
        qps[i]->waits = &flow->waits;
        qps[i]->is_relaxed = description->is_relaxed;
        *end = (struct endpoint){.qp = qps[i],
                                 .traffic = traffic,
                                 .flow = flow,
                                 .ee_context = wanted[i]->ee_context & PSN_MASK,
                                 .receives_posted = wanted[i]->max_recv_wr};
    }
    if (!choose_path(qps[0], wanted[0], qps[1]) || !choose_path(qps[1], wanted[1], qps[0]))
        return false;
    for (uint32_t i = 0; i < 2; i++)
        connect_end(qps[i], wanted[i], qps[!i], wanted[!i]);
    bool is_first = !flow->sink_lid;
    if (is_first)
        note_way(flow, description, qps);
    if (!note_source_ports(flow, traffic, qps))
        return false;
    if (needs_setup(traffic))
        return cm_add_for_traffic(traffic, qps[0]) && cm_add_for_traffic(traffic, qps[1]);
    bool server_reads = traffic_is_storage_write(description);
    if (is_first)
        warn_of_mismatches(qps[server_reads], server_reads || traffic_fetches(description));
    return true;
}

void endpoint_check_setup(struct endpoint *end)
{
    if (needs_setup(end->traffic))
        end->has_failed = end->qp->core.state == QP_ERR && !host_of_qp(end->qp)->is_dead;
}

uint32_t endpoint_count_receives(const struct hca_qp *qp)
{
    return endpoint_of(qp)->receives_posted;
}

/* A receive need not exist until it is used. */
struct receive_request *endpoint_take_receive(struct hca_qp *qp, const struct wire_packet *packet,
                                              uint32_t least_bytes)
{
    (void)packet;
    (void)least_bytes;
    if (!endpoint_count_receives(qp))
        return NULL;
    struct endpoint *end = endpoint_of(qp);
    struct receive *receive = pool_take(&end->traffic->receives);
    if (!receive) {
        kernel_run_out_of_memory(qp->hca->kernel);
        return NULL;
    }
    *receive = (struct receive){.request.bytes = WIRE_MAX_MESSAGE_BYTES, .end = end};
    end->receives_posted--;
    return &receive->request;
}

static void finish_repost(struct chore *chore)
{
    struct receive *receive = CONTAINER_OF(chore, struct receive, chore);
    struct endpoint *end = receive->end;
    pool_give(&end->traffic->receives, receive);
    end->receives_posted++;
    qp_receives_posted(&end->qp->core, 1);
    hca_settle(end->qp);
}

void endpoint_repost(struct receive *receive)
{
    receive->chore.run = finish_repost;
    worker_do(receive->end->worker, &receive->chore, receive->end->qp->hca->profile->post_cost_ps);
}

static void repost_polled(struct chore *chore)
{
    endpoint_repost(CONTAINER_OF(chore, struct receive, chore));
}

void endpoint_drop_receive(struct hca_qp *qp, struct receive_request *request)
{
    struct receive *receive = CONTAINER_OF(request, struct receive, request);
    receive->chore.run = repost_polled;
    worker_take_completion(endpoint_of(qp)->worker, &receive->chore, COMPLETION_AFTER_DATA);
}

HOT_PATH void endpoint_delivered(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps)
{
    struct traffic *traffic = endpoint_of(qp)->traffic;
    struct kernel *kernel = qp->hca->kernel;
    traffic->delivered_bytes += bytes;
    if (!series_add_bytes(&traffic->results.series, kernel->now_ps - wire_ps, kernel->now_ps,
                          bytes))
        kernel_run_out_of_memory(kernel);
}

enum wr_opcode opcode_of_op(enum traffic_op op)
{
    static const enum wr_opcode opcodes[] = {[TRAFFIC_WRITE] = WR_RDMA_WRITE,
                                             [TRAFFIC_READ] = WR_RDMA_READ,
                                             [TRAFFIC_SEND] = WR_SEND,
                                             [TRAFFIC_FETCH_ADD] = WR_ATOMIC_FETCH_AND_ADD};
    return opcodes[op];
}

uint64_t endpoint_prepare(struct endpoint *end, struct message *chain)
{
    const struct hca_profile *profile = end->qp->hca->profile;
    uint32_t most_inline_bytes = end->traffic->description->inline_bytes;
    uint64_t cost_ps = profile->doorbell_cost_ps;
    for (struct message *message = chain; message; message = message->next) {
        struct hca_send *request = &message->request;
        message->end = end;
        request->address = end->qp->address;
        request->core.remote_qp = end->qp->core.attributes.dest_qp_num;
        request->ee_context = end->ee_context;
        request->is_inline = request->core.bytes <= most_inline_bytes &&
                             wr_traits(&request->core) & WR_CARRIES_PAYLOAD;
        cost_ps += request_cost_ps(profile, request->is_inline ? request->core.bytes : 0);
    }
    return cost_ps;
}

/* Whether the flow has waited longer for the thread, since its last post, than for anything else.
 */
static bool was_held_by_thread(const struct message *message, uint64_t last_post_ps,
                               uint64_t now_ps)
{
    uint64_t ready_ps = max_u64(message->ready_ps, last_post_ps);
    return ready_ps < now_ps && now_ps - ready_ps > ready_ps - last_post_ps;
}

void endpoint_ring_doorbell(struct message *chain)
{
    struct endpoint *end = chain->end;
    uint64_t now_ps = end->qp->hca->kernel->now_ps;
    if (was_held_by_thread(chain, end->flow->last_post_ps, now_ps))
        chain->request.awaited =
            host_of_qp(end->qp)->index == end->flow->from ? WAIT_CPU : WAIT_SERVER_CPU;
    end->flow->last_post_ps = now_ps;
    uint32_t length = 0;
    for (const struct message *message = chain; message; message = message->next)
        length++;
    for (struct message *message = chain; message; message = message->next)
        hca_post_send(end->qp, &message->request, length);
    hca_settle(end->qp);
}

static void finish_post(struct chore *chore)
{
    endpoint_ring_doorbell(CONTAINER_OF(chore, struct message, chore));
}

void endpoint_post(struct endpoint *end, struct message *chain)
{
    chain->chore.run = finish_post;
    worker_do(end->worker, &chain->chore, endpoint_prepare(end, chain));
}

void endpoint_poll(struct message *message, void (*polled)(struct chore *chore))
{
    const struct hca *hca = message->end->qp->hca;
    enum completion_kind kind = wr_traits(&message->request.core) & WR_IS_ANSWERED
                                    ? COMPLETION_AFTER_DATA
                                    : COMPLETION_ALONE;
    message->ready_ps = hca->kernel->now_ps + completion_delay_ps(hca->profile, kind);
    message->chore.run = polled;
    worker_take_completion(message->end->worker, &message->chore, kind);
}

void endpoint_fail(struct endpoint *end, const struct hca_send *request)
{
    end->traffic->results.failed_messages++;
    end->traffic->cluster->has_failure = true;
    if (!end->has_failed)
        explain_failed_send(end->qp, request, false);
    end->has_failed = true;
}

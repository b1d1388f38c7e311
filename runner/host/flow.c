#include "runner/host/flow.h"

#include "hca/services.h"
#include "model/grow.h"
#include "runner/host/connection_manager.h"
#include "runner/host/failures.h"
#include "runner/host/mismatches.h"

static struct traffic *traffic_of(const struct hca_qp *qp)
{
    return ((const struct channel *)qp->owner_context)->flow->traffic;
}

static bool needs_setup(const struct traffic *traffic)
{
    return traffic->description->connection.setup == SETUP_CM;
}

static void finish_if_done(struct traffic *traffic)
{
    if (!traffic->sources && !traffic->unfinished_messages && !traffic->description->background)
        cluster_finish_one(traffic->cluster);
}

void traffic_end_source(struct traffic *traffic)
{
    traffic->sources--;
    finish_if_done(traffic);
}

static struct message *new_message(struct flow *flow)
{
    static const enum wr_opcode opcodes[] = {[TRAFFIC_WRITE] = WR_RDMA_WRITE,
                                             [TRAFFIC_READ] = WR_RDMA_READ,
                                             [TRAFFIC_SEND] = WR_SEND,
                                             [TRAFFIC_FETCH_ADD] = WR_ATOMIC_FETCH_AND_ADD};
    struct traffic *traffic = flow->traffic;
    uint64_t now_ps = traffic->cluster->kernel->now_ps;
    struct message *message = pool_take(&traffic->messages);
    if (!message) {
        kernel_run_out_of_memory(traffic->cluster->kernel);
        return NULL;
    }
    *message = (struct message){
        .request.core = {.opcode = opcodes[traffic->description->op],
                         .bytes = (uint32_t)traffic->description->size_bytes,
                         .swap_add = 1},
        .due_ps = now_ps,
    };
    if (traffic->description->pattern == PATTERN_UNIFORM)
        message->request.awaited = WAIT_OFFERED_LOAD;
    if (flow->result.tally.first_post_ps == TIME_NEVER)
        flow->result.waits.since_ps = now_ps;
    flow->result.tally.first_post_ps = min_u64(flow->result.tally.first_post_ps, now_ps);
    traffic->results.tally.first_post_ps = min_u64(traffic->results.tally.first_post_ps, now_ps);
    traffic->unfinished_messages++;
    return message;
}

static void post(struct channel *channel, struct message *message)
{
    channel->outstanding++;
    struct hca_qp *qp = channel->requester;
    message->request.address = qp->address;
    message->request.core.remote_qp = qp->core.attributes.dest_qp_num;
    qp_post_send(&qp->core, &message->request.core);
    hca_settle(qp);
}

/* The channel has room for one more. Returns whether there was one to post. */
static bool post_next(struct channel *channel)
{
    struct flow *flow = channel->flow;
    const struct traffic *traffic = flow->traffic;
    struct message *message = flow->first_held;
    if (message) {
        flow->first_held = message->next_held;
        message->request.awaited = WAIT_WINDOW;
    } else if (flow->unposted && !channel->has_failed &&
               traffic->cluster->kernel->now_ps < traffic->stop_ps) {
        flow->unposted--;
        message = new_message(flow);
    }
    if (message)
        post(channel, message);
    return message != NULL;
}

void flow_start(struct flow *flow, uint64_t message_count)
{
    const struct traffic_description *description = flow->traffic->description;
    flow->unposted = message_count;
    /* A failed set-up has been explained, and flushed messages would only repeat it. */
    for (uint32_t i = 0; needs_setup(flow->traffic) && i < description->qps; i++)
        flow->channels[i].has_failed = flow->channels[i].requester->core.state == QP_ERR &&
                                       !host_of_qp(flow->channels[i].requester)->is_dead;
    for (uint64_t i = 0; i < (uint64_t)description->depth * description->qps; i++)
        if (!post_next(&flow->channels[i % description->qps]))
            break;
}

void flow_offer(struct flow *flow)
{
    const struct traffic_description *description = flow->traffic->description;
    struct message *message = new_message(flow);
    if (!message)
        return;
    for (uint32_t tried = 0; tried < description->qps; tried++) {
        struct channel *channel = &flow->channels[flow->next_channel];
        flow->next_channel = (flow->next_channel + 1) % description->qps;
        if (channel->outstanding < description->depth) {
            post(channel, message);
            return;
        }
    }
    *(flow->first_held ? &flow->last_held->next_held : &flow->first_held) = message;
    flow->last_held = message;
}

static void count_message(struct tally *tally, uint32_t bytes, uint64_t now_ps)
{
    tally->messages++;
    tally->bytes += bytes;
    tally->last_completion_ps = now_ps;
}

static void record_success(struct flow *flow, const struct message *message)
{
    struct traffic_results *results = &flow->traffic->results;
    struct kernel *kernel = flow->traffic->cluster->kernel;
    uint64_t latency_ps = kernel->now_ps - message->due_ps;
    count_message(&flow->result.tally, message->request.core.bytes, kernel->now_ps);
    count_message(&results->tally, message->request.core.bytes, kernel->now_ps);
    if (!histogram_add(&results->latency_ps, latency_ps) ||
        !series_add_latency(&results->series, kernel->now_ps, latency_ps))
        kernel_run_out_of_memory(kernel);
}

static void record_failure(struct channel *channel, const struct hca_send *request)
{
    struct traffic *traffic = channel->flow->traffic;
    traffic->results.failed_messages++;
    traffic->cluster->has_failure = true;
    if (!channel->has_failed)
        explain_failed_send(channel->requester, request, false);
    channel->has_failed = true;
}

static void send_completed(struct hca_qp *qp, struct hca_send *request)
{
    struct channel *channel = qp->owner_context;
    struct traffic *traffic = channel->flow->traffic;
    struct message *message = CONTAINER_OF(request, struct message, request);
    if (request->core.status == WC_SUCCESS)
        record_success(channel->flow, message);
    else
        record_failure(channel, request);
    pool_give(&traffic->messages, message);
    channel->outstanding--;
    post_next(channel);
    traffic->unfinished_messages--;
    finish_if_done(traffic);
}

static uint32_t count_receives(const struct hca_qp *qp)
{
    const struct connection_attributes *attributes = &traffic_of(qp)->description->connection;
    uint32_t posted = connection_end_at(attributes, host_of_qp(qp)->index)->max_recv_wr;
    return posted - (posted && qp->core.responder.receive);
}

/* The receiving side keeps its queue full, so a receive need not exist until it is used. */
static struct receive_request *take_receive(struct hca_qp *qp, const struct wire_packet *packet,
                                            uint32_t least_bytes)
{
    (void)packet;
    if (!count_receives(qp))
        return NULL;
    struct traffic *traffic = traffic_of(qp);
    struct receive_request *receive = pool_take(&traffic->receives);
    if (receive)
        *receive = (struct receive_request){
            .bytes = (uint32_t)max_u64(traffic->description->size_bytes, least_bytes)};
    else
        kernel_run_out_of_memory(traffic->cluster->kernel);
    return receive;
}

static void receive_completed(struct hca_qp *qp, struct receive_request *request)
{
    pool_give(&traffic_of(qp)->receives, request);
    qp_receives_posted(&qp->core, 1);
}

static void delivered(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps)
{
    struct traffic *traffic = traffic_of(qp);
    struct kernel *kernel = traffic->cluster->kernel;
    traffic->delivered_bytes += bytes;
    if (!series_add_bytes(&traffic->results.series, kernel->now_ps - wire_ps, kernel->now_ps,
                          bytes))
        kernel_run_out_of_memory(kernel);
}

static bool add_to_results(struct traffic *traffic, struct flow *flow)
{
    struct traffic_results *results = &traffic->results;
    if (!GROW(results->flows, results->flow_count, traffic->flow_capacity))
        return false;
    results->flows[results->flow_count++] = &flow->result;
    return true;
}

struct flow *flow_at(const struct traffic *traffic, size_t index)
{
    return CONTAINER_OF(traffic->results.flows[index], struct flow, result);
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
        .ignores_credits = !own->end_to_end_credits,
    };
    const struct host *host = host_of_qp(qp);
    uint32_t peer_host = host_of_qp(peer_qp)->index;
    /* The LID of the start, even for a flow that is connected on first use. */
    uint16_t lid = host->cluster->scenario->topology.nodes[peer_host].lid;
    qp->address = (struct hca_address){(uint16_t)(lid + own->path_bits),
                                       cluster_path_sl(host->cluster, own, host->index, peer_host)};
    enum qp_state state = needs_setup(traffic_of(qp)) ? QP_INIT : QP_RTS;
    hca_modify_qp(qp, &attributes, host->is_dead ? QP_ERR : state);
}

/* False when memory is out. */
static bool choose_path(struct hca_qp *qp, const struct connection_end *own,
                        const struct hca_qp *peer)
{
    struct qp_path path = {.pkey_index = (uint16_t)pkey_table_find(hca_pkeys(qp->hca), own->pkey)};
    if (own->is_global) {
        struct wire_grh grh = {0};
        wire_make_gid(grh.dest_gid, WIRE_SUBNET_PREFIX, peer->hca->guid);
        path.grh = hca_keep_grh(qp->hca, grh);
    }
    return (path.grh || !own->is_global) && hca_set_path(qp, path);
}

static void note_way(struct flow_result *result, const struct hca_qp *source,
                     const struct hca_qp *sink)
{
    result->source = host_of_qp(source)->index;
    result->sink = host_of_qp(sink)->index;
    result->sink_lid = source->address.dlid;
    result->source_lid = sink->address.dlid;
    result->sl = source->address.sl;
}

static bool connect_channel(struct channel *channel, struct host_pair hosts)
{
    static const struct qp_owner owner = {.take_receive = take_receive,
                                          .count_receives = count_receives,
                                          .delivered = delivered,
                                          .send_completed = send_completed,
                                          .receive_completed = receive_completed};
    struct traffic *traffic = channel->flow->traffic;
    const struct connection_end *ends[2];
    struct hca_qp *qps[2];
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t host = i ? hosts.to : hosts.from;
        ends[i] = connection_end_at(&traffic->description->connection, host);
        struct hca_qp_spec spec = {verbs_service_of((enum ibtwin_qp_type)ends[i]->type), &owner,
                                   channel, traffic->index, traffic->description->name};
        qps[i] = hca_create_qp(&traffic->cluster->hosts[host].hca, &spec);
        if (!qps[i])
            return false;
        qps[i]->waits = &channel->flow->result.waits;
    }
    if (!choose_path(qps[0], ends[0], qps[1]) || !choose_path(qps[1], ends[1], qps[0]))
        return false;
    for (uint32_t i = 0; i < 2; i++)
        connect_end(qps[i], ends[i], qps[!i], ends[!i]);
    channel->requester = qps[0];
    bool is_read = traffic->description->op == TRAFFIC_READ;
    note_way(&channel->flow->result, qps[is_read], qps[!is_read]);
    return !needs_setup(traffic) ||
           (cm_add_for_traffic(traffic, qps[0]) && cm_add_for_traffic(traffic, qps[1]));
}

struct flow *flow_open(struct traffic *traffic, struct host_pair hosts)
{
    const struct traffic_description *description = traffic->description;
    struct flow *flow = arena_alloc(&traffic->cluster->kernel->arena, 1,
                                    sizeof *flow + description->qps * sizeof *flow->channels);
    if (!flow || !add_to_results(traffic, flow))
        return NULL;
    flow->result =
        (struct flow_result){.from = hosts.from, .to = hosts.to, .tally.first_post_ps = TIME_NEVER};
    flow->traffic = traffic;
    for (uint32_t i = 0; i < description->qps; i++) {
        flow->channels[i].flow = flow;
        if (!connect_channel(&flow->channels[i], hosts))
            return NULL;
    }
    if (!needs_setup(traffic))
        warn_of_mismatches(flow->channels[0].requester,
                           description->op == TRAFFIC_READ || description->op == TRAFFIC_FETCH_ADD);
    return flow;
}

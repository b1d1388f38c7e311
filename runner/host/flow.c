#include "runner/host/flow.h"

#include <stdlib.h>

#include "runner/host/connection_findings.h"

static struct traffic *traffic_of(const struct hca_qp *qp)
{
    return ((const struct channel *)qp->owner_context)->flow->traffic;
}

void traffic_release(struct traffic *traffic)
{
    if (--traffic->busy == 0)
        cluster_finish_one(traffic->cluster);
}

static struct message *new_message(struct flow *flow)
{
    static const enum wr_opcode opcodes[] = {
        [TRAFFIC_WRITE] = WR_RDMA_WRITE, [TRAFFIC_READ] = WR_RDMA_READ, [TRAFFIC_SEND] = WR_SEND};
    struct traffic *traffic = flow->traffic;
    uint64_t now_ps = traffic->cluster->kernel->now_ps;
    struct message *message = pool_take(&traffic->messages);
    if (!message) {
        kernel_run_out_of_memory(traffic->cluster->kernel);
        return NULL;
    }
    *message = (struct message){
        .request = {.opcode = opcodes[traffic->description->op],
                    .local.bytes = (uint32_t)traffic->description->size_bytes},
        .due_ps = now_ps,
    };
    flow->result.tally.first_post_ps = min_u64(flow->result.tally.first_post_ps, now_ps);
    traffic->results.tally.first_post_ps = min_u64(traffic->results.tally.first_post_ps, now_ps);
    traffic->busy++;
    return message;
}

static void post(struct channel *channel, struct message *message)
{
    channel->outstanding++;
    hca_post_send(channel->connection.ends[0], &message->request);
}

/* The channel has room for one more. Returns whether there was one to post. */
static bool post_next(struct channel *channel)
{
    struct flow *flow = channel->flow;
    const struct traffic *traffic = flow->traffic;
    struct message *message = flow->first_held;
    if (message) {
        flow->first_held = message->next_held;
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
    count_message(&flow->result.tally, message->request.local.bytes, kernel->now_ps);
    count_message(&results->tally, message->request.local.bytes, kernel->now_ps);
    if (!histogram_add(&results->latency_ps, latency_ps) ||
        !series_add_latency(&results->series, kernel->now_ps, latency_ps))
        kernel_run_out_of_memory(kernel);
}

static void record_failure(struct channel *channel, enum wc_status status)
{
    struct traffic *traffic = channel->flow->traffic;
    traffic->results.failed_messages++;
    traffic->cluster->has_failure = true;
    if (!channel->has_failed)
        connection_explain_failure(traffic->cluster, traffic->description->name,
                                   &channel->connection, status);
    channel->has_failed = true;
}

static void send_completed(struct hca_qp *qp, struct send_request *request)
{
    struct channel *channel = qp->owner_context;
    struct traffic *traffic = channel->flow->traffic;
    struct message *message = CONTAINER_OF(request, struct message, request);
    if (request->status == WC_SUCCESS)
        record_success(channel->flow, message);
    else
        record_failure(channel, request->status);
    pool_give(&traffic->messages, message);
    channel->outstanding--;
    post_next(channel);
    traffic_release(traffic);
}

/* The receiving side keeps its queue full, so a receive need not exist until it is used. */
static struct receive_request *take_receive(struct hca_qp *qp)
{
    struct traffic *traffic = traffic_of(qp);
    struct receive_request *receive = pool_take(&traffic->receives);
    if (receive)
        *receive =
            (struct receive_request){.local.bytes = (uint32_t)traffic->description->size_bytes};
    else
        kernel_run_out_of_memory(traffic->cluster->kernel);
    return receive;
}

static void receive_completed(struct hca_qp *qp, struct receive_request *request)
{
    pool_give(&traffic_of(qp)->receives, request);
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
    if (results->flow_count == traffic->flow_capacity) {
        size_t capacity = traffic->flow_capacity ? 2 * traffic->flow_capacity : 8;
        struct flow_result **flows = realloc(results->flows, capacity * sizeof *flows);
        if (!flows)
            return false;
        results->flows = flows;
        traffic->flow_capacity = capacity;
    }
    results->flows[results->flow_count++] = &flow->result;
    return true;
}

struct flow *flow_at(const struct traffic *traffic, size_t index)
{
    return CONTAINER_OF(traffic->results.flows[index], struct flow, result);
}

struct flow *flow_open(struct traffic *traffic, struct host_pair hosts)
{
    static const struct qp_owner owner = {send_completed, take_receive, receive_completed,
                                          delivered};
    const struct traffic_description *description = traffic->description;
    struct flow *flow = arena_alloc(&traffic->cluster->kernel->arena, 1,
                                    sizeof *flow + description->qps * sizeof *flow->channels);
    if (!flow || !add_to_results(traffic, flow))
        return NULL;
    flow->result = (struct flow_result){hosts.from, hosts.to, {.first_post_ps = TIME_NEVER}};
    flow->traffic = traffic;
    for (uint32_t i = 0; i < description->qps; i++) {
        struct channel *channel = &flow->channels[i];
        channel->flow = flow;
        if (!connection_open(&channel->connection, traffic->cluster,
                             &(struct connection_request){hosts, &description->connection, &owner,
                                                          channel, traffic->index}))
            return NULL;
    }
    connection_warn_of_mismatches(traffic->cluster, description->name,
                                  &flow->channels[0].connection, description->op == TRAFFIC_READ);
    return flow;
}

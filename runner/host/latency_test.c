#include "runner/host/latency_test.h"

#include <gsl/gsl_sort_ulong.h>

#include "runner/host/endpoint.h"
#include "runner/host/pattern.h"
#include "runner/host/threads.h"

enum {
    /* Beyond so many, the histogram's median has to do. */
    MOST_SAMPLES = 1 << 17,
    DROPPED_SAMPLES = 2, /* the largest, which perftest leaves out of t_typical */
};

struct samples {
    unsigned long *ps;
    uint64_t capacity;
};

/* A side posts, waits for its completion, waits for the other's message, and starts again. */
struct side {
    struct endpoint end;
    struct chore resume;
    struct receive *receive; /* polled, and to be posted again */
    uint64_t posts, completions;
    bool awaits_completion, awaits_message;
    bool is_client;
};

struct pair {
    struct flow_result result;
    struct side client, server;
    uint64_t posted_ps; /* when the client began its latest post */
    bool is_over;
};

static struct pair *pair_of(const struct side *side)
{
    return CONTAINER_OF(side->end.flow, struct pair, result);
}

static struct side *side_of(struct endpoint *end)
{
    return CONTAINER_OF(end, struct side, end);
}

static void end_test(struct pair *pair)
{
    if (!pair->is_over)
        traffic_end_messages(pair->client.end.traffic, 1);
    pair->is_over = true;
}

static void post(struct side *side)
{
    struct traffic *traffic = side->end.traffic;
    const struct traffic_description *description = traffic->description;
    struct kernel *kernel = traffic->cluster->kernel;
    struct message *message = pool_take(&traffic->messages);
    if (!message) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    message_init(message, opcode_of_op(description->op), (uint32_t)description->size_bytes,
                 WAIT_WINDOW, kernel->now_ps);
    side->awaits_completion = ++side->posts % description->cq_mod == 0;
    side->awaits_message = traffic_is_ping_pong(description);
    if (side->is_client)
        pair_of(side)->posted_ps = kernel->now_ps;
    endpoint_post(&side->end, message);
}

/* A sample runs from one of the client's posts to the next. Returns whether there is a next. */
static bool end_round(struct pair *pair)
{
    struct traffic *traffic = pair->client.end.traffic;
    const struct traffic_description *description = traffic->description;
    const struct samples *samples = traffic->runner_state;
    uint64_t now_ps = traffic->cluster->kernel->now_ps;
    uint64_t sample_ps = (now_ps - pair->posted_ps) / (traffic_is_ping_pong(description) ? 2 : 1);
    if (traffic->results.tally.messages < samples->capacity)
        samples->ps[traffic->results.tally.messages] = sample_ps;
    traffic_count_message(traffic, &pair->result, description->size_bytes, sample_ps);
    return pair->client.posts != description->count && now_ps < traffic->stop_ps;
}

static void resume(struct chore *chore)
{
    struct side *side = CONTAINER_OF(chore, struct side, resume);
    if (!side->is_client || end_round(pair_of(side)))
        post(side);
    else
        end_test(pair_of(side));
}

static void resume_if_ready(struct side *side)
{
    if (side->awaits_completion || side->awaits_message || pair_of(side)->is_over)
        return;
    struct receive *receive = side->receive;
    side->receive = NULL;
    if (receive)
        endpoint_repost(receive);
    side->resume.run = resume;
    worker_do(side->end.worker, &side->resume, 0);
}

static void take_completion(struct chore *chore)
{
    struct message *message = CONTAINER_OF(chore, struct message, chore);
    struct side *side = side_of(message->end);
    pool_give(&side->end.traffic->messages, message);
    side->awaits_completion = false;
    resume_if_ready(side);
}

static void send_completed(struct hca_qp *qp, struct hca_send *request)
{
    struct message *message = CONTAINER_OF(request, struct message, request);
    struct side *side = side_of(endpoint_of(qp));
    struct traffic *traffic = side->end.traffic;
    if (request->core.status != WC_SUCCESS) {
        endpoint_fail(&side->end, request);
        end_test(pair_of(side));
    }
    if (++side->completions % traffic->description->cq_mod == 0)
        endpoint_poll(message, take_completion);
    else
        pool_give(&traffic->messages, message);
}

/* The thread spins on the Write's last byte, and sees it at no cost. */
static void see_message(struct hca_qp *qp)
{
    struct side *side = side_of(endpoint_of(qp));
    side->awaits_message = false;
    resume_if_ready(side);
}

static void take_receive_completion(struct chore *chore)
{
    struct receive *receive = CONTAINER_OF(chore, struct receive, chore);
    struct side *side = side_of(receive->end);
    /* A datagram can be duplicated, or come from a side that has got ahead by such a one. */
    if (!side->awaits_message || receive->request.status != WC_SUCCESS) {
        endpoint_repost(receive);
        return;
    }
    side->receive = receive;
    see_message(side->end.qp);
}

static void receive_completed(struct hca_qp *qp, struct receive_request *request)
{
    struct receive *receive = CONTAINER_OF(request, struct receive, request);
    receive->chore.run = take_receive_completion;
    worker_take_completion(endpoint_of(qp)->worker, &receive->chore, COMPLETION_AFTER_DATA);
}

static void placed(struct hca_qp *qp)
{
    if (side_of(endpoint_of(qp))->awaits_message)
        see_message(qp);
}

/* The server's replies are no part of the payload. */
static void delivered(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps)
{
    if (host_of_qp(qp)->index == endpoint_of(qp)->flow->sink)
        endpoint_delivered(qp, bytes, wire_ps);
}

/* Without ACKs, only the packet itself shows that the test is still going. */
static uint32_t *packet_tally(const struct hca_qp *qp)
{
    return wire_is_reliable(qp->core.service) ? NULL : &endpoint_of(qp)->traffic->awaited_packets;
}

static bool open_pair(void *context, struct host_pair hosts)
{
    static const struct qp_owner owner = {.take_receive = endpoint_take_receive,
                                          .count_receives = endpoint_count_receives,
                                          .packet_tally = packet_tally,
                                          .delivered = delivered,
                                          .send_completed = send_completed,
                                          .receive_completed = receive_completed,
                                          .placed = placed};
    struct traffic *traffic = context;
    struct pair *pair = arena_alloc(&traffic->cluster->kernel->arena, 1, sizeof *pair);
    if (!pair)
        return false;
    pair->client.is_client = true;
    pair->server.awaits_message = traffic_is_ping_pong(traffic->description);
    return traffic_add_flow(traffic, &pair->result, hosts) &&
           endpoints_connect(traffic, &pair->result, &owner, &pair->client.end,
                             &pair->server.end) &&
           (pair->client.end.worker = traffic_thread(traffic, hosts.from)) &&
           (!pair->server.awaits_message ||
            (pair->server.end.worker = traffic_thread(traffic, hosts.to)));
}

static bool open_pairs(struct traffic *traffic, uint64_t random_key)
{
    const struct traffic_description *description = traffic->description;
    struct arena *arena = &traffic->cluster->kernel->arena;
    struct samples *samples = traffic->runner_state = arena_alloc(arena, 1, sizeof *samples);
    if (!samples)
        return false;
    uint64_t each = description->count ? min_u64(description->count, MOST_SAMPLES) : MOST_SAMPLES;
    samples->capacity = min_u64(each * description->pair_count, MOST_SAMPLES);
    samples->ps = arena_alloc(arena, samples->capacity, sizeof *samples->ps);
    return samples->ps && pattern_visit_flows(description, random_key, open_pair, traffic);
}

static void start_pairs(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->results.flow_count; i++) {
        struct pair *pair = CONTAINER_OF(traffic->results.flows[i], struct pair, result);
        endpoint_check_setup(&pair->client.end);
        if (pair->client.end.has_failed)
            continue;
        traffic->unfinished_messages++;
        traffic_note_post(traffic, &pair->result, traffic->cluster->kernel->now_ps);
        post(&pair->client);
    }
}

static void find_typical(struct traffic *traffic)
{
    const struct samples *samples = traffic->runner_state;
    uint64_t count = traffic->results.tally.messages;
    if (!count || count > samples->capacity)
        return;
    gsl_sort_ulong(samples->ps, 1, count);
    count -= count > DROPPED_SAMPLES ? DROPPED_SAMPLES : 0;
    traffic->results.latency_ps.median =
        (samples->ps[(count - 1) / 2] + samples->ps[count / 2]) / 2;
}

const struct hca_qp *latency_test_forsaken_qp(const struct traffic *traffic, size_t flow)
{
    if (!traffic_is_ping_pong(traffic->description) || traffic_moves_by_itself(traffic))
        return NULL;
    const struct pair *pair = CONTAINER_OF(traffic->results.flows[flow], struct pair, result);
    const struct side *sides[] = {&pair->client, &pair->server};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (!sides[i]->awaits_message || sides[i]->end.qp->core.requester.first)
            return NULL;
    return sides[pair->client.posts > pair->server.posts]->end.qp;
}

const struct pattern_runner latency_test_runner = {
    .init = open_pairs, .start = start_pairs, .conclude = find_typical};

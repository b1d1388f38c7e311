#include "runner/host/flow.h"

#include "runner/host/arrivals.h"
#include "runner/host/pattern.h"
#include "runner/host/sizes.h"
#include "runner/host/threads.h"
#include "runner/scenario/traffic_rates.h"

struct message_line {
    struct message *first, *last;
};

struct channel {
    struct endpoint requester;
    uint32_t outstanding;       /* until the thread has seen them complete */
    uint32_t unsignalled;       /* how many are in `unseen` */
    bool is_posting;            /* a call waits for the thread, or is being paid for */
    uint8_t atomic_line;        /* of the page that perftest steps through */
    uint64_t room_since_ps;     /* when the latest completion made room */
    struct message_line unseen; /* done, but the thread learns of that only with a later one */
    struct endpoint responder;
};

struct flow {
    struct flow_result result;
    struct traffic *traffic;
    gsl_rng *random;          /* for sizes that vary */
    uint64_t unposted;        /* closed loop: what it will still post, as completions make room */
    struct message_line held; /* open loop: due, and waiting for room or for the thread */
    uint32_t next_channel;
    struct channel channels[];
};

static struct channel *channel_of(const struct message *message)
{
    return CONTAINER_OF(message->end, struct channel, requester);
}

static struct flow *flow_of(const struct channel *channel)
{
    return CONTAINER_OF(channel->requester.flow, struct flow, result);
}

static struct flow *flow_at(const struct traffic *traffic, size_t index)
{
    return CONTAINER_OF(traffic->results.flows[index], struct flow, result);
}

uint32_t flow_responder(const struct flow *flow)
{
    return flow->result.to;
}

static void append(struct message_line *line, struct message *message)
{
    message->next = NULL;
    *(line->first ? &line->last->next : &line->first) = message;
    line->last = message;
}

static struct message *new_message(struct flow *flow, enum wait_reason awaited)
{
    struct traffic *traffic = flow->traffic;
    const struct traffic_description *description = traffic->description;
    struct kernel *kernel = traffic->cluster->kernel;
    struct message *message = pool_take(&traffic->messages);
    if (!message) {
        kernel_run_out_of_memory(kernel);
        return NULL;
    }
    uint32_t bytes = description->sizes ? sizes_draw(description->sizes, flow->random)
                                        : (uint32_t)description->size_bytes;
    message_init(message, opcode_of_op(description->op), bytes, awaited, kernel->now_ps);
    traffic_note_post(traffic, &flow->result, kernel->now_ps);
    traffic->unfinished_messages++;
    return message;
}

static bool post_next(struct channel *channel);

static void finish_post(struct chore *chore)
{
    struct message *chain = CONTAINER_OF(chore, struct message, chore);
    struct channel *channel = channel_of(chain);
    const struct traffic *traffic = channel->requester.traffic;
    /* A closed loop's message is timed from the call, however long the thread took to get there. */
    if (!traffic_is_open_loop(traffic->description))
        for (struct message *message = chain; message; message = message->next)
            message->due_ps = traffic->cluster->kernel->now_ps - chore->cost_ps;
    channel->is_posting = false;
    endpoint_ring_doorbell(chain);
    while (post_next(channel))
        continue;
}

/* A channel has one call at a time with its thread, which so goes round its QPs and its polling. */
static void post(struct channel *channel, struct message *chain)
{
    struct worker *worker = channel->requester.worker;
    uint64_t cost_ps = endpoint_prepare(&channel->requester, chain);
    if (worker_would_do_at_once(worker, cost_ps)) {
        endpoint_ring_doorbell(chain);
        return;
    }
    channel->is_posting = true;
    chain->chore.run = finish_post;
    worker_do(worker, &chain->chore, cost_ps);
}

static bool has_room(const struct channel *channel, uint64_t count)
{
    return !channel->is_posting &&
           channel->outstanding + count <= channel->requester.traffic->description->depth;
}

static struct message *take_held(struct channel *channel)
{
    struct message_line *held = &flow_of(channel)->held;
    struct message *message = held->first;
    if (!has_room(channel, 1))
        return NULL;
    held->first = message->next;
    message->next = NULL;
    message->request.awaited = WAIT_WINDOW;
    message->ready_ps = max_u64(message->ready_ps, channel->room_since_ps);
    channel->outstanding++;
    return message;
}

static struct message *make_chain(struct channel *channel)
{
    struct flow *flow = flow_of(channel);
    const struct traffic *traffic = flow->traffic;
    const struct traffic_description *description = traffic->description;
    uint64_t length = min_u64(flow->unposted, description->post_list);
    if (!has_room(channel, length) || channel->requester.has_failed ||
        traffic->cluster->kernel->now_ps >= traffic->stop_ps)
        return NULL;
    struct message_line chain = {0};
    for (struct message *message; length-- && (message = new_message(flow, WAIT_WINDOW));) {
        if (description->pattern == PATTERN_PERFTEST && description->test == TEST_ATOMIC_BW)
            message->request.core.remote_address =
                (uint64_t)channel->atomic_line++ * CACHE_LINE_BYTES % PAGE_BYTES;
        message->ready_ps = channel->room_since_ps;
        append(&chain, message);
        flow->unposted--;
        channel->outstanding++;
    }
    return chain.first;
}

/* Returns whether the channel had room, and something to post. */
static bool post_next(struct channel *channel)
{
    struct message *chain = flow_of(channel)->held.first ? take_held(channel) : make_chain(channel);
    if (chain)
        post(channel, chain);
    return chain != NULL;
}

static void check_setup(struct flow *flow)
{
    for (uint32_t i = 0; i < flow->traffic->description->qps; i++)
        endpoint_check_setup(&flow->channels[i].requester);
}

static void start_flow(struct flow *flow)
{
    const struct traffic_description *description = flow->traffic->description;
    flow->unposted = description->count ? traffic_flow_messages(description) : UINT64_MAX;
    check_setup(flow);
    for (bool has_posted = true; has_posted;) {
        has_posted = false;
        for (uint32_t i = 0; i < description->qps; i++)
            has_posted |= post_next(&flow->channels[i]);
    }
}

void flow_offer(struct flow *flow)
{
    const struct traffic_description *description = flow->traffic->description;
    if (flow->result.tally.first_post_ps == TIME_NEVER)
        check_setup(flow);
    struct message *message = new_message(flow, WAIT_OFFERED_LOAD);
    if (!message)
        return;
    for (uint32_t tried = 0; tried < description->qps; tried++) {
        struct channel *channel = &flow->channels[flow->next_channel];
        flow->next_channel = (flow->next_channel + 1) % description->qps;
        if (has_room(channel, 1)) {
            channel->outstanding++;
            post(channel, message);
            return;
        }
    }
    append(&flow->held, message);
}

/* A signalled message brings the unsignalled ones before it, as its `next`. */
static void take_completion(struct chore *chore)
{
    struct message *message = CONTAINER_OF(chore, struct message, chore);
    struct channel *channel = channel_of(message);
    struct traffic *traffic = channel->requester.traffic;
    uint64_t now_ps = traffic->cluster->kernel->now_ps;
    uint32_t count = 0;
    channel->room_since_ps = message->ready_ps;
    for (struct message *next; message; message = next, count++) {
        next = message->next;
        if (message->request.core.status == WC_SUCCESS)
            traffic_count_message(traffic, channel->requester.flow, message->request.core.bytes,
                                  now_ps - message->due_ps);
        pool_give(&traffic->messages, message);
    }
    channel->outstanding -= count;
    while (post_next(channel))
        continue;
    traffic_end_messages(traffic, count);
}

static void send_completed(struct hca_qp *qp, struct hca_send *request)
{
    struct message *message = CONTAINER_OF(request, struct message, request);
    struct channel *channel = channel_of(message);
    if (request->core.status != WC_SUCCESS)
        endpoint_fail(message->end, request);
    /* Software also signals the request after which it has to stop, or it would wait for ever. */
    if (++channel->unsignalled < message->end->traffic->description->cq_mod &&
        !message->end->has_failed && (qp->core.requester.first || channel->is_posting)) {
        append(&channel->unseen, message);
        return;
    }
    message->next = channel->unseen.first;
    channel->unseen.first = NULL;
    channel->unsignalled = 0;
    endpoint_poll(message, take_completion);
}

/* One perftest process serves all the QPs of its pair. */
static struct worker *thread_for(struct flow *flow, const struct endpoint *first, uint32_t host)
{
    bool is_perftest = flow->traffic->description->pattern == PATTERN_PERFTEST;
    return is_perftest && first->worker ? first->worker : traffic_thread(flow->traffic, host);
}

static bool connect_channel(struct flow *flow, struct channel *channel)
{
    static const struct qp_owner owner = {.take_receive = endpoint_take_receive,
                                          .count_receives = endpoint_count_receives,
                                          .delivered = endpoint_delivered,
                                          .send_completed = send_completed,
                                          .receive_completed = endpoint_drop_receive};
    struct traffic *traffic = flow->traffic;
    /* Real clients do not start in step, so they do not all want the same line at once. */
    channel->atomic_line = (uint8_t)random_key_with_number(0, flow->result.from);
    return endpoints_connect(traffic, &flow->result, &owner, &channel->requester,
                             &channel->responder) &&
           (channel->requester.worker =
                thread_for(flow, &flow->channels->requester, flow->result.from)) &&
           (traffic->description->op != TRAFFIC_SEND ||
            (channel->responder.worker =
                 thread_for(flow, &flow->channels->responder, flow->result.to)));
}

struct flow *flow_open(struct traffic *traffic, struct host_pair hosts)
{
    const struct traffic_description *description = traffic->description;
    struct arena *arena = &traffic->cluster->kernel->arena;
    struct flow *flow =
        arena_alloc(arena, 1, sizeof *flow + description->qps * sizeof *flow->channels);
    if (!flow || !traffic_add_flow(traffic, &flow->result, hosts))
        return NULL;
    flow->traffic = traffic;
    if (description->sizes) {
        uint64_t key = pattern_random_key(traffic->cluster->scenario, description);
        flow->random =
            random_stream(arena, random_key_with_number(random_key_with_text(key, "size"),
                                                        traffic->results.flow_count));
        if (!flow->random)
            return NULL;
    }
    for (uint32_t i = 0; i < description->qps; i++)
        if (!connect_channel(flow, &flow->channels[i]))
            return NULL;
    return flow;
}

struct flow_arrivals {
    struct arrivals arrivals;
    struct flow *flow;
};

static void offer_one(struct arrivals *arrivals)
{
    flow_offer(CONTAINER_OF(arrivals, struct flow_arrivals, arrivals)->flow);
}

/* A requester's arrivals are shared equally among its flows. */
static bool add_arrivals(struct traffic *traffic, uint64_t random_key)
{
    const struct traffic_description *description = traffic->description;
    struct arena *arena = &traffic->cluster->kernel->arena;
    struct flow_arrivals *sources =
        arena_alloc(arena, traffic->results.flow_count, sizeof *sources);
    const uint32_t *flow_counts = pattern_count_flows(description, arena);
    bool ok = sources && flow_counts;
    for (size_t i = 0; ok && i < traffic->results.flow_count; i++) {
        sources[i].flow = flow_at(traffic, i);
        uint32_t host = sources[i].flow->result.from;
        double gap_ps = traffic_mean_gap_ps(traffic->cluster->scenario, description, host) *
                        flow_counts[traffic_member_place(description, host)];
        ok = arrivals_init(&sources[i].arrivals, traffic, random_key_with_number(random_key, i),
                           gap_ps, offer_one);
    }
    return ok;
}

static bool open_one(void *traffic, struct host_pair hosts)
{
    return flow_open(traffic, hosts) != NULL;
}

static bool open_all(struct traffic *traffic, uint64_t random_key)
{
    return pattern_visit_flows(traffic->description, random_key, open_one, traffic) &&
           (!traffic_is_open_loop(traffic->description) || add_arrivals(traffic, random_key));
}

static void start_all(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->results.flow_count; i++)
        start_flow(flow_at(traffic, i));
}

const struct pattern_runner flow_runner = {.init = open_all, .start = start_all};

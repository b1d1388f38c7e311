#include "runner/host/calls.h"

#include "runner/host/arrivals.h"
#include "runner/host/duplex.h"
#include "runner/host/pattern.h"
#include "runner/host/sizes.h"
#include "runner/scenario/traffic_rates.h"

struct call {
    struct call *next;
    struct call *next_at_drive;
    struct session *session;
    uint32_t bytes, reply_bytes;
    uint64_t due_ps, issued_ps;
    uint64_t served_ps; /* when the drive has done */
    uint64_t polled_ps; /* how long the server took to get it to the drive */
};

struct call_line {
    struct call *first, *last;
};

/* One QP of a client. Its calls are served and answered in order. */
struct session {
    struct duplex duplex;
    struct caller *caller;
    struct call_line open;
    struct call *unseen; /* the first of those that the server has yet to take */
    uint32_t outstanding;
    uint64_t server_delay_ps; /* the server's `delay_ps` at the latest answer */
};

/* A client, as far as one server goes. */
struct caller {
    struct flow_result result;
    struct traffic *traffic;
    struct arrivals arrivals;
    gsl_rng *random;       /* for sizes that vary */
    uint64_t unposted;     /* closed loop */
    struct call_line held; /* open loop: due, and waiting for room */
    uint32_t next_session;
    struct session sessions[];
};

struct calls {
    struct traffic *traffic;
    struct pool pool;
    /* Every command takes a drive as long, so one line serves all the targets. */
    struct call_line at_drives;
    struct alarm drives;
};

static struct caller *caller_at(const struct traffic *traffic, size_t index)
{
    return CONTAINER_OF(traffic->results.flows[index], struct caller, result);
}

static struct calls *calls_of(const struct traffic *traffic)
{
    return traffic->runner_state;
}

static void append(struct call_line *line, struct call *call)
{
    call->next = NULL;
    *(line->first ? &line->last->next : &line->first) = call;
    line->last = call;
}

static struct call *take_first(struct call_line *line)
{
    struct call *call = line->first;
    if (call)
        line->first = call->next;
    return call;
}

static struct call *new_call(struct caller *caller)
{
    struct traffic *traffic = caller->traffic;
    struct call *call = pool_take(&calls_of(traffic)->pool);
    if (!call) {
        kernel_run_out_of_memory(traffic->cluster->kernel);
        return NULL;
    }
    const struct traffic_description *description = traffic->description;
    *call = (struct call){.bytes = (uint32_t)description->size_bytes,
                          .reply_bytes = (uint32_t)description->reply_bytes,
                          .due_ps = traffic->cluster->kernel->now_ps};
    if (description->sizes)
        call->bytes = sizes_draw(description->sizes, caller->random);
    if (description->reply_sizes)
        call->reply_bytes = sizes_draw(description->reply_sizes, caller->random);
    traffic_note_post(traffic, &caller->result, call->due_ps);
    traffic->unfinished_messages++;
    return call;
}

static void count_failure(struct traffic *traffic)
{
    traffic->results.failed_messages++;
    traffic_end_messages(traffic, 1);
}

static void issue(struct session *session, struct call *call, enum wait_reason awaited,
                  uint64_t ready_ps)
{
    struct traffic *traffic = session->duplex.traffic;
    call->session = session;
    call->issued_ps = traffic->cluster->kernel->now_ps;
    append(&session->open, call);
    if (!session->unseen)
        session->unseen = call;
    session->outstanding++;
    bool is_rpc = traffic->description->pattern == PATTERN_RPC;
    duplex_post(&session->duplex, DUPLEX_FROM,
                (struct duplex_request){.opcode = WR_SEND,
                                        .bytes = is_rpc ? call->bytes : STORAGE_COMMAND_BYTES,
                                        .is_unsignalled = true,
                                        .ready_ps = ready_ps,
                                        .awaited = awaited});
}

/* The session has room for one more. Returns whether there was one to issue. */
static bool issue_next(struct session *session, enum wait_reason awaited, uint64_t ready_ps)
{
    struct caller *caller = session->caller;
    const struct traffic *traffic = caller->traffic;
    struct call *call = take_first(&caller->held);
    if (!call && caller->unposted && traffic->cluster->kernel->now_ps < traffic->stop_ps) {
        caller->unposted--;
        call = new_call(caller);
    }
    if (call)
        issue(session, call, awaited, ready_ps);
    return call != NULL;
}

static void start(struct traffic *traffic)
{
    const struct traffic_description *description = traffic->description;
    size_t count = traffic->results.flow_count;
    for (size_t i = 0; i < count; i++)
        caller_at(traffic, i)->unposted = description->count ? description->count : UINT64_MAX;
    /* Round by round, or a client would fill one server's queue before it tried the next. */
    bool has_issued = true;
    for (uint64_t k = 0; has_issued && k < (uint64_t)description->depth * description->qps; k++) {
        has_issued = false;
        for (size_t i = 0; i < count; i++) {
            struct session *session = &caller_at(traffic, i)->sessions[k % description->qps];
            has_issued |= !session->duplex.is_broken &&
                          issue_next(session, WAIT_WINDOW, traffic->cluster->kernel->now_ps);
        }
    }
}

static void offer_call(struct arrivals *arrivals)
{
    struct traffic *traffic = arrivals->traffic;
    const struct traffic_description *description = traffic->description;
    struct caller *caller = CONTAINER_OF(arrivals, struct caller, arrivals);
    struct call *call = new_call(caller);
    bool may_get_room = false;
    for (uint32_t tried = 0; call && tried < description->qps; tried++) {
        struct session *session = &caller->sessions[caller->next_session];
        caller->next_session = (caller->next_session + 1) % description->qps;
        may_get_room |= !session->duplex.is_broken;
        if (!session->duplex.is_broken && session->outstanding < description->depth) {
            issue(session, call, WAIT_OFFERED_LOAD, call->due_ps);
            return;
        }
    }
    if (may_get_room) {
        append(&caller->held, call);
    } else if (call) {
        pool_give(&calls_of(traffic)->pool, call);
        count_failure(traffic);
    }
}

static void take_answer(struct session *session, uint64_t ready_ps)
{
    struct traffic *traffic = session->duplex.traffic;
    uint64_t now_ps = traffic->cluster->kernel->now_ps;
    struct call *call = take_first(&session->open);
    traffic_count_message(traffic, &session->caller->result,
                          (uint64_t)call->bytes + call->reply_bytes, now_ps - call->due_ps);
    /* A window that is spent queueing at the server is no limit of its own. */
    uint64_t server_ps = session->duplex.ends[DUPLEX_TO].delay_ps - session->server_delay_ps;
    bool was_server = 2 * server_ps > now_ps - call->issued_ps;
    session->server_delay_ps += server_ps;
    pool_give(&calls_of(traffic)->pool, call);
    session->outstanding--;
    issue_next(session, was_server ? WAIT_SERVER_CPU : WAIT_WINDOW, ready_ps);
    traffic_end_messages(traffic, 1);
}

static void post_at_server(struct call *call, struct duplex_request request)
{
    struct duplex *duplex = &call->session->duplex;
    bool was_held = call->issued_ps > call->due_ps;
    request.subject = call;
    request.awaited = WAIT_WINDOW;
    /* While an open loop keeps up, a call's own service holds nothing back. */
    if (traffic_is_open_loop(duplex->traffic->description) && !was_held) {
        request.awaited = WAIT_OFFERED_LOAD;
        request.ready_ps += request.work_ps;
    }
    duplex_post(duplex, DUPLEX_TO, request);
}

/* RC keeps the response behind the data, so it need not wait for the Write's completion. */
static void respond(struct call *call, uint64_t ready_ps)
{
    if (!traffic_is_storage_write(call->session->duplex.traffic->description))
        post_at_server(call, (struct duplex_request){.opcode = WR_RDMA_WRITE,
                                                     .bytes = call->bytes,
                                                     .is_unsignalled = true,
                                                     .ready_ps = ready_ps});
    post_at_server(call,
                   (struct duplex_request){.opcode = WR_SEND,
                                           .bytes = STORAGE_RESPONSE_BYTES + call->reply_bytes,
                                           .ready_ps = ready_ps});
}

static void leave_drive(struct action *action)
{
    struct calls *calls = CONTAINER_OF(action, struct calls, drives.action);
    struct call *call = calls->at_drives.first;
    calls->at_drives.first = call->next_at_drive;
    if (call->next_at_drive)
        alarm_set(&calls->drives, calls->traffic->cluster->kernel, call->next_at_drive->served_ps);
    respond(call, call->served_ps - call->polled_ps);
    traffic_end_source(calls->traffic);
}

static void enter_drive(struct call *call, uint64_t ready_ps)
{
    struct traffic *traffic = call->session->duplex.traffic;
    struct kernel *kernel = traffic->cluster->kernel;
    struct call_line *line = &calls_of(traffic)->at_drives;
    if (!traffic->description->service_ps) {
        respond(call, ready_ps);
        return;
    }
    call->served_ps = kernel->now_ps + traffic->description->service_ps;
    call->polled_ps = kernel->now_ps - ready_ps;
    *(line->first ? &line->last->next_at_drive : &line->first) = call;
    line->last = call;
    alarm_hasten(&calls_of(traffic)->drives, kernel, call->served_ps);
    traffic->sources++;
}

static void take_request(struct session *session, uint64_t ready_ps)
{
    const struct traffic_description *description = session->duplex.traffic->description;
    struct call *call = session->unseen;
    session->unseen = call->next;
    if (description->pattern == PATTERN_RPC)
        post_at_server(call, (struct duplex_request){.opcode = WR_RDMA_WRITE_WITH_IMM,
                                                     .bytes = call->reply_bytes,
                                                     .work_ps = description->service_ps,
                                                     .ready_ps = ready_ps});
    else if (traffic_is_storage_write(description))
        post_at_server(call, (struct duplex_request){.opcode = WR_RDMA_READ,
                                                     .bytes = call->bytes,
                                                     .ready_ps = ready_ps});
    else
        enter_drive(call, ready_ps);
}

static void received(struct duplex *duplex, enum duplex_side side, uint64_t ready_ps)
{
    struct session *session = CONTAINER_OF(duplex, struct session, duplex);
    (side == DUPLEX_TO ? take_request : take_answer)(session, ready_ps);
}

static void sent(struct duplex *duplex, const struct message *message, void *subject)
{
    (void)duplex;
    if (message->request.core.opcode == WR_RDMA_READ)
        enter_drive(subject, message->ready_ps);
}

/* Its calls are not recycled, as a drive may still have some. */
static void fail_session(struct duplex *duplex)
{
    struct session *session = CONTAINER_OF(duplex, struct session, duplex);
    struct caller *caller = session->caller;
    bool is_last = true;
    for (uint32_t i = 0; i < duplex->traffic->description->qps; i++)
        is_last &= caller->sessions[i].duplex.is_broken;
    while (take_first(&session->open) || (is_last && take_first(&caller->held)))
        count_failure(duplex->traffic);
}

static bool open_caller(void *context, struct host_pair hosts)
{
    static const struct duplex_type rpc = {sent, received, fail_session, {0, 0}};
    static const struct duplex_type storage = {
        sent,
        received,
        fail_session,
        {[DUPLEX_FROM] = STORAGE_RESPONSE_BYTES, [DUPLEX_TO] = STORAGE_COMMAND_BYTES}};
    struct traffic *traffic = context;
    const struct traffic_description *description = traffic->description;
    struct caller *caller =
        arena_alloc(&traffic->cluster->kernel->arena, 1,
                    sizeof *caller + description->qps * sizeof *caller->sessions);
    if (!caller || !traffic_add_flow(traffic, &caller->result, hosts))
        return false;
    caller->traffic = traffic;
    for (uint32_t i = 0; i < description->qps; i++) {
        caller->sessions[i].caller = caller;
        if (!duplex_open(&caller->sessions[i].duplex,
                         description->pattern == PATTERN_RPC ? &rpc : &storage, traffic,
                         &caller->result))
            return false;
    }
    return true;
}

/* A client's arrivals are shared equally among the servers. */
static bool add_draws(struct caller *caller, uint64_t random_key)
{
    struct traffic *traffic = caller->traffic;
    const struct traffic_description *description = traffic->description;
    if (description->sizes || description->reply_sizes) {
        caller->random = random_stream(&traffic->cluster->kernel->arena,
                                       random_key_with_text(random_key, "size"));
        if (!caller->random)
            return false;
    }
    if (!traffic_is_open_loop(description))
        return true;
    double gap_ps =
        traffic_mean_gap_ps(traffic->cluster->scenario, description, caller->result.from);
    return arrivals_init(&caller->arrivals, traffic, random_key,
                         gap_ps * description->servers.count, offer_call);
}

static bool connect_clients(struct traffic *traffic, uint64_t random_key)
{
    static const struct action_type type = {.run = leave_drive};
    struct kernel *kernel = traffic->cluster->kernel;
    struct calls *calls = arena_alloc(&kernel->arena, 1, sizeof *calls);
    if (!calls)
        return false;
    *calls = (struct calls){.traffic = traffic, .pool = POOL_OF(struct call, &kernel->arena)};
    alarm_init(&calls->drives, kernel, PHASE_SOFTWARE, &type);
    traffic->runner_state = calls;
    bool ok = pattern_visit_flows(traffic->description, random_key, open_caller, traffic);
    for (size_t i = 0; ok && i < traffic->results.flow_count; i++)
        ok = add_draws(caller_at(traffic, i), random_key_with_number(random_key, i));
    return ok;
}

const struct pattern_runner calls_runner = {.init = connect_clients, .start = start};

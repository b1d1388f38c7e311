#include "runner/host/collective.h"

#include <math.h>

#include "runner/host/duplex.h"
#include "runner/host/schedule.h"

/* How far a transfer has got. A round with no bytes still has one chunk, as its signal. */
struct cursor {
    uint32_t round;
    uint32_t rail; /* of the next chunk: they take turns */
    uint64_t bytes, round_bytes;
};

/* One of the `qps` of a transfer. */
struct rail {
    struct duplex duplex;
    struct pipe *pipe;
    uint32_t outstanding;
    uint64_t early; /* chunks that have come ahead of their turn */
};

/* A transfer, running. */
struct pipe {
    struct flow_result result;
    struct transfer transfer;
    struct collective *collective;
    struct cursor posted, arrived;
    struct pipe *next_out, *next_in; /* of its sender, and of its receiver */
    struct rail rails[];
};

struct rank {
    struct pipe *first_out, *first_in;
    double due_bytes, arrived_bytes; /* in an operation, and in all so far */
};

struct collective {
    struct traffic *traffic;
    struct rank *ranks;
    struct alarm next_operation;
    uint64_t begun_ps;
    uint64_t unfinished; /* in this operation: pipes with more to arrive, and chunks outstanding */
    bool is_aborted;
};

static uint32_t next_chunk_bytes(const struct pipe *pipe, const struct cursor *cursor)
{
    return (uint32_t)min_u64(cursor->round_bytes - cursor->bytes,
                             pipe->collective->traffic->description->chunk_bytes);
}

static void begin_round(const struct pipe *pipe, struct cursor *cursor, uint32_t round)
{
    cursor->round = round;
    cursor->bytes = 0;
    cursor->round_bytes =
        schedule_round_bytes(pipe->collective->traffic->description, &pipe->transfer, round);
}

/* Gives the bytes of the chunk that it has passed. */
static uint32_t advance(const struct pipe *pipe, struct cursor *cursor)
{
    uint32_t bytes = next_chunk_bytes(pipe, cursor);
    cursor->bytes += bytes;
    if (++cursor->rail == pipe->collective->traffic->description->qps)
        cursor->rail = 0;
    if (cursor->bytes == cursor->round_bytes)
        begin_round(pipe, cursor, cursor->round + 1);
    return bytes;
}

/* Whether `in` has brought what the next chunk of `out` is made from. */
static bool has_supplied(const struct pipe *in, const struct pipe *out)
{
    uint32_t step = out->transfer.step + out->posted.round;
    if (in->transfer.track != out->transfer.track || in->transfer.step >= step)
        return true;
    uint64_t round = min_u64(step - in->transfer.step, in->transfer.rounds) - 1;
    if (in->arrived.round != round)
        return in->arrived.round > round;
    uint64_t end_bytes = out->posted.bytes + next_chunk_bytes(out, &out->posted);
    return end_bytes < out->posted.round_bytes &&
           (double)in->arrived.bytes * (double)out->posted.round_bytes >=
               (double)end_bytes * (double)in->arrived.round_bytes &&
           in->arrived.bytes;
}

static bool may_post(const struct pipe *pipe)
{
    const struct collective *collective = pipe->collective;
    if (pipe->posted.round == pipe->transfer.rounds || collective->is_aborted ||
        pipe->rails[pipe->posted.rail].outstanding == collective->traffic->description->depth)
        return false;
    for (const struct pipe *in = collective->ranks[pipe->transfer.from].first_in; in;
         in = in->next_in)
        if (!has_supplied(in, pipe))
            return false;
    return true;
}

static void post_chunks(struct pipe *pipe, enum wait_reason awaited, uint64_t ready_ps)
{
    while (may_post(pipe)) {
        struct rail *rail = &pipe->rails[pipe->posted.rail];
        rail->outstanding++;
        pipe->collective->unfinished++;
        duplex_post(&rail->duplex, DUPLEX_FROM,
                    (struct duplex_request){.opcode = WR_RDMA_WRITE_WITH_IMM,
                                            .bytes = advance(pipe, &pipe->posted),
                                            .ready_ps = ready_ps,
                                            .awaited = awaited});
    }
}

static void post_from_rank(const struct rank *rank, uint64_t ready_ps)
{
    for (struct pipe *pipe = rank->first_out; pipe; pipe = pipe->next_out)
        post_chunks(pipe, WAIT_PEERS, ready_ps);
}

static void begin_operation(struct collective *collective)
{
    struct traffic *traffic = collective->traffic;
    collective->begun_ps = traffic->cluster->kernel->now_ps;
    collective->unfinished = traffic->results.flow_count;
    traffic->unfinished_messages++;
    for (size_t i = 0; i < traffic->results.flow_count; i++) {
        struct pipe *pipe = CONTAINER_OF(traffic->results.flows[i], struct pipe, result);
        begin_round(pipe, &pipe->posted, 0);
        begin_round(pipe, &pipe->arrived, 0);
        traffic_note_post(traffic, &pipe->result, collective->begun_ps);
    }
    for (uint32_t rank = 0; rank < traffic->description->hosts.count; rank++)
        post_from_rank(&collective->ranks[rank], collective->begun_ps);
}

static void begin_next_operation(struct action *action)
{
    struct collective *collective = CONTAINER_OF(action, struct collective, next_operation.action);
    begin_operation(collective);
    traffic_end_source(collective->traffic);
}

static void finish_one(struct collective *collective)
{
    struct traffic *traffic = collective->traffic;
    struct kernel *kernel = traffic->cluster->kernel;
    if (--collective->unfinished || collective->is_aborted)
        return;
    traffic_count_message(traffic, NULL, traffic->description->size_bytes,
                          kernel->now_ps - collective->begun_ps);
    if (traffic->results.tally.messages != traffic->description->count &&
        kernel->now_ps < traffic->stop_ps) {
        traffic->sources++;
        alarm_set(&collective->next_operation, kernel, kernel->now_ps);
    }
    traffic_end_messages(traffic, 1);
}

static void chunk_sent(struct duplex *duplex, const struct message *message, void *subject)
{
    (void)subject;
    struct rail *rail = CONTAINER_OF(duplex, struct rail, duplex);
    struct pipe *pipe = rail->pipe;
    rail->outstanding--;
    tally_count(&pipe->result.tally, message->request.core.bytes,
                duplex->traffic->cluster->kernel->now_ps);
    post_chunks(pipe, WAIT_WINDOW, message->ready_ps);
    finish_one(pipe->collective);
}

static void chunk_received(struct duplex *duplex, enum duplex_side side, uint64_t ready_ps)
{
    (void)side;
    struct rail *rail = CONTAINER_OF(duplex, struct rail, duplex);
    struct pipe *pipe = rail->pipe;
    struct collective *collective = pipe->collective;
    rail->early++;
    while (pipe->rails[pipe->arrived.rail].early) {
        pipe->rails[pipe->arrived.rail].early--;
        collective->ranks[pipe->transfer.to].arrived_bytes += advance(pipe, &pipe->arrived);
    }
    post_from_rank(&collective->ranks[pipe->transfer.to], ready_ps);
    if (pipe->arrived.round == pipe->transfer.rounds)
        finish_one(collective);
}

/* No rank could finish without the others, so the first failure ends the job. */
static void abort_job(struct duplex *duplex)
{
    struct collective *collective = CONTAINER_OF(duplex, struct rail, duplex)->pipe->collective;
    if (collective->is_aborted)
        return;
    collective->is_aborted = true;
    collective->traffic->results.failed_messages++;
    traffic_end_messages(collective->traffic, 1);
}

static bool open_pipe(struct collective *collective, const struct transfer *transfer)
{
    static const struct duplex_type type = {
        .sent = chunk_sent, .received = chunk_received, .broke = abort_job};
    struct traffic *traffic = collective->traffic;
    const struct traffic_description *description = traffic->description;
    struct host_pair hosts = {description->hosts.hosts[transfer->from],
                              description->hosts.hosts[transfer->to]};
    struct pipe *pipe = arena_alloc(&traffic->cluster->kernel->arena, 1,
                                    sizeof *pipe + description->qps * sizeof *pipe->rails);
    if (!pipe || !traffic_add_flow(traffic, &pipe->result, hosts))
        return false;
    pipe->transfer = *transfer;
    pipe->collective = collective;
    pipe->next_out = collective->ranks[transfer->from].first_out;
    pipe->next_in = collective->ranks[transfer->to].first_in;
    collective->ranks[transfer->from].first_out = pipe;
    collective->ranks[transfer->to].first_in = pipe;
    collective->ranks[transfer->to].due_bytes += (double)transfer->bytes;
    for (uint32_t i = 0; i < description->qps; i++) {
        pipe->rails[i].pipe = pipe;
        if (!duplex_open(&pipe->rails[i].duplex, &type, traffic, &pipe->result))
            return false;
    }
    return true;
}

static bool connect_ranks(struct traffic *traffic, uint64_t random_key)
{
    (void)random_key;
    static const struct action_type type = {.run = begin_next_operation};
    struct kernel *kernel = traffic->cluster->kernel;
    uint32_t rank_count = traffic->description->hosts.count;
    struct collective *collective = arena_alloc(&kernel->arena, 1, sizeof *collective);
    struct rank *ranks = arena_alloc(&kernel->arena, rank_count, sizeof *ranks);
    if (!collective || !ranks)
        return false;
    *collective = (struct collective){.traffic = traffic, .ranks = ranks};
    alarm_init(&collective->next_operation, kernel, PHASE_SOFTWARE, &type);
    traffic->runner_state = collective;
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        struct transfer transfers[MOST_TRANSFERS_OF_RANK];
        uint32_t count = schedule_transfers(traffic->description, rank, transfers);
        for (uint32_t i = 0; i < count; i++)
            if (!open_pipe(collective, &transfers[i]))
                return false;
    }
    return true;
}

static void start(struct traffic *traffic)
{
    begin_operation(traffic->runner_state);
}

double collective_operations_done(const struct traffic *traffic)
{
    const struct collective *collective = traffic->runner_state;
    /* The others may run ahead for a while, but the operation ends with the slowest rank. */
    double least = INFINITY;
    for (uint32_t i = 0; i < traffic->description->hosts.count; i++)
        if (collective->ranks[i].due_bytes > 0)
            least =
                fmin(least, collective->ranks[i].arrived_bytes / collective->ranks[i].due_bytes);
    return least;
}

static void conclude(struct traffic *traffic)
{
    const struct collective *collective = traffic->runner_state;
    struct traffic_results *results = &traffic->results;
    uint64_t now_ps = traffic->cluster->kernel->now_ps;
    /* A run may well end before the first operation of a large job in its background does. */
    if (!results->tally.messages && now_ps > results->tally.first_post_ps &&
        !collective->is_aborted)
        results->gbps = rate_gbps(collective_operations_done(traffic) *
                                      (double)traffic->description->size_bytes,
                                  now_ps - results->tally.first_post_ps);
    results->bus_gbps = results->gbps * schedule_bus_factor(traffic->description);
}

const struct pattern_runner collective_runner = {
    .init = connect_ranks, .start = start, .conclude = conclude};

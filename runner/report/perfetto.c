/* A node is a process. Its ports, their stalls, its QPs and their waits are its threads. */
#include "runner/report/perfetto.h"

#include <inttypes.h>
#include <stdlib.h>

#include "model/grow.h"
#include "model/pool.h"
#include "runner/report/happening_words.h"
#include "runner/report/plain_text.h"

enum {
    MAX_EVENTS = 500000,
    RUN_PID = 1,
    FIRST_NODE_PID = 2,
};

/* Viewers want thread numbers that are unique in the whole trace. 0 until it has been named. */
typedef uint32_t track;

struct open_request {
    struct open_request *next;
    struct happening post;
};

struct qp_tracks {
    track events, waits;
    struct open_request *first, *last; /* a send queue completes in order */
    struct happening *wait;            /* under way if it has a detail */
};

/* Packets of one connection that follow each other without a gap make one span. */
struct port_tracks {
    track busy, stalls[WIRE_SL_COUNT];
    const char *connection;
    uint64_t start_ps, end_ps, packets, bytes;
};

struct node_tracks {
    bool is_named;
    track host;
    struct port_tracks *ports;
    struct qp_tracks *qps; /* by number */
    uint32_t qp_count, qp_capacity;
};

struct perfetto {
    FILE *stream;
    const struct topology *topology;
    struct trace_filter filter;
    struct arena arena;
    struct pool requests;
    struct node_tracks *nodes;
    track last_track;
    uint64_t event_count, open_count, last_id;
    uint64_t full_ps; /* when it stopped for its size; else TIME_NEVER */
};

/* What is not printable UTF-8 is shown as \xNN, as everywhere else. */
static void write_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    while (*text) {
        size_t bytes = plain_text_printable_bytes(text);
        if (*text == '"' || *text == '\\')
            fputc('\\', stream);
        if (bytes)
            fwrite(text, 1, bytes, stream);
        else
            fprintf(stream, "\\\\x%02x", (unsigned char)*text);
        text += bytes ? bytes : 1;
    }
    fputc('"', stream);
}

static void begin_event(struct perfetto *perfetto, char phase, const char *name, uint32_t pid,
                        track tid)
{
    fprintf(perfetto->stream, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":",
            perfetto->event_count++ ? "," : "", phase, pid, tid);
    write_string(perfetto->stream, name);
}

static void write_time(FILE *stream, const char *key, uint64_t time_ns)
{
    fprintf(stream, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time_ns / 1000, time_ns % 1000);
}

/* Viewers keep nanoseconds, so both ends are cut to them, and spans that touch never overlap. */
static void begin_arguments(FILE *stream, uint64_t start_ps, uint64_t end_ps)
{
    write_time(stream, "ts", start_ps / PS_PER_NS);
    if (end_ps != TIME_NEVER)
        write_time(stream, "dur", end_ps / PS_PER_NS - start_ps / PS_PER_NS);
    fprintf(stream, ",\"args\":{\"time_ps\":%" PRIu64, start_ps);
    if (end_ps != TIME_NEVER)
        fprintf(stream, ",\"duration_ps\":%" PRIu64, end_ps - start_ps);
}

static void write_argument(FILE *stream, const char *key, const char *text)
{
    fprintf(stream, ",\"%s\":", key);
    write_string(stream, text);
}

static void write_name(struct perfetto *perfetto, const char *what, uint32_t pid, track tid,
                       const char *name)
{
    begin_event(perfetto, 'M', what, pid, tid);
    fputs(",\"args\":{\"name\":", perfetto->stream);
    write_string(perfetto->stream, name);
    fputs("}}", perfetto->stream);
}

PRINTF_LIKE(4, 5)
static track name_track(struct perfetto *perfetto, uint32_t node, track *place, const char *format,
                        ...)
{
    if (*place)
        return *place;
    if (!perfetto->nodes[node].is_named)
        write_name(perfetto, "process_name", FIRST_NODE_PID + node, 0,
                   perfetto->topology->nodes[node].name);
    perfetto->nodes[node].is_named = true;
    struct words name;
    va_list args;
    va_start(args, format);
    vsnprintf(name.text, sizeof name.text, format, args);
    va_end(args);
    *place = ++perfetto->last_track;
    write_name(perfetto, "thread_name", FIRST_NODE_PID + node, *place, name.text);
    return *place;
}

struct perfetto *perfetto_begin(FILE *stream, const struct topology *topology,
                                const struct trace_limits *limits)
{
    struct perfetto *perfetto = calloc(1, sizeof *perfetto);
    if (!perfetto)
        return NULL;
    *perfetto = (struct perfetto){.stream = stream,
                                  .topology = topology,
                                  .filter = trace_filter_of(limits, topology),
                                  .requests = POOL_OF(struct open_request, &perfetto->arena),
                                  .last_track = FIRST_NODE_PID + topology_node_count(topology),
                                  .full_ps = TIME_NEVER};
    perfetto->nodes =
        arena_alloc(&perfetto->arena, topology_node_count(topology), sizeof *perfetto->nodes);
    if (!perfetto->nodes) {
        perfetto_free(perfetto);
        return NULL;
    }
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", stream);
    write_name(perfetto, "process_name", RUN_PID, 0, "run");
    return perfetto;
}

void perfetto_free(struct perfetto *perfetto)
{
    if (!perfetto)
        return;
    for (uint32_t i = 0; perfetto->nodes && i < topology_node_count(perfetto->topology); i++)
        free(perfetto->nodes[i].qps);
    arena_free(&perfetto->arena);
    free(perfetto);
}

/* These two give NULL when memory is out. */
static struct qp_tracks *qp_of(struct perfetto *perfetto, const struct happening *happening)
{
    struct node_tracks *node = &perfetto->nodes[happening->node];
    while (node->qp_count <= happening->qp) {
        if (!GROW(node->qps, node->qp_count, node->qp_capacity)) {
            perfetto->arena.failed = true;
            return NULL;
        }
        node->qps[node->qp_count++] = (struct qp_tracks){0};
    }
    return &node->qps[happening->qp];
}

static struct port_tracks *port_of(struct perfetto *perfetto, const struct happening *happening)
{
    struct node_tracks *node = &perfetto->nodes[happening->node];
    if (!node->ports)
        node->ports = arena_alloc(&perfetto->arena,
                                  perfetto->topology->nodes[happening->node].port_count + 1U,
                                  sizeof *node->ports);
    return node->ports ? &node->ports[happening->packet.port] : NULL;
}

static bool is_in_range(const struct perfetto *perfetto, uint64_t end_ps)
{
    return end_ps >= perfetto->filter.from_ps;
}

/* It leaves the arguments open. */
static void begin_span(struct perfetto *perfetto, uint32_t node, track tid, const char *name,
                       uint64_t start_ps, uint64_t end_ps)
{
    begin_event(perfetto, 'X', name, FIRST_NODE_PID + node, tid);
    begin_arguments(perfetto->stream, start_ps, end_ps);
}

static void end_busy_span(struct perfetto *perfetto, uint32_t node, uint8_t number, uint64_t end_ps)
{
    struct port_tracks *port = &perfetto->nodes[node].ports[number];
    if (!port->packets)
        return;
    const struct node *nodes = perfetto->topology->nodes;
    track tid = name_track(perfetto, node, &port->busy, "port %u to %s", number,
                           nodes[nodes[node].ports[number].peer.node].name);
    begin_span(perfetto, node, tid, port->connection, port->start_ps,
               min_u64(port->end_ps, end_ps));
    fprintf(perfetto->stream, ",\"packets\":%" PRIu64 ",\"wire_bytes\":%" PRIu64 "}}",
            port->packets, port->bytes);
    port->packets = port->bytes = 0;
}

static void record_hop(struct perfetto *perfetto, const struct happening *hop)
{
    struct port_tracks *port = port_of(perfetto, hop);
    if (!port)
        return;
    if (port->end_ps != hop->time_ps || port->connection != hop->connection)
        end_busy_span(perfetto, hop->node, hop->packet.port, TIME_NEVER);
    if (!port->packets++)
        port->start_ps = hop->time_ps;
    port->connection = hop->connection;
    port->end_ps = hop->time_ps + hop->duration_ps;
    port->bytes += hop->bytes;
}

static void record_stall(struct perfetto *perfetto, const struct happening *stall)
{
    struct port_tracks *port = port_of(perfetto, stall);
    if (!port)
        return;
    bool is_paused = topology_is_ethernet(perfetto->topology);
    track tid =
        name_track(perfetto, stall->node, &port->stalls[stall->packet.vl], "port %u %s%u stalls",
                   stall->packet.port, is_paused ? "priority " : "VL", stall->packet.vl);
    begin_span(perfetto, stall->node, tid, is_paused ? "is paused" : "waits for link credits",
               stall->time_ps - stall->duration_ps, stall->time_ps);
    fputs("}}", perfetto->stream);
}

/* Requests overlap, so they are asynchronous events. Both ends are written once both are known. */
static void end_request(struct perfetto *perfetto, struct qp_tracks *qp, uint64_t end_ps,
                        const char *status)
{
    struct open_request *request = qp->first;
    const struct happening *post = &request->post;
    struct words name = {0};
    words_add(&name, "%s on %s", post->request.name, words_of_name(post->connection).text);
    perfetto->last_id++;
    for (uint32_t is_end = 0; is_end < 2 && is_in_range(perfetto, end_ps); is_end++) {
        track tid = name_track(perfetto, post->node, &qp->events, "QP %u %s", post->qp,
                               words_of_name(post->connection).text);
        begin_event(perfetto, is_end ? 'e' : 'b', name.text, FIRST_NODE_PID + post->node, tid);
        fprintf(perfetto->stream, ",\"cat\":\"request\",\"id2\":{\"local\":\"0x%" PRIx64 "\"}",
                perfetto->last_id);
        begin_arguments(perfetto->stream, is_end ? end_ps : post->time_ps, TIME_NEVER);
        if (is_end)
            write_argument(perfetto->stream, "status", status);
        else
            fprintf(perfetto->stream, ",\"qp\":%u,\"bytes\":%u", post->qp, post->bytes);
        if (!is_end && post->request.has_wr_id)
            fprintf(perfetto->stream, ",\"wr_id\":\"%" PRIu64 "\"", post->request.wr_id);
        fputs("}}", perfetto->stream);
    }
    qp->first = request->next;
    perfetto->open_count--;
    pool_give(&perfetto->requests, request);
}

static void open_request(struct perfetto *perfetto, struct qp_tracks *qp,
                         const struct happening *post)
{
    struct open_request *request = pool_take(&perfetto->requests);
    if (!request)
        return;
    *request = (struct open_request){.post = *post};
    *(qp->first ? &qp->last->next : &qp->first) = request;
    qp->last = request;
    perfetto->open_count++;
}

static void write_wait(struct perfetto *perfetto, struct qp_tracks *qp, const struct happening *of,
                       const char *name, uint64_t start_ps, uint64_t end_ps)
{
    if (!is_in_range(perfetto, end_ps))
        return;
    track tid = name_track(perfetto, of->node, &qp->waits, "QP %u %s waits", of->qp,
                           words_of_name(of->connection).text);
    begin_span(perfetto, of->node, tid, name, start_ps, end_ps);
    fputs("}}", perfetto->stream);
}

static void end_wait(struct perfetto *perfetto, struct qp_tracks *qp, uint64_t end_ps)
{
    if (qp->wait && qp->wait->detail)
        write_wait(perfetto, qp, qp->wait, words_of_happening(qp->wait, perfetto->topology).text,
                   qp->wait->time_ps, end_ps);
}

static void write_instant(struct perfetto *perfetto, track *place,
                          const struct happening *happening)
{
    track tid = happening->qp == HAPPENING_NONE
                    ? name_track(perfetto, happening->node, place, "events")
                    : name_track(perfetto, happening->node, place, "QP %u %s", happening->qp,
                                 words_of_name(happening->connection).text);
    struct words story = words_of_happening(happening, perfetto->topology);
    bool is_packet = happening->kind == HAPPENED_SEND || happening->kind == HAPPENED_ARRIVAL ||
                     happening->kind == HAPPENED_LOSS;
    struct words name = {0};
    if (is_packet)
        words_add(&name, "%s %s",
                  happening->kind == HAPPENED_SEND      ? "sends"
                  : happening->kind == HAPPENED_ARRIVAL ? "gets"
                                                        : "loses",
                  words_of_opcode(happening).text);
    begin_event(perfetto, 'I', is_packet ? name.text : story.text, FIRST_NODE_PID + happening->node,
                tid);
    begin_arguments(perfetto->stream, happening->time_ps, TIME_NEVER);
    if (is_packet)
        fprintf(perfetto->stream, ",\"psn\":%u", happening->packet.psn);
    if (is_packet && happening->packet.is_resent)
        fputs(",\"resent\":true", perfetto->stream);
    if (is_packet && *story.text)
        write_argument(perfetto->stream, "note", story.text);
    fputs("}}", perfetto->stream);
}

/* Returns whether it is left to be shown as an instant. */
static bool follow_qp(struct perfetto *perfetto, struct qp_tracks *qp,
                      const struct happening *happening)
{
    uint64_t now_ps = happening->time_ps;
    switch (happening->kind) {
    case HAPPENED_POST:
        if (!happening->request.is_receive)
            open_request(perfetto, qp, happening);
        return happening->request.is_receive;
    case HAPPENED_COMPLETION:
        if (!happening->request.is_receive && qp->first)
            end_request(perfetto, qp, now_ps, happening->detail ? happening->detail : "SUCCESS");
        return happening->request.is_receive;
    case HAPPENED_WAIT:
        end_wait(perfetto, qp, now_ps);
        if (qp->wait || (qp->wait = arena_alloc(&perfetto->arena, 1, sizeof *qp->wait)))
            *qp->wait = *happening;
        return false;
    case HAPPENED_RNR_EXPIRY:
        write_wait(perfetto, qp, happening, "waits for the RNR timer",
                   now_ps - happening->duration_ps, now_ps);
        return false;
    case HAPPENED_STATE:
        while (happening->is_reset && qp->first)
            end_request(perfetto, qp, now_ps, "discarded by a reset");
        return true;
    default:
        return true;
    }
}

static void record(struct perfetto *perfetto, const struct happening *happening)
{
    track *place = &perfetto->nodes[happening->node].host;
    if (happening->qp != HAPPENING_NONE) {
        struct qp_tracks *qp = qp_of(perfetto, happening);
        if (!qp || !follow_qp(perfetto, qp, happening))
            return;
        place = &qp->events;
    }
    if (!is_in_range(perfetto, happening->time_ps))
        return;
    if (happening->kind == HAPPENED_HOP)
        record_hop(perfetto, happening);
    else if (happening->kind == HAPPENED_STALL)
        record_stall(perfetto, happening);
    else
        write_instant(perfetto, place, happening);
}

bool perfetto_record(struct perfetto *perfetto, const struct happening *happening)
{
    if (happening->time_ps > perfetto->filter.until_ps)
        return false;
    if (perfetto->event_count + 2 * perfetto->open_count >= MAX_EVENTS) {
        perfetto->full_ps = happening->time_ps;
        return false;
    }
    if (trace_filter_admits(&perfetto->filter, happening))
        record(perfetto, happening);
    return !perfetto->arena.failed;
}

static void close_node(struct perfetto *perfetto, uint32_t index, uint64_t end_ps)
{
    struct node_tracks *node = &perfetto->nodes[index];
    for (uint32_t i = 1; node->ports && i <= perfetto->topology->nodes[index].port_count; i++)
        end_busy_span(perfetto, index, (uint8_t)i, end_ps);
    for (uint32_t i = 0; i < node->qp_count; i++) {
        end_wait(perfetto, &node->qps[i], end_ps);
        while (node->qps[i].first)
            end_request(perfetto, &node->qps[i], end_ps, "unfinished");
    }
}

bool perfetto_finish(struct perfetto *perfetto, const struct results *results)
{
    uint64_t end_ps =
        min_u64(results->end_ps, min_u64(perfetto->full_ps, perfetto->filter.until_ps));
    for (uint32_t i = 0; i < topology_node_count(perfetto->topology); i++)
        close_node(perfetto, i, end_ps);
    begin_event(perfetto, 'X', "run", RUN_PID, RUN_PID);
    begin_arguments(perfetto->stream, min_u64(perfetto->filter.from_ps, end_ps), end_ps);
    write_argument(perfetto->stream, "verdict", verdict_name(results->verdict));
    fputs("}}", perfetto->stream);
    if (perfetto->full_ps != TIME_NEVER) {
        struct words name = {0};
        words_add(&name, "Left out: the rest of a long run. Go on with --from %" PRIu64 "ns.",
                  end_ps / PS_PER_NS);
        begin_event(perfetto, 'X', name.text, RUN_PID, RUN_PID);
        begin_arguments(perfetto->stream, end_ps, results->end_ps);
        fputs("}}", perfetto->stream);
    }
    fputs("\n]}\n", perfetto->stream);
    return !perfetto->arena.failed;
}

#include "runner/host/tcp_stream.h"

#include <inttypes.h>

#include "runner/host/ipoib.h"
#include "runner/host/pattern.h"
#include "runner/host/threads.h"

enum {
    /* The two ports together spell the flow's number. */
    FIRST_SENDER_PORT = 49152,
    SENDER_PORTS = 16384,
    FIRST_RECEIVER_PORT = 5001,

    DUPLICATES_FOR_RESEND = 3,
    TIMEOUTS_FOR_DOUBT = 3, /* as Linux's tcp_retries1 */
    MOST_TIMEOUTS = 7,
    /* A window of fewer segments than this would be left idle by a delayed ACK. */
    LEAST_SEGMENTS_FOR_DELAY = 4,
};

static const struct finding_kind stream_timed_out = {
    "stream_timed_out", SEVERITY_ERROR,
    "Look for a dead peer or a lost route, for drops in ports.csv, and for a credit loop with "
    "ibtwin check. If the path is only slow, raise tcp_timeout."};

/* A write that has yet to be acknowledged. */
struct write {
    struct write *next;
    uint64_t start_ps;
};

/* Bytes that the receiver keeps until the gap before them is filled. */
struct early_range {
    struct early_range *next;
    uint64_t first, end;
};

struct streams {
    struct ipoib *ipoib;
    struct pool writes, ranges;
};

/* Positions count bytes from the start of the stream. Only the wire sees 32 bits of them. */
struct sender {
    struct worker *thread;
    struct alarm timer;
    uint64_t acknowledged, next;
    uint64_t written;      /* the end of the latest write */
    uint64_t recovery_end; /* `next` at the latest loss: an ACK short of it shows another */
    uint64_t writes_left, stop_ps;
    struct write *first_write, *last_write;
    uint32_t unacknowledged_writes;
    uint32_t duplicates, timeouts;
    bool must_resend;
    bool is_paying, is_pumping;

    /* For the account of its waits. */
    bool was_blocked;
    uint64_t timed_end, timed_ps; /* of the one segment whose round trip is being taken */
    uint64_t round_trip_ps;
};

struct receiver {
    struct worker *thread;
    uint64_t expected;
    struct early_range *early; /* rising */
    bool owes_acknowledgement;
    uint64_t lag_ps; /* from the latest segment's landing until it was read */
};

struct stream {
    struct flow_result result;
    struct ipoib_socket socket;
    struct traffic *traffic;
    struct ipoib_neighbour *neighbour;
    uint32_t number;
    bool has_timers; /* which keep it going whatever becomes of its packets: it is a source */
    struct sender sender;
    struct receiver receiver;
};

static struct streams *streams_of(const struct stream *stream)
{
    return stream->traffic->runner_state;
}

static struct kernel *kernel_of(const struct stream *stream)
{
    return stream->traffic->cluster->kernel;
}

static const struct ipoib_description *settings_of(const struct stream *stream)
{
    return &stream->traffic->description->ipoib;
}

/* NULL unless the packet is between the two ends of one of the entry's streams. */
static struct stream *stream_of(const struct ipoib_interface *interface,
                                const struct ip_packet *packet, bool is_at_receiver)
{
    const struct traffic_results *results = &interface->ipoib->traffic->results;
    bool is_data = packet->tcp.payload_bytes > 0;
    uint64_t sender_port = is_data ? packet->tcp.source_port : packet->tcp.destination_port;
    uint64_t receiver_port = is_data ? packet->tcp.destination_port : packet->tcp.source_port;
    uint64_t number =
        (receiver_port - FIRST_RECEIVER_PORT) * SENDER_PORTS + (sender_port - FIRST_SENDER_PORT);
    if (number >= results->flow_count)
        return NULL;
    struct stream *stream = CONTAINER_OF(results->flows[number], struct stream, result);
    uint32_t host = is_at_receiver ? stream->result.to : stream->result.from;
    return host == interface->host->index && stream->result.tally.first_post_ps != TIME_NEVER
               ? stream
               : NULL;
}

static struct ipoib_frame *new_segment(const struct stream *stream, bool is_data)
{
    struct ipoib_frame *frame =
        ipoib_new_frame(is_data ? stream->neighbour : stream->neighbour->opposite, IP_TCP);
    uint16_t sender_port = (uint16_t)(FIRST_SENDER_PORT + stream->number % SENDER_PORTS);
    uint16_t receiver_port = (uint16_t)(FIRST_RECEIVER_PORT + stream->number / SENDER_PORTS);
    if (frame) {
        frame->packet.tcp.source_port = is_data ? sender_port : receiver_port;
        frame->packet.tcp.destination_port = is_data ? receiver_port : sender_port;
        /* A handshake would have taken number 0 each way. */
        frame->packet.tcp.sequence = frame->packet.tcp.acknowledged = 1;
    }
    return frame;
}

/* How far past the position a number on the wire is. */
static int32_t lead_over(uint32_t number, uint64_t position)
{
    return (int32_t)(number - 1 - (uint32_t)position);
}

/* The sender */

static void close_stream(struct stream *stream)
{
    stream->socket.is_open = false;
    alarm_set(&stream->sender.timer, kernel_of(stream), TIME_NEVER);
    if (stream->has_timers)
        traffic_end_source(stream->traffic);
    traffic_end_messages(stream->traffic, 1);
}

static void fail(struct ipoib_socket *socket)
{
    struct stream *stream = CONTAINER_OF(socket, struct stream, socket);
    stream->traffic->results.failed_messages += stream->sender.unacknowledged_writes;
    stream->traffic->cluster->has_failure = true;
    close_stream(stream);
}

static void restart_timer(struct stream *stream)
{
    struct sender *sender = &stream->sender;
    if (!stream->has_timers)
        return;
    uint64_t wait_ps = settings_of(stream)->tcp_timeout_ps << sender->timeouts;
    alarm_set(&sender->timer, kernel_of(stream),
              sender->acknowledged < sender->next ? kernel_of(stream)->now_ps + wait_ps
                                                  : TIME_NEVER);
}

/* Each write is sent at once, as with TCP_NODELAY, so no segment spans two. */
static uint32_t segment_bytes_at(const struct stream *stream, uint64_t position)
{
    uint64_t size_bytes = stream->traffic->description->size_bytes;
    return (uint32_t)min_u64(ipoib_segment_bytes(settings_of(stream)),
                             size_bytes - position % size_bytes);
}

static bool has_more_to_send(const struct stream *stream)
{
    const struct sender *sender = &stream->sender;
    return sender->next < sender->written ||
           (sender->writes_left && kernel_of(stream)->now_ps < sender->stop_ps);
}

static bool has_room(const struct stream *stream)
{
    const struct sender *sender = &stream->sender;
    return sender->next - sender->acknowledged + segment_bytes_at(stream, sender->next) <=
               settings_of(stream)->window_bytes &&
           (sender->next < sender->written ||
            sender->unacknowledged_writes < stream->traffic->description->depth);
}

static bool begin_write(struct stream *stream)
{
    struct sender *sender = &stream->sender;
    struct write *write = pool_take(&streams_of(stream)->writes);
    if (!write) {
        kernel_run_out_of_memory(kernel_of(stream));
        return false;
    }
    *write = (struct write){.start_ps = kernel_of(stream)->now_ps};
    *(sender->first_write ? &sender->last_write->next : &sender->first_write) = write;
    sender->last_write = write;
    sender->written += stream->traffic->description->size_bytes;
    sender->writes_left--;
    sender->unacknowledged_writes++;
    traffic_note_post(stream->traffic, &stream->result, write->start_ps);
    return true;
}

/* A full window is the receiving thread's doing if most of the round trip is spent before it. */
static enum wait_reason reason_for_wait(const struct stream *stream)
{
    const struct sender *sender = &stream->sender;
    const struct traffic_description *description = stream->traffic->description;
    bool is_filling = 2 * (sender->next - sender->acknowledged) > description->ipoib.window_bytes ||
                      2 * sender->unacknowledged_writes > description->depth;
    if (is_filling && sender->round_trip_ps && 2 * stream->receiver.lag_ps > sender->round_trip_ps)
        return WAIT_SERVER_CPU;
    return sender->was_blocked ? WAIT_WINDOW : WAIT_CPU;
}

static void pump(struct stream *stream);

static void transmit_segment(struct chore *chore)
{
    struct ipoib_frame *frame = CONTAINER_OF(chore, struct ipoib_frame, chore);
    struct stream *stream = CONTAINER_OF(frame->waits, struct stream, result.waits);
    stream->sender.is_paying = false;
    if (stream->socket.is_open && stream->sender.timer.due_ps == TIME_NEVER)
        restart_timer(stream);
    ipoib_transmit(frame);
    pump(stream);
}

/* Returns how much it carries. */
static uint32_t prepare_segment(struct stream *stream, struct ipoib_frame *frame, uint64_t position)
{
    uint32_t bytes = segment_bytes_at(stream, position);
    frame->packet.tcp.sequence += (uint32_t)position;
    frame->packet.tcp.payload_bytes = bytes;
    frame->packet.tcp.is_pushed =
        (position + bytes) % stream->traffic->description->size_bytes == 0;
    frame->waits = &stream->result.waits;
    frame->chore.run = transmit_segment;
    return bytes;
}

/* Returns whether there was a segment that may be sent. */
static bool send_next(struct stream *stream)
{
    struct sender *sender = &stream->sender;
    if (!sender->must_resend && !(has_more_to_send(stream) && has_room(stream))) {
        sender->was_blocked = true;
        return false;
    }
    bool needs_write = !sender->must_resend && sender->next == sender->written;
    struct ipoib_frame *frame = new_segment(stream, true);
    if (!frame || (needs_write && !begin_write(stream)))
        return false;
    if (sender->must_resend) {
        prepare_segment(stream, frame, sender->acknowledged);
        /* No second segment may follow it, so its ACK must not be delayed. */
        frame->packet.tcp.is_pushed = true;
        frame->is_resend = true;
        frame->request.awaited = WAIT_RETRANSMISSION;
    } else {
        frame->request.awaited = (uint8_t)reason_for_wait(stream);
        sender->next += prepare_segment(stream, frame, sender->next);
    }
    if (!sender->timed_end) {
        sender->timed_end = sender->next;
        sender->timed_ps = kernel_of(stream)->now_ps;
    }
    sender->must_resend = sender->was_blocked = false;
    sender->is_paying = true;
    worker_do(sender->thread, &frame->chore, ipoib_send_cost_ps(frame));
    return true;
}

/* The thread has one segment at a time, and takes ACKs in between. */
static void pump(struct stream *stream)
{
    struct sender *sender = &stream->sender;
    /* A segment that costs nothing comes back here from within the loop. */
    if (sender->is_pumping)
        return;
    sender->is_pumping = true;
    while (stream->socket.is_open && !sender->is_paying && send_next(stream))
        continue;
    sender->is_pumping = false;
    if (stream->socket.is_open && !sender->first_write && !has_more_to_send(stream))
        close_stream(stream);
}

static void begin_recovery(struct sender *sender)
{
    sender->recovery_end = sender->next;
    sender->must_resend = true;
}

static void time_out(struct action *action)
{
    struct stream *stream = CONTAINER_OF(action, struct stream, sender.timer.action);
    struct cluster *cluster = stream->traffic->cluster;
    if (stream->sender.timeouts++ < MOST_TIMEOUTS) {
        if (stream->sender.timeouts >= TIMEOUTS_FOR_DOUBT)
            ipoib_doubt(stream->neighbour);
        begin_recovery(&stream->sender);
        pump(stream);
        return;
    }
    findings_add(
        cluster->findings, &stream_timed_out,
        "%s: %s gave up sending to %s at %s, because byte %" PRIu64
        " was not acknowledged after %d timeouts.",
        stream->traffic->description->name, host_name(&cluster->hosts[stream->result.from]),
        host_name(&cluster->hosts[stream->result.to]), time_text(cluster->kernel->now_ps).text,
        stream->sender.acknowledged, MOST_TIMEOUTS + 1);
    fail(&stream->socket);
}

static void advance(struct stream *stream, uint64_t bytes)
{
    struct sender *sender = &stream->sender;
    uint64_t size_bytes = stream->traffic->description->size_bytes;
    uint64_t now_ps = kernel_of(stream)->now_ps;
    sender->acknowledged += bytes;
    sender->duplicates = sender->timeouts = 0;
    sender->must_resend = sender->acknowledged < sender->recovery_end;
    if (sender->timed_end && sender->acknowledged >= sender->timed_end) {
        sender->round_trip_ps = now_ps - sender->timed_ps;
        sender->timed_end = 0;
    }
    while (stream->result.tally.bytes + size_bytes <= sender->acknowledged) {
        struct write *write = sender->first_write;
        sender->first_write = write->next;
        sender->unacknowledged_writes--;
        traffic_count_message(stream->traffic, &stream->result, size_bytes,
                              now_ps - write->start_ps);
        pool_give(&streams_of(stream)->writes, write);
    }
    restart_timer(stream);
}

static void take_acknowledgement(struct chore *chore)
{
    struct ipoib_arrival *arrival = CONTAINER_OF(chore, struct ipoib_arrival, chore);
    struct stream *stream = stream_of(arrival->interface, &arrival->packet, false);
    assert(stream);
    struct sender *sender = &stream->sender;
    int32_t lead = lead_over(arrival->packet.tcp.acknowledged, sender->acknowledged);
    ipoib_release(arrival);
    if (!stream->socket.is_open || lead < 0 || sender->acknowledged == sender->next ||
        (uint64_t)lead > sender->next - sender->acknowledged)
        return;
    if (lead > 0)
        advance(stream, (uint64_t)lead);
    else if (++sender->duplicates == DUPLICATES_FOR_RESEND &&
             sender->acknowledged >= sender->recovery_end)
        begin_recovery(sender);
    pump(stream);
}

static void start_writing(struct ipoib_socket *socket)
{
    struct stream *stream = CONTAINER_OF(socket, struct stream, socket);
    const struct traffic_description *description = stream->traffic->description;
    stream->sender.writes_left = description->count ? description->count : UINT64_MAX;
    stream->sender.stop_ps =
        description->count ? TIME_NEVER : kernel_of(stream)->now_ps + description->duration_ps;
    stream->has_timers = description->ipoib.tcp_timeout_ps != TIME_NEVER;
    if (!stream->has_timers)
        traffic_end_source(stream->traffic);
    pump(stream);
}

/* The receiver */

/* Returns whether the bytes are new. Segments are always cut at the same places. */
static bool keep(struct stream *stream, uint64_t first, uint64_t end)
{
    struct early_range **link = &stream->receiver.early;
    while (*link && (*link)->end < first)
        link = &(*link)->next;
    struct early_range *range = *link;
    if (range && range->end == first && !(range->next && range->next->first == first)) {
        range->end = end;
        return true;
    }
    if (range && range->first <= first)
        return false;
    struct early_range *added = pool_take(&streams_of(stream)->ranges);
    if (!added) {
        kernel_run_out_of_memory(kernel_of(stream));
        return false;
    }
    *added = (struct early_range){range, first, end};
    *link = added;
    return true;
}

static void read_in_order(struct stream *stream)
{
    struct receiver *receiver = &stream->receiver;
    for (struct early_range *range;
         (range = receiver->early) && range->first <= receiver->expected;) {
        receiver->expected = max_u64(receiver->expected, range->end);
        receiver->early = range->next;
        pool_give(&streams_of(stream)->ranges, range);
    }
}

/* The flow's account is kept as packets leave, and so would miss a backlog after the last. */
static void account_for_reading(struct stream *stream, const struct ipoib_arrival *arrival)
{
    uint64_t now_ps = kernel_of(stream)->now_ps;
    uint64_t cost_ps = arrival->chore.cost_ps;
    stream->receiver.lag_ps = now_ps - arrival->landed_ps;
    if (cost_ps && !has_more_to_send(stream) && stream->receiver.thread->ready.first)
        waits_charge(&stream->result.waits, WAIT_SERVER_CPU, now_ps);
}

static void take_segment(struct chore *chore)
{
    struct ipoib_arrival *arrival = CONTAINER_OF(chore, struct ipoib_arrival, chore);
    struct stream *stream = stream_of(arrival->interface, &arrival->packet, true);
    assert(stream);
    struct receiver *receiver = &stream->receiver;
    const struct ipoib_description *settings = settings_of(stream);
    uint32_t bytes = arrival->packet.tcp.payload_bytes;
    int32_t lead = lead_over(arrival->packet.tcp.sequence, receiver->expected);
    /* RFC 5681: every second segment is acknowledged, and at once any that shows or fills a gap. */
    bool may_delay =
        lead == 0 && !receiver->early && !receiver->owes_acknowledgement &&
        !arrival->packet.tcp.is_pushed &&
        settings->window_bytes >= LEAST_SEGMENTS_FOR_DELAY * ipoib_segment_bytes(settings);
    uint64_t first = receiver->expected + (uint64_t)lead;
    struct hca_qp *qp = arrival->interface->datagrams.end.qp;
    if (lead >= 0 && keep(stream, first, first + bytes))
        endpoint_delivered(qp, bytes, pace_duration_ps(qp->hca->port->pace, bytes));
    read_in_order(stream);
    account_for_reading(stream, arrival);
    ipoib_release(arrival);
    receiver->owes_acknowledgement = may_delay;
    struct ipoib_frame *frame = may_delay ? NULL : new_segment(stream, false);
    if (!frame)
        return;
    frame->packet.tcp.acknowledged += (uint32_t)receiver->expected;
    ipoib_send_next(frame, receiver->thread);
}

static bool claim(struct ipoib_arrival *arrival)
{
    bool is_data = arrival->packet.tcp.payload_bytes > 0;
    const struct stream *stream = stream_of(arrival->interface, &arrival->packet, is_data);
    if (stream && is_data)
        ipoib_receive(arrival, stream->receiver.thread, take_segment);
    else if (stream)
        ipoib_receive(arrival, stream->sender.thread, take_acknowledgement);
    return stream != NULL;
}

/* The runner */

static bool open_stream(void *context, struct host_pair hosts)
{
    static const struct action_type type = {.run = time_out};
    struct traffic *traffic = context;
    struct stream *stream = arena_alloc(&traffic->cluster->kernel->arena, 1, sizeof *stream);
    if (!stream)
        return false;
    stream->traffic = traffic;
    stream->number = (uint32_t)traffic->results.flow_count;
    stream->socket.flow = &stream->result;
    alarm_init(&stream->sender.timer, kernel_of(stream), PHASE_SOFTWARE, &type);
    stream->has_timers = true; /* those of ARP and of the connection manager, at least */
    traffic->sources++;
    traffic->unfinished_messages++;
    return traffic_add_flow(traffic, &stream->result, hosts) &&
           (stream->neighbour = ipoib_bind(streams_of(stream)->ipoib, &stream->socket)) &&
           (stream->sender.thread = traffic_thread(traffic, hosts.from)) &&
           (stream->receiver.thread = traffic_thread(traffic, hosts.to));
}

static bool open_all(struct traffic *traffic, uint64_t random_key)
{
    static const struct ipoib_user user = {start_writing, fail, claim};
    struct arena *arena = &traffic->cluster->kernel->arena;
    struct streams *streams = traffic->runner_state = arena_alloc(arena, 1, sizeof *streams);
    if (!streams)
        return false;
    *streams = (struct streams){ipoib_create(traffic, &user), POOL_OF(struct write, arena),
                                POOL_OF(struct early_range, arena)};
    return streams->ipoib &&
           pattern_visit_flows(traffic->description, random_key, open_stream, traffic);
}

static void start_all(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->results.flow_count; i++)
        ipoib_reach(CONTAINER_OF(traffic->results.flows[i], struct stream, result)->neighbour);
}

const struct hca_qp *tcp_stream_forsaken_qp(const struct traffic *traffic, size_t flow)
{
    if (traffic->runner != &tcp_stream_runner || traffic_moves_by_itself(traffic))
        return NULL;
    const struct stream *stream = CONTAINER_OF(traffic->results.flows[flow], struct stream, result);
    if (!stream->socket.is_open)
        return NULL;
    const struct hca_qp *qp = stream->neighbour->interface->datagrams.end.qp;
    if (settings_of(stream)->mode == IPOIB_CONNECTED) {
        /* RC loses an ACK only if the end that owes it has failed. */
        const struct hca_qp *peer = stream->neighbour->opposite->connection.end.qp;
        if (!peer || peer->core.state != QP_ERR)
            return NULL;
        qp = stream->neighbour->connection.end.qp;
    }
    return qp->core.requester.first ? NULL : qp;
}

const struct pattern_runner tcp_stream_runner = {
    .init = open_all, .start = start_all, .end_setup = ipoib_end_setup};

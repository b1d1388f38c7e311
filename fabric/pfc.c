#include "fabric/pfc.h"

#include <math.h>

enum {
    QUANTUM_BYTES = 64,
    /* No packet has more headers beyond its BTH than this. */
    MOST_EXTENSION_BYTES = 32,
    OPEN_GATE_BLOCKS = 1 << 16,
};

/* One frame tells of all eight priorities: each is paused, or resumed by a time of 0. */
struct pause_frame {
    struct pause_frame *next;
    uint64_t arrival_ps;
    uint32_t lanes;
};

/*
 * After the frame that crosses xoff has begun to leave the sender, it travels, the receiver looks
 * at it, the pause waits for a frame in progress and is sent, and travels back. The sender may have
 * just begun another frame by then. An adapter looks only once it has the whole frame.
 */
static uint64_t needed_headroom_bytes(const struct link_port *sender, uint32_t frame_bytes)
{
    enum {
        SAMPLE_BYTES = 4096
    };
    uint64_t loop_ps = 2 * sender->lanes->delay_ps + sender->receiver->latency_ps;
    double bytes =
        (double)loop_ps * SAMPLE_BYTES / (double)pace_duration_ps(sender->pace, SAMPLE_BYTES);
    return (uint64_t)ceil(bytes) + ROCE_LEAST_LINK_BYTES +
           (uint64_t)frame_bytes * (sender->leads_to_host ? 3 : 2);
}

struct pfc_plan pfc_plan_for(const struct link_port *sender, const struct pfc_settings *settings,
                             uint32_t mtu_bytes)
{
    static const struct pfc_settings of_adapters = {
        .xoff_bytes = PFC_AUTO, .xon_bytes = PFC_AUTO, .headroom_bytes = PFC_AUTO};
    if (sender->leads_to_host)
        settings = &of_adapters;
    uint32_t frame_bytes = mtu_bytes + ROCE_BARE_BYTES + MOST_EXTENSION_BYTES;
    uint64_t buffer_bytes = sender->receiver->buffer_bytes;
    struct pfc_plan plan = {.xoff_bytes = settings->xoff_bytes,
                            .headroom_bytes = settings->headroom_bytes,
                            .needed_bytes = needed_headroom_bytes(sender, frame_bytes),
                            .least_xoff_bytes = frame_bytes};
    if (plan.xoff_bytes == PFC_AUTO && plan.headroom_bytes == PFC_AUTO)
        plan.headroom_bytes =
            min_u64(plan.needed_bytes, buffer_bytes - min_u64(frame_bytes, buffer_bytes));
    if (plan.xoff_bytes == PFC_AUTO)
        plan.xoff_bytes = buffer_bytes - plan.headroom_bytes;
    if (plan.headroom_bytes == PFC_AUTO)
        plan.headroom_bytes = buffer_bytes - plan.xoff_bytes;
    plan.xon_bytes = settings->xon_bytes == PFC_AUTO
                         ? plan.xoff_bytes - min_u64(UINT64_C(2) * frame_bytes, plan.xoff_bytes / 2)
                         : min_u64(settings->xon_bytes, plan.xoff_bytes);
    return plan;
}

static uint64_t now_of(const struct pfc_port *port)
{
    return port->link->kernel->now_ps;
}

static void obey(struct pfc_port *port, uint32_t lanes)
{
    uint64_t now_ps = now_of(port);
    for (uint32_t begun = lanes & ~port->paused_lanes; begun; begun &= begun - 1)
        port->paused_since_ps[__builtin_ctz(begun)] = now_ps;
    if (port->paused_lanes)
        port->paused_ps += now_ps - port->any_paused_since_ps;
    port->any_paused_since_ps = now_ps;
    bool resumes = port->paused_lanes & ~lanes;
    port->paused_lanes = lanes;
    /* Adaptive routing looks at the gates between arbitrations. */
    for (uint32_t lane = 0; lane < port->link->lane_count; lane++)
        port->link->lanes[lane].buffer.free_blocks = lanes >> lane & 1 ? 0 : OPEN_GATE_BLOCKS;
    if (resumes)
        link_wake(port->link);
}

static uint32_t take_frame(struct pfc_port *port)
{
    struct pause_frame *frame = port->first_coming;
    port->first_coming = frame->next;
    frame->next = port->spare_frames;
    port->spare_frames = frame;
    alarm_set(&port->frame_arrival, port->link->kernel,
              port->first_coming ? port->first_coming->arrival_ps : TIME_NEVER);
    return frame->lanes;
}

static void receive_frame(struct action *action)
{
    struct pfc_port *port = CONTAINER_OF(action, struct pfc_port, frame_arrival.action);
    obey(port, take_frame(port));
}

static uint64_t frame_ps(const struct pfc_port *port)
{
    return pace_duration_ps(port->link->pace, ROCE_LEAST_LINK_BYTES);
}

/* The last of so many frames starts then. */
static void count_frames(struct pfc_port *port, uint64_t count, uint64_t start_ps)
{
    port->sent_frames += count;
    port->link->busy_ps += count * frame_ps(port);
    port->link->busy_until_ps = start_ps + frame_ps(port);
    port->next_refresh_ps = port->told_lanes ? start_ps + port->refresh_ps : TIME_NEVER;
}

static void send_frame(struct pfc_port *port)
{
    struct link_port *link = port->link;
    struct pfc_port *peer = port->peer;
    struct pause_frame *frame = peer->spare_frames;
    if (frame)
        peer->spare_frames = frame->next;
    else
        frame = arena_alloc(&link->kernel->arena, 1, sizeof *frame);
    if (!frame) {
        kernel_run_out_of_memory(link->kernel);
        return;
    }
    port->told_lanes = port->full_lanes;
    count_frames(port, 1, max_u64(now_of(port), link->busy_until_ps));
    *frame =
        (struct pause_frame){NULL, link->busy_until_ps + link->lanes->delay_ps, port->told_lanes};
    *(peer->first_coming ? &peer->last_coming->next : &peer->first_coming) = frame;
    peer->last_coming = frame;
    alarm_hasten(&peer->frame_arrival, link->kernel, frame->arrival_ps);
}

/*
 * A pause is renewed halfway through its quanta, so it never runs out, and a renewal only takes
 * time on the link. Those of an idle link are counted afterwards: without events of their own, they
 * cannot keep a deadlocked run alive. This gives how many have begun before `end_ps`.
 */
static uint64_t count_refreshes(const struct pfc_port *port, uint64_t end_ps, uint64_t *last_ps)
{
    uint64_t first_ps = max_u64(port->next_refresh_ps, port->link->busy_until_ps);
    if (first_ps >= end_ps)
        return 0;
    uint64_t further = (end_ps - 1 - first_ps) / port->refresh_ps;
    *last_ps = first_ps + further * port->refresh_ps;
    return 1 + further;
}

static void catch_up(struct pfc_port *port, uint64_t end_ps)
{
    uint64_t last_ps = 0;
    uint64_t count = count_refreshes(port, end_ps, &last_ps);
    if (count)
        count_frames(port, count, last_ps);
}

bool pfc_takes_turn(struct pfc_port *port)
{
    struct link_port *link = port->link;
    for (uint32_t lane = 0; lane < link->lane_count; lane++)
        if (!(port->paused_lanes >> lane & 1))
            link->lanes[lane].buffer.free_blocks = OPEN_GATE_BLOCKS;
    if (link->state != PORT_ACTIVE || !(port->full_lanes | port->told_lanes))
        return false;
    bool has_news = port->full_lanes != port->told_lanes;
    /* News stands in for a renewal that is due at this instant. */
    catch_up(port, now_of(port) + !has_news);
    if (has_news)
        send_frame(port);
    return link->busy_until_ps > now_of(port);
}

/* Resumes the lane if it has drained to xon, or else looks again when it will have. */
static void review(struct pfc_port *port, uint32_t lane)
{
    const struct pfc_buffer *buffer = &port->buffers[lane];
    uint64_t date_ps =
        credits_date_for(&buffer->room, buffer->capacity_bytes - (uint32_t)port->plan.xon_bytes);
    if (date_ps > now_of(port))
        alarm_hasten(&port->drain, port->link->kernel, date_ps);
    else
        port->full_lanes &= ~(1U << lane);
    if (port->full_lanes != port->told_lanes)
        link_wake(port->link);
}

static void review_all(struct action *action)
{
    struct pfc_port *port = CONTAINER_OF(action, struct pfc_port, drain.action);
    for (uint32_t lanes = port->full_lanes; lanes; lanes &= lanes - 1)
        review(port, (uint32_t)__builtin_ctz(lanes));
}

bool pfc_admit(struct packet *packet)
{
    struct pfc_port *port = packet->creditor->port->pfc->peer;
    struct pfc_buffer *buffer = &port->buffers[packet->lane];
    uint32_t bytes = packet->length_bytes - (uint32_t)ROCE_GAP_BYTES;
    credits_collect(&buffer->room, now_of(port));
    uint32_t held_bytes = buffer->capacity_bytes - buffer->room.free_blocks + bytes;
    bool fits = held_bytes <= buffer->capacity_bytes;
    if (fits) {
        credits_spend(&buffer->room, bytes);
        port->most_held_bytes = (uint32_t)max_u64(port->most_held_bytes, held_bytes);
    }
    if (held_bytes > port->plan.xoff_bytes &&
        (port->lossless_lanes & ~port->full_lanes) >> packet->lane & 1) {
        port->full_lanes |= 1U << packet->lane;
        review(port, packet->lane);
    }
    if (!fits)
        link_discard(packet, port->link->ledger, DISCARD_OVERFLOW);
    return fits;
}

void pfc_release(const struct link_lane *lane, uint32_t length_bytes, uint64_t time_ps)
{
    struct pfc_port *port = lane->port->pfc->peer;
    uint32_t index = (uint32_t)(lane - lane->port->lanes);
    credits_return(&port->buffers[index].room, port->link->kernel, time_ps,
                   length_bytes - ROCE_GAP_BYTES);
    if (port->full_lanes >> index & 1)
        review(port, index);
}

void pfc_restart(struct pfc_port *port)
{
    catch_up(port, now_of(port));
    port->told_lanes = 0;
    port->next_refresh_ps = TIME_NEVER;
    while (port->first_coming)
        take_frame(port);
    obey(port, 0);
    link_wake(port->link);
}

static struct pfc_port *create_port(struct link_port *link, const struct link_port *peer,
                                    const struct pfc_settings *settings, uint32_t lossless_lanes,
                                    uint32_t mtu_bytes)
{
    static const struct action_type frame_arrival = {.run = receive_frame};
    static const struct action_type drain = {.run = review_all};
    assert(link->lane_count <= ROCE_PRIORITY_COUNT);
    struct pfc_port *port = arena_alloc(&link->kernel->arena, 1,
                                        sizeof *port + link->lane_count * sizeof *port->buffers);
    if (!port)
        return NULL;
    port->link = link;
    port->settings = settings;
    port->lossless_lanes = lossless_lanes;
    port->plan = pfc_plan_for(peer, settings, mtu_bytes);
    port->refresh_ps = pace_duration_ps(link->pace, QUANTUM_BYTES) * settings->quanta / 2;
    port->next_refresh_ps = TIME_NEVER;
    alarm_init(&port->frame_arrival, link->kernel, PHASE_LATE_ARRIVAL, &frame_arrival);
    alarm_init(&port->drain, link->kernel, PHASE_LATE_ARRIVAL, &drain);
    for (uint32_t lane = 0; lane < link->lane_count; lane++) {
        uint64_t bytes = lossless_lanes >> lane & 1
                             ? port->plan.xoff_bytes + port->plan.headroom_bytes
                             : peer->receiver->buffer_bytes;
        port->buffers[lane].capacity_bytes = port->buffers[lane].room.free_blocks = (uint32_t)bytes;
    }
    link->is_special = true;
    obey(port, 0);
    return port;
}

bool pfc_connect(struct link_port *const ends[2], const struct pfc_settings *settings,
                 uint32_t lossless_lanes, uint32_t mtu_bytes)
{
    for (uint32_t i = 0; i < 2; i++)
        ends[i]->pfc = create_port(ends[i], ends[!i], settings, lossless_lanes, mtu_bytes);
    if (!ends[0]->pfc || !ends[1]->pfc)
        return false;
    for (uint32_t i = 0; i < 2; i++)
        ends[i]->pfc->peer = ends[!i]->pfc;
    return true;
}

uint32_t pfc_held_bytes(const struct pfc_port *port, uint32_t lane)
{
    return port->buffers[lane].capacity_bytes - credits_total(&port->buffers[lane].room);
}

static uint64_t frames_so_far(const struct pfc_port *port)
{
    return port->sent_frames + count_refreshes(port, now_of(port), &(uint64_t){0});
}

void pfc_add_counters(const struct pfc_port *port, struct port_counters *counters)
{
    counters->xmit_words -= counters->xmit_packets * (ROCE_GAP_BYTES / 4);
    counters->rcv_words -= counters->rcv_packets * (ROCE_GAP_BYTES / 4);
    counters->xmit_pauses = frames_so_far(port);
    counters->rcv_pauses = frames_so_far(port->peer);
    counters->busy_ps += (counters->xmit_pauses - port->sent_frames) * frame_ps(port);
    counters->paused_ps =
        port->paused_ps + (port->paused_lanes ? now_of(port) - port->any_paused_since_ps : 0);
    counters->overflow_packets = port->peer->link->discarded_packets[DISCARD_OVERFLOW];
    counters->most_held_bytes = port->most_held_bytes;
    counters->watchdog_trips = port->watchdog_trips;
}

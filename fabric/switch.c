#include "fabric/switch.h"

#include "fabric/adaptive.h"
#include "fabric/arbiter.h"
#include "fabric/holdups.h"
#include "fabric/lifetime.h"
#include "fabric/multicast.h"

static struct ib_switch *switch_of(const struct packet *packet)
{
    return CONTAINER_OF(packet->receiver, struct ib_switch, receiver);
}

/* The input has had its turn, and gets its room back when the packet's tail has left. */
static inline void leave_input(struct switch_port *output, struct packet *packet)
{
    struct kernel *kernel = output->link.kernel;
    output->link.lanes[packet->lane].last_input = packet->entry_port;
    link_return_credits(packet, kernel,
                        kernel->now_ps + pace_duration_ps(output->link.pace, packet->length_bytes));
}

static inline void forward(struct switch_port *output, struct packet *packet)
{
    leave_input(output, packet);
    link_forward(&output->link, packet);
}

/* The first input with a packet after the one served last, going round. */
static uint32_t next_input(const struct switch_port *output, uint32_t lane_index)
{
    const struct output_lane *lane = &output->lanes[lane_index];
    uint32_t from = output->link.lanes[lane_index].last_input + 1U;
    uint32_t word = from / 64;
    uint64_t bits = lane->waiting_inputs[word] & UINT64_MAX << from % 64;
    while (!bits) {
        word = (word + 1) % COUNT_OF(lane->waiting_inputs);
        bits = lane->waiting_inputs[word];
    }
    return word * 64 + (uint32_t)__builtin_ctzll(bits);
}

static inline struct packet *take_waiting(struct switch_port *output, uint32_t lane_index,
                                          uint32_t input)
{
    struct output_lane *lane = &output->lanes[lane_index];
    struct packet *packet = packet_queue_pop(&lane->queues[input]);
    struct ib_switch *device = switch_of(packet);
    if (!lane->queues[input].last)
        lane->waiting_inputs[input / 64] &= ~(UINT64_C(1) << input % 64);
    lane->waiting_blocks -= packet->credit_blocks;
    lane->waiting_packets--;
    output->link.waiting_packets--;
    if (--device->waiting_packets == 0)
        device->expiry.due_ps = TIME_NEVER;
    return packet;
}

/* C1. A port that waited for credits is a victim of congestion further on, and not its root. */
static bool should_mark(const struct switch_port *output, const struct packet *packet)
{
    enum {
        THRESHOLD_STEPS = 16
    };
    const struct ib_switch *device = switch_of(packet);
    const struct congestion_settings *settings = device->congestion;
    if (!settings || !settings->threshold || packet->credit_blocks < settings->packet_size ||
        packet->wire.becn)
        return false;
    const struct link_lane *lane = &output->link.lanes[packet->lane];
    bool is_victim =
        lane->wanted_blocks && !(settings->victim_mask && output->link.receiver->acts_on_tail);
    uint64_t queued_bytes = output->lanes[packet->lane].waiting_blocks * WIRE_CREDIT_BLOCK_BYTES;
    return !is_victim &&
           queued_bytes * THRESHOLD_STEPS >=
               device->receiver.buffer_bytes * (THRESHOLD_STEPS - settings->threshold) &&
           gsl_rng_uniform_int(device->marking_random, settings->marking_rate + 1) == 0;
}

RARE_PATH static void forward_specially(struct switch_port *output, struct packet *packet)
{
    if (should_mark(output, packet)) {
        packet->wire.fecn = true;
        output->link.marked_packets++;
    }
    leave_input(output, packet);
    link_forward_specially(&output->link, packet);
}

static inline uint32_t serve_lane(struct link_port *link, uint32_t lane_index)
{
    struct switch_port *output = CONTAINER_OF(link, struct switch_port, link);
    struct output_lane *lane = &output->lanes[lane_index];
    if (!lane->waiting_packets)
        return 0;
    /* The input whose turn it is waits for its credits; else small packets would starve large. */
    uint32_t input = next_input(output, lane_index);
    uint32_t blocks = lane->queues[input].last->next->credit_blocks;
    if (link_credit_blocks(link, lane_index, blocks) < blocks) {
        link_await_credits(link, lane_index, blocks);
        return 0;
    }
    struct packet *packet = take_waiting(output, lane_index, input);
    uint32_t bytes = packet->length_bytes;
    holdups_leave_queue(link, packet);
    if (link->is_special)
        forward_specially(output, packet);
    else
        forward(output, packet);
    return bytes;
}

RARE_PATH static bool serve_specially(struct link_port *link)
{
    if (!link->management.last)
        return arbiter_serve(link, serve_lane);
    link_send_management(link, link_take_management(link));
    return true;
}

HOT_PATH static void arbitrate(struct action *action)
{
    struct switch_port *output = CONTAINER_OF(action, struct switch_port, link.arbitration.action);
    struct link_port *link = &output->link;
    /* Set, not hastened: a lane passed over may have asked for an earlier time. */
    if (link->is_special ? serve_specially(link) : link_serve_in_turn(link, serve_lane))
        alarm_set(&link->arbitration, link->kernel,
                  output->link.waiting_packets || (link->is_special && link->management.last)
                      ? link->busy_until_ps
                      : TIME_NEVER);
}

static void enqueue(struct switch_port *output, struct packet *packet)
{
    struct kernel *kernel = output->link.kernel;
    struct output_lane *lane = &output->lanes[packet->lane];
    if (!lane->queues)
        lane->queues =
            arena_alloc(&kernel->arena, switch_of(packet)->port_count + 1, sizeof *lane->queues);
    if (!lane->queues) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    uint32_t input = packet->entry_port;
    bool heads_its_queue = !lane->queues[input].last;
    packet->enqueued_ps = kernel->now_ps;
    packet_queue_push(&lane->queues[input], packet);
    lane->waiting_inputs[input / 64] |= UINT64_C(1) << input % 64;
    lane->waiting_blocks += packet->credit_blocks;
    lane->waiting_packets++;
    output->link.waiting_packets++;
    if (switch_of(packet)->waiting_packets++ == 0)
        lifetime_note_first_packet(switch_of(packet), packet);
    if (heads_its_queue)
        link_wake(&output->link);
}

/* True if arbitration at this instant could choose nothing else, so that it needs no event. */
static inline bool is_unopposed(struct switch_port *output, const struct packet *packet)
{
    const struct ib_switch *device = switch_of(packet);
    uint32_t blocks = packet->credit_blocks;
    return !output->link.waiting_packets && !output->link.is_special &&
           output->link.busy_until_ps <= device->kernel->now_ps &&
           !kernel_has_due_before(device->kernel,
                                  device->receiver.first_rank + device->port_count) &&
           link_credit_blocks(&output->link, packet->lane, blocks) >= blocks;
}

/* The port by which the packet leaves, or 0. */
static inline uint32_t exit_for(const struct ib_switch *device, const struct packet *packet)
{
    uint32_t exit = packet->wire.dlid < device->lid_limit ? device->table[packet->wire.dlid] : 0;
    return exit <= device->port_count ? exit : 0;
}

static void release_unsent(const struct packet *packet)
{
    const struct ib_switch *device = switch_of(packet);
    link_release(packet, device->kernel,
                 max_u64(packet->tail_ps + device->receiver.latency_ps, device->kernel->now_ps));
}

/* For a packet that has no way out: `output` is port 0 if the table has none. */
RARE_PATH static void discard(struct switch_port *output, struct packet *packet)
{
    const struct ib_switch *device = switch_of(packet);
    release_unsent(packet);
    if (output->link.receiver)
        link_drop(&output->link, packet);
    else
        link_discard(packet, device->ledger, device->is_dead ? DISCARD_DEAD : DISCARD_UNROUTABLE);
}

void switch_discard_waiting(struct switch_port *output, uint32_t lane, uint32_t input)
{
    discard(output, take_waiting(output, lane, input));
    if (!output->lanes[lane].waiting_packets)
        output->link.lanes[lane].wanted_blocks = 0;
    if (!output->link.waiting_packets)
        link_stop_waiting(&output->link);
}

static bool is_stalled(const struct switch_port *output, const struct packet *packet)
{
    return output->stalls && output->link.kernel->now_ps < output->stalls[packet->lane].until_ps;
}

void switch_offer(struct switch_port *output, struct packet *packet)
{
    if (output->link.is_special && is_stalled(output, packet))
        discard(output, packet);
    else
        enqueue(output, packet);
}

RARE_PATH static void replicate_or_discard(struct switch_port *output, struct packet *packet)
{
    struct ib_switch *device = switch_of(packet);
    if (!device->multicast || !multicast_forward(device->multicast, device, packet))
        discard(output, packet);
}

/* Runs the switch's latency after the packet's head came in. */
HOT_PATH static void arrive(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    struct ib_switch *device = switch_of(packet);
    struct kernel *kernel = device->kernel;
    uint32_t exit = exit_for(device, packet);
    if (packet->is_adaptive && device->is_adaptive)
        exit = adaptive_exit(device, packet, exit);
    struct switch_port *output = &device->ports[exit];
    uint64_t tail_ready_ps = packet->tail_ps + device->receiver.latency_ps;
    if (output->link.state != PORT_ACTIVE) {
        replicate_or_discard(output, packet);
        return;
    }
    /* A faster output must hold back, or it would run out of bits before the tail is in. */
    uint64_t duration_ps = pace_duration_ps(output->link.pace, packet->length_bytes);
    if (kernel->now_ps + duration_ps < tail_ready_ps)
        kernel_schedule(kernel, tail_ready_ps - duration_ps, link_arrival_rank(packet), action);
    else if (is_unopposed(output, packet))
        forward(output, packet);
    else
        switch_offer(output, packet);
}

/* Once the port is in the cache. */
PREFETCHER prefetch_sending(const struct link_port *link)
{
    __builtin_prefetch(link->receiver);
    if (link->has_extras)
        __builtin_prefetch(&link->is_watched);
}

/* Once the end of the packet is in the cache too. */
PREFETCHER prefetch_accounts(const struct link_port *link, const struct packet *packet)
{
    if (link->has_extras)
        __builtin_prefetch(link->label_busy_ps);
    if (link->leads_to_host && packet->waits) {
        __builtin_prefetch(packet->waits->ways);
        __builtin_prefetch(packet->waits->in_queues.ps);
    }
}

static bool prefetch_arrival(const struct action *action, uint32_t step)
{
    const struct packet *packet = CONST_CONTAINER_OF(action, struct packet, arrival);
    const struct ib_switch *device = switch_of(packet);
    if (step == 0) {
        if (packet->wire.dlid < device->lid_limit)
            __builtin_prefetch(&device->table[packet->wire.dlid]);
        __builtin_prefetch(packet->creditor);
        return true;
    }
    uint32_t exit = exit_for(device, packet);
    const struct link_port *link = &device->ports[exit].link;
    const struct link_lane *link_lane =
        &device->link_lanes[exit * device->lane_count + packet->lane];
    const struct output_lane *lane =
        &device->output_lanes[exit * device->lane_count + packet->lane];
    if (step == 1) {
        prefetch_bytes(&device->ports[exit], 2 * CACHE_LINE_BYTES);
        __builtin_prefetch(link_lane);
        link_prefetch_release(packet);
        return true;
    }
    bool will_queue = link->waiting_packets || link->busy_until_ps > device->kernel->now_ps;
    if (step == 2) {
        if (link_lane->buffer.free_blocks < packet->credit_blocks)
            credits_prefetch(&link_lane->buffer, link_lane->buffer.first);
        if (will_queue)
            __builtin_prefetch(lane);
        else
            prefetch_sending(link);
        if (!will_queue && !link->leads_to_host && !link->has_extras)
            return false;
        __builtin_prefetch(&packet->enqueued_ps);
        return true;
    }
    if (!will_queue)
        prefetch_accounts(link, packet);
    if (!will_queue || !lane->queues)
        return false;
    const struct packet_queue *queue = &lane->queues[packet->entry_port];
    __builtin_prefetch(step == 3 ? (const void *)queue : queue->last);
    return step == 3 && lane->waiting_packets;
}

/* It guesses that the next lane in the round will send. */
static bool prefetch_arbitration(const struct action *action, uint32_t step)
{
    const struct switch_port *output =
        CONST_CONTAINER_OF(action, struct switch_port, link.arbitration.action);
    const struct link_port *link = &output->link;
    if (step == 0) {
        __builtin_prefetch(&link->next_lane);
        __builtin_prefetch(output->lanes);
        __builtin_prefetch(link->lanes);
        return link->waiting_packets > 0;
    }
    const struct output_lane *lane = &output->lanes[link->next_lane];
    if (!lane->waiting_packets)
        return false;
    const struct packet_queue *queue = &lane->queues[next_input(output, link->next_lane)];
    const struct link_lane *link_lane = &link->lanes[link->next_lane];
    switch (step) {
    case 1:
        credits_prefetch(&link_lane->buffer, link_lane->buffer.first);
        __builtin_prefetch(queue);
        __builtin_prefetch(&link_lane->stall_cause);
        if (link->starved_since_ps != TIME_NEVER)
            __builtin_prefetch(&link->credit_wait_ps);
        prefetch_sending(link);
        return true;
    case 2:
        __builtin_prefetch(queue->last);
        return true;
    case 3:
        /* All packets of one queue came by the same link and lane. */
        __builtin_prefetch(queue->last->next);
        __builtin_prefetch(&queue->last->next->enqueued_ps);
        __builtin_prefetch(queue->last->creditor);
        return true;
    default:
        link_prefetch_release(queue->last);
        prefetch_accounts(link, queue->last->next);
        return false;
    }
}

bool switch_init(struct ib_switch *device, const struct switch_settings *settings)
{
    static const struct action_type arrival = {arrive, prefetch_arrival};
    static const struct action_type arbitration = {arbitrate, prefetch_arbitration};
    assert(settings->latency_ps > 0);
    struct kernel *kernel = device->kernel;
    size_t lane_total = (size_t)(device->port_count + 1) * device->lane_count;
    device->ports = arena_alloc(&kernel->arena, device->port_count + 1, sizeof *device->ports);
    device->link_lanes = arena_alloc(&kernel->arena, lane_total, sizeof *device->link_lanes);
    device->output_lanes = arena_alloc(&kernel->arena, lane_total, sizeof *device->output_lanes);
    if (!device->ports || !device->link_lanes || !device->output_lanes)
        return false;
    device->lifetime_ps = settings->lifetime_ps;
    device->congestion = settings->congestion;
    lifetime_init(device);
    device->receiver = (struct link_receiver){
        .arrival = &arrival,
        .latency_ps = settings->latency_ps,
        .first_rank = kernel_new_ranks(kernel, PHASE_ARRIVAL, device->port_count),
        .buffer_bytes = settings->buffer_bytes,
    };
    for (size_t number = 1; number <= device->port_count; number++) {
        struct switch_port *port = &device->ports[number];
        port->lanes = &device->output_lanes[number * device->lane_count];
        link_init(&port->link, kernel, &arbitration,
                  &device->link_lanes[number * device->lane_count], device->lane_count);
        port->link.ledger = device->ledger;
        port->link.is_special = settings->congestion != NULL;
    }
    return true;
}

void switch_empty_port(struct switch_port *output)
{
    for (uint32_t lane = 0; output->link.waiting_packets; lane++)
        while (output->lanes[lane].waiting_packets)
            switch_discard_waiting(output, lane, next_input(output, lane));
}

void switch_kill(struct ib_switch *device)
{
    device->is_dead = true;
    device->lid_limit = 0; /* so that living switches need not ask whether they are dead */
    for (uint32_t number = 1; number <= device->port_count; number++) {
        struct switch_port *port = &device->ports[number];
        link_silence(&port->link);
        switch_empty_port(port);
    }
}

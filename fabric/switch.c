#include "fabric/switch.h"

static struct ib_switch *switch_of(const struct packet *packet)
{
    return CONTAINER_OF(packet->receiver, struct ib_switch, receiver);
}

/* The hottest path of all: the link's calls are worth inlining. */
__attribute__((flatten)) static void forward(struct switch_port *output, struct packet *packet)
{
    struct kernel *kernel = output->link.kernel;
    output->lanes[packet->lane].last_input = packet->entry_port;
    link_release(packet, kernel,
                 kernel->now_ps + pace_duration_ps(output->link.pace, packet->length_bytes));
    link_send(&output->link, packet);
}

/* The first input with a packet after the one served last, going round. */
static uint32_t next_input(const struct output_lane *lane)
{
    uint32_t from = lane->last_input + 1;
    uint32_t word = from / 64;
    uint64_t bits = lane->waiting_inputs[word] & UINT64_MAX << from % 64;
    while (!bits) {
        word = (word + 1) % COUNT_OF(lane->waiting_inputs);
        bits = lane->waiting_inputs[word];
    }
    return word * 64 + (uint32_t)__builtin_ctzll(bits);
}

static bool serve_lane(struct switch_port *output, uint32_t lane_index)
{
    struct output_lane *lane = &output->lanes[lane_index];
    if (!lane->waiting_packets)
        return false;
    /* The input whose turn it is waits for its credits; else small packets would starve large. */
    uint32_t input = next_input(lane);
    struct packet_queue *queue = &lane->queues[input];
    uint32_t blocks = queue->last->next->credit_blocks;
    if (link_credit_blocks(&output->link, lane_index, blocks) < blocks) {
        link_await_credits(&output->link, lane_index, blocks);
        return false;
    }
    struct packet *packet = packet_queue_pop(queue);
    if (!queue->last)
        lane->waiting_inputs[input / 64] &= ~(UINT64_C(1) << input % 64);
    lane->waiting_packets--;
    output->waiting_packets--;
    forward(output, packet);
    return true;
}

static void arbitrate(struct action *action)
{
    struct switch_port *output = CONTAINER_OF(action, struct switch_port, link.arbitration.action);
    struct link_port *link = &output->link;
    uint32_t lane = link->next_lane;
    for (uint32_t tried = 0; tried < link->lane_count; tried++) {
        if (serve_lane(output, lane)) {
            /* Set, not hastened: a lane passed over may have asked for an earlier time. */
            alarm_set(&link->arbitration, link->kernel,
                      output->waiting_packets ? link->busy_until_ps : TIME_NEVER);
            return;
        }
        lane = lane + 1 == link->lane_count ? 0 : lane + 1;
    }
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
    packet_queue_push(&lane->queues[input], packet);
    lane->waiting_inputs[input / 64] |= UINT64_C(1) << input % 64;
    lane->waiting_packets++;
    output->waiting_packets++;
    if (heads_its_queue)
        link_wake(&output->link);
}

/* True if arbitration at this instant could choose nothing else, so that it needs no event. */
static inline bool is_unopposed(struct switch_port *output, const struct packet *packet)
{
    const struct ib_switch *device = switch_of(packet);
    uint32_t blocks = packet->credit_blocks;
    return !output->waiting_packets && output->link.busy_until_ps <= device->kernel->now_ps &&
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

static void discard(const struct ib_switch *device, struct packet *packet)
{
    link_release(packet, device->kernel,
                 max_u64(packet->tail_ps + device->receiver.latency_ps, device->kernel->now_ps));
    link_discard(packet, device->ledger, device->is_dead ? DISCARD_DEAD : DISCARD_UNROUTABLE);
}

/* Runs the switch's latency after the packet's head came in. */
static void arrive(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    const struct ib_switch *device = switch_of(packet);
    struct kernel *kernel = device->kernel;
    struct switch_port *output = &device->ports[exit_for(device, packet)];
    uint64_t tail_ready_ps = packet->tail_ps + device->receiver.latency_ps;
    if (!output->link.receiver) {
        discard(device, packet);
        return;
    }
    /* A faster output must hold back, or it would run out of bits before the tail is in. */
    uint64_t duration_ps = pace_duration_ps(output->link.pace, packet->length_bytes);
    if (kernel->now_ps + duration_ps < tail_ready_ps)
        kernel_schedule(kernel, tail_ready_ps - duration_ps, link_arrival_rank(packet), action);
    else if (is_unopposed(output, packet))
        forward(output, packet);
    else
        enqueue(output, packet);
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
    const struct link_lane *link_lane =
        &device->link_lanes[exit * device->lane_count + packet->lane];
    const struct output_lane *lane =
        &device->output_lanes[exit * device->lane_count + packet->lane];
    if (step == 1) {
        prefetch_bytes(&device->ports[exit], 2 * CACHE_LINE_BYTES);
        __builtin_prefetch(link_lane);
        __builtin_prefetch(lane);
        link_prefetch_release(packet);
        return true;
    }
    if (step == 2) {
        if (link_lane->buffer.free_blocks < packet->credit_blocks)
            credits_prefetch(&link_lane->buffer, link_lane->buffer.first);
        if (lane->queues)
            __builtin_prefetch(&lane->queues[packet->entry_port]);
        return lane->waiting_packets > 0;
    }
    __builtin_prefetch(lane->queues[packet->entry_port].last);
    return false;
}

/* It guesses that the next lane in the round will send. */
static bool prefetch_arbitration(const struct action *action, uint32_t step)
{
    const struct switch_port *output =
        CONST_CONTAINER_OF(action, struct switch_port, link.arbitration.action);
    if (step == 0) {
        __builtin_prefetch(&output->link.next_lane);
        __builtin_prefetch(&output->link.credit_wait_ps);
        __builtin_prefetch(output->lanes);
        __builtin_prefetch(output->link.lanes);
        return output->waiting_packets > 0;
    }
    const struct output_lane *lane = &output->lanes[output->link.next_lane];
    if (!lane->waiting_packets)
        return false;
    const struct packet_queue *queue = &lane->queues[next_input(lane)];
    const struct credits *credits = &output->link.lanes[output->link.next_lane].buffer;
    switch (step) {
    case 1:
        credits_prefetch(credits, credits->first);
        __builtin_prefetch(queue);
        return true;
    case 2:
        __builtin_prefetch(queue->last);
        return true;
    case 3:
        /* All packets of one queue came by the same link and lane. */
        __builtin_prefetch(queue->last->next);
        __builtin_prefetch(queue->last->creditor);
        return true;
    default:
        link_prefetch_release(queue->last);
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
    }
    return true;
}

static void empty_lane(const struct ib_switch *device, struct output_lane *lane)
{
    for (uint32_t input = 1; lane->waiting_packets && input <= device->port_count; input++)
        for (; lane->queues[input].last; lane->waiting_packets--)
            discard(device, packet_queue_pop(&lane->queues[input]));
}

void switch_kill(struct ib_switch *device)
{
    device->is_dead = true;
    device->lid_limit = 0; /* so that living switches need not ask whether they are dead */
    for (uint32_t number = 1; number <= device->port_count; number++) {
        struct switch_port *port = &device->ports[number];
        link_silence(&port->link);
        for (uint32_t lane = 0; lane < device->lane_count; lane++)
            empty_lane(device, &port->lanes[lane]);
        port->waiting_packets = 0;
    }
}

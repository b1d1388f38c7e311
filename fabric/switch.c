#include "fabric/switch.h"

static struct switch_port *entry_of(const struct packet *packet)
{
    return CONTAINER_OF(packet->entry, struct switch_port, link);
}

static inline void forward(struct switch_port *output, struct packet *packet)
{
    output->lanes[packet->lane].last_input = entry_of(packet)->number;
    uint64_t duration_ps = pace_duration_ps(output->link.pace, packet->length_bytes);
    link_release(packet, output->link.kernel->now_ps + duration_ps);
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
    if (link_credit_blocks(&output->link, lane_index) < blocks) {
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
            arena_alloc(&kernel->arena, output->owner->port_count + 1, sizeof *lane->queues);
    if (!lane->queues) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    uint32_t input = entry_of(packet)->number;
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
    const struct kernel *kernel = output->link.kernel;
    return !output->waiting_packets && output->link.busy_until_ps <= kernel->now_ps &&
           !kernel_has_due_before(kernel, output->owner->arrival_rank_end) &&
           link_credit_blocks(&output->link, packet->lane) >= packet->credit_blocks;
}

static void discard_unroutable(struct switch_port *input, struct packet *packet)
{
    link_count_arrival(packet);
    input->link.unroutable_packets++;
    link_release(packet, packet->tail_ps + input->owner->latency_ps);
    pool_give(input->owner->packets, packet);
}

/* Runs the switch's latency after the packet's head came in. */
static void arrive(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    struct switch_port *input = entry_of(packet);
    const struct ib_switch *device = input->owner;
    uint32_t exit = packet->wire.dlid < device->lid_limit ? device->table[packet->wire.dlid] : 0;
    if (exit == 0 || exit > device->port_count || !device->ports[exit].link.peer) {
        discard_unroutable(input, packet);
        return;
    }
    struct switch_port *output = &device->ports[exit];
    struct kernel *kernel = output->link.kernel;
    /* A faster output must hold back, or it would run out of bits before the tail is in. */
    uint64_t tail_ready_ps = packet->tail_ps + device->latency_ps;
    uint64_t duration_ps = pace_duration_ps(output->link.pace, packet->length_bytes);
    if (kernel->now_ps + duration_ps < tail_ready_ps) {
        kernel_schedule(kernel, tail_ready_ps - duration_ps, input->arrival_rank, action);
        return;
    }
    link_count_arrival(packet);
    if (is_unopposed(output, packet))
        forward(output, packet);
    else
        enqueue(output, packet);
}

bool switch_init_ports(struct ib_switch *device, struct kernel *kernel, uint32_t lane_count)
{
    assert(device->latency_ps > 0);
    device->ports = arena_alloc(&kernel->arena, device->port_count + 1, sizeof *device->ports);
    if (!device->ports)
        return false;
    for (uint32_t number = 1; number <= device->port_count; number++) {
        struct switch_port *port = &device->ports[number];
        port->owner = device;
        port->number = number;
        port->arrival_rank = kernel_new_rank(kernel, PHASE_ARRIVAL);
        device->arrival_rank_end = port->arrival_rank + 1;
        port->link.kernel = kernel;
        alarm_init(&port->link.arbitration, kernel, PHASE_ARBITRATION, arbitrate);
        port->lanes = arena_alloc(&kernel->arena, lane_count, sizeof *port->lanes);
        if (!port->lanes)
            return false;
    }
    return true;
}

struct link_receiver switch_receiver(const struct switch_port *port, uint64_t buffer_bytes)
{
    return (struct link_receiver){.arrival = arrive,
                                  .rank = port->arrival_rank,
                                  .latency_ps = port->owner->latency_ps,
                                  .buffer_bytes = buffer_bytes};
}

#include "fabric/switch.h"

#include "fabric/adaptive.h"
#include "fabric/arbiter.h"
#include "fabric/ethernet.h"
#include "fabric/holdups.h"
#include "fabric/lifetime.h"
#include "fabric/multicast.h"
#include "fabric/pfc.h"
#include "fabric/pfc_watchdog.h"
#include "fabric/switch_internal.h"

/* The input has had its turn, and gets its room back when the packet's tail has left. */
static inline void forward_by(struct switch_port *output, struct packet *packet,
                              void (*send)(struct link_port *port, struct packet *packet))
{
    struct link_port *link = &output->link;
    struct link_lane *creditor = packet->creditor;
    uint32_t blocks = packet->credit_blocks;
    link->lanes[packet->lane].last_input = packet->entry_port;
    send(link, packet);
    link_return_credits(creditor, blocks, link->kernel, link->busy_until_ps);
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

/* C4. ECN looks only at the queue, so it marks victims too. A CNP does not ask for marks. */
static bool should_mark_ecn(const struct switch_port *output, const struct packet *packet)
{
    const struct ib_switch *device = switch_of(packet);
    if (!device->congestion || packet->wire.becn)
        return false;
    double chance =
        ecn_probability(&device->congestion->dcqcn,
                        output->lanes[packet->lane].waiting_blocks * WIRE_CREDIT_BLOCK_BYTES);
    return chance > 0 && gsl_rng_uniform(device->marking_random) < chance;
}

RARE_PATH static void forward_specially(struct switch_port *output, struct packet *packet)
{
    struct link_port *link = &output->link;
    if (link->pfc ? should_mark_ecn(output, packet) : should_mark(output, packet)) {
        packet->wire.fecn = true;
        link->marked_packets++;
    }
    /* Even on Ethernet, the copies of a multicast packet give credits to their stand-in. */
    const struct link_lane *creditor = packet->creditor;
    if (!creditor->port->pfc) {
        forward_by(output, packet, link_forward_specially);
        return;
    }
    uint32_t bytes = packet->length_bytes;
    link->lanes[packet->lane].last_input = packet->entry_port;
    link_forward_specially(link, packet);
    pfc_release(creditor, bytes, link->busy_until_ps);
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
        forward_by(output, packet, link_forward);
    return bytes;
}

RARE_PATH static bool serve_specially(struct link_port *link)
{
    if (link->pfc) {
        pfc_watchdog_arm(CONTAINER_OF(link, struct switch_port, link));
        if (pfc_takes_turn(link->pfc))
            return true;
    }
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

static void release_unsent(const struct packet *packet)
{
    const struct ib_switch *device = switch_of(packet);
    link_release_specially(
        packet, device->kernel,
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

static inline __attribute__((always_inline)) void pass_on(struct packet *packet, uint32_t exit)
{
    struct ib_switch *device = switch_of(packet);
    struct kernel *kernel = device->kernel;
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
        kernel_schedule(kernel, tail_ready_ps - duration_ps, link_arrival_rank(packet),
                        &packet->arrival);
    else if (is_unopposed(output, packet))
        forward_by(output, packet, link_forward);
    else
        switch_offer(output, packet);
}

/* Runs the switch's latency after the packet's head came in. */
HOT_PATH static void arrive(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    pass_on(packet, exit_for(switch_of(packet), packet));
}

static void pass_frame_on(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    const struct ib_switch *device = switch_of(packet);
    uint32_t exit =
        network_exit(CONTAINER_OF(device->ledger, struct network, ledger), device->receiver.node,
                     (struct flow_key){packet->wire.slid, packet->wire.dlid, packet->source_port});
    pass_on(packet, exit <= device->port_count ? exit : 0);
}

/* A frame that must be held back for a faster output comes again, but takes its room only once. */
static void admit_frame(struct action *action)
{
    static const struct action_type admitted = {.run = pass_frame_on};
    action->type = &admitted;
    if (pfc_admit(CONTAINER_OF(action, struct packet, arrival)))
        pass_frame_on(action);
}

void switch_use_ethernet(struct ib_switch *device)
{
    static const struct action_type arrival = {.run = admit_frame};
    device->receiver.arrival = &arrival;
}

bool switch_init(struct ib_switch *device, const struct switch_settings *settings)
{
    static const struct action_type arrival = {arrive, switch_prefetch_arrivals,
                                               GROUP_SWITCH_ARRIVAL};
    static const struct action_type arbitration = {arbitrate, switch_prefetch_arbitrations,
                                                   GROUP_SWITCH_ARBITRATION};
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

#include "fabric/lifetime.h"

/* A VL that has lost packets to this many lifetimes in a row drops all for so many more. */
enum {
    VL_STALL_COUNT = 7,
    STALLED_LIFETIMES = 8
};

static void count_stall(const struct ib_switch *device, struct switch_port *output,
                        struct lane_stall *stall)
{
    uint64_t now_ps = device->kernel->now_ps;
    bool follows = stall->count && stall->sent_packets == output->link.sent_packets;
    if (follows && now_ps - stall->counted_ps < device->lifetime_ps)
        return;
    stall->count = follows ? stall->count + 1 : 1;
    stall->counted_ps = now_ps;
    stall->sent_packets = output->link.sent_packets;
    if (stall->count < VL_STALL_COUNT)
        return;
    stall->count = 0;
    stall->until_ps = now_ps + STALLED_LIFETIMES * device->lifetime_ps;
    output->link.is_special = true;
}

/* Gives the time at which the next of the lane's packets expires. */
static uint64_t expire_lane(struct ib_switch *device, struct switch_port *output,
                            uint32_t lane_index)
{
    const struct output_lane *lane = &output->lanes[lane_index];
    uint64_t next_ps = TIME_NEVER;
    bool has_discarded = false;
    for (uint32_t input = 1; lane->waiting_packets && input <= device->port_count; input++) {
        const struct packet *first;
        while ((first = packet_queue_first(&lane->queues[input])) &&
               first->tail_ps + device->lifetime_ps <= device->kernel->now_ps) {
            switch_discard_waiting(output, lane_index, input);
            output->link.expired_packets++;
            has_discarded = true;
        }
        if (first)
            next_ps = min_u64(next_ps, first->tail_ps + device->lifetime_ps);
    }
    if (!has_discarded)
        return next_ps;
    if (!output->stalls)
        output->stalls =
            arena_alloc(&device->kernel->arena, device->lane_count, sizeof *output->stalls);
    if (output->stalls)
        count_stall(device, output, &output->stalls[lane_index]);
    link_wake(&output->link);
    return next_ps;
}

static void expire(struct action *action)
{
    struct ib_switch *device = CONTAINER_OF(action, struct ib_switch, expiry.action);
    uint64_t next_ps = TIME_NEVER;
    for (uint32_t number = 1; number <= device->port_count; number++)
        for (uint32_t lane = 0;
             device->ports[number].link.waiting_packets && lane < device->lane_count; lane++)
            next_ps = min_u64(next_ps, expire_lane(device, &device->ports[number], lane));
    alarm_set(&device->expiry, device->kernel, next_ps);
}

void lifetime_init(struct ib_switch *device)
{
    static const struct action_type type = {.run = expire};
    alarm_init(&device->expiry, device->kernel, PHASE_TIMER, &type);
}

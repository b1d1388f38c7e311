#include "fabric/host_port.h"

static void transmit(struct host_port *host, struct packet *packet)
{
    const struct packet_inspector *inspector = host->inspector;
    packet->wire.vl = host->vl_of_lane[packet->lane];
    packet->fate = FATE_DELIVERED;
    if (inspector->inspect) {
        packet->fate = (uint8_t)inspector->inspect(inspector->context, host->host, packet);
        packet->delay_ps = inspector->delay_ps;
    }
    if (packet->fate == FATE_DROPPED) {
        link_send_and_lose(&host->link, packet);
        packet_free(host->ledger->pool, packet);
    } else {
        host->ledger->inside++;
        link_send(&host->link, packet);
    }
}

static bool serve_lane(struct host_port *host, uint32_t lane)
{
    if (!(host->port.offered_lanes >> lane & 1))
        return false;
    uint32_t wanted_blocks = 0;
    struct packet *packet = host->port.pull(
        host->port.adapter, lane, link_credit_blocks(&host->link, lane, WIRE_MAX_CREDIT_BLOCKS),
        &wanted_blocks);
    if (packet)
        transmit(host, packet);
    else if (wanted_blocks)
        link_await_credits(&host->link, lane, wanted_blocks);
    return packet != NULL;
}

static void arbitrate(struct action *action)
{
    struct host_port *host = CONTAINER_OF(action, struct host_port, link.arbitration.action);
    struct link_port *link = &host->link;
    uint32_t lane = link->next_lane;
    for (uint32_t tried = 0; tried < link->lane_count; tried++) {
        if (serve_lane(host, lane)) {
            alarm_set(&link->arbitration, link->kernel,
                      host->port.offered_lanes ? link->busy_until_ps : TIME_NEVER);
            return;
        }
        lane = lane + 1 == link->lane_count ? 0 : lane + 1;
    }
}

static void wake(struct port *port)
{
    link_wake(&CONTAINER_OF(port, struct host_port, port)->link);
}

static void arrive(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    struct host_port *host = CONTAINER_OF(packet->receiver, struct host_port, receiver);
    if (host->is_impaired || packet->fate != FATE_DELIVERED) {
        host_faults_receive(host, packet);
        return;
    }
    link_release(packet, host->link.kernel, packet->tail_ps);
    host_port_hand_over(host, packet);
}

static bool prefetch_host(const struct host_port *host, const struct packet *packet, uint32_t step)
{
    if (step == 0) {
        prefetch_bytes(host, offsetof(struct host_port, link.lost_packets));
        return true;
    }
    if (step == 1)
        __builtin_prefetch(host->link.lanes);
    if (step == 2)
        credits_prefetch(&host->link.lanes->buffer, host->link.lanes->buffer.first);
    return host->port.prefetch(host->port.adapter, packet, step - 1);
}

static bool prefetch_arrival(const struct action *action, uint32_t step)
{
    const struct packet *packet = CONST_CONTAINER_OF(action, struct packet, arrival);
    if (step == 0) {
        prefetch_bytes(packet, sizeof *packet);
        __builtin_prefetch(packet->creditor);
    }
    if (step == 1)
        link_prefetch_release(packet);
    return prefetch_host(CONST_CONTAINER_OF(packet->receiver, struct host_port, receiver), packet,
                         step);
}

static bool prefetch_arbitration(const struct action *action, uint32_t step)
{
    return prefetch_host(CONST_CONTAINER_OF(action, struct host_port, link.arbitration.action),
                         NULL, step);
}

bool host_port_init(struct host_port *port, struct kernel *kernel, uint64_t buffer_bytes)
{
    static const struct action_type arrival = {arrive, prefetch_arrival};
    static const struct action_type arbitration = {arbitrate, prefetch_arbitration};
    struct link_lane *lanes = arena_alloc(&kernel->arena, port->port.lane_count, sizeof *lanes);
    link_init(&port->link, kernel, &arbitration, lanes, port->port.lane_count);
    port->receiver =
        (struct link_receiver){.arrival = &arrival,
                               .acts_on_tail = true,
                               .first_rank = kernel_new_ranks(kernel, PHASE_ARRIVAL, 1),
                               .buffer_bytes = buffer_bytes};
    port->port.wake = wake;
    host_faults_init(port);
    return lanes != NULL;
}

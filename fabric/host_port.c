#include "fabric/host_port.h"

#include "fabric/arbiter.h"
#include "fabric/pfc.h"

static void inspect(struct host_port *host, struct packet *packet)
{
    const struct packet_inspector *inspector = host->inspector;
    packet->fate = FATE_DELIVERED;
    if (inspector->inspect) {
        packet->fate = (uint8_t)inspector->inspect(inspector->context, host->host, packet);
        packet->delay_ps = inspector->delay_ps;
    }
}

static void transmit(struct host_port *host, struct packet *packet)
{
    packet->wire.vl = host->vl_of_lane[packet->lane];
    inspect(host, packet);
    if (packet->fate == FATE_DROPPED) {
        link_send_and_lose(&host->link, packet);
        packet_free(host->ledger->pool, packet);
        return;
    }
    host->ledger->inside++;
    if (host->link.is_special)
        link_send_specially(&host->link, packet);
    else
        link_send(&host->link, packet);
}

static uint32_t serve_lane(struct link_port *link, uint32_t lane)
{
    struct host_port *host = CONTAINER_OF(link, struct host_port, link);
    if (!(host->port.offered_lanes >> lane & 1))
        return 0;
    uint32_t wanted_blocks = 0;
    struct packet *packet =
        host->port.pull(host->port.adapter, lane,
                        link_credit_blocks(link, lane, WIRE_MAX_CREDIT_BLOCKS), &wanted_blocks);
    uint32_t bytes = packet ? packet->length_bytes : 0;
    if (packet)
        transmit(host, packet);
    else if (wanted_blocks)
        link_await_credits(link, lane, wanted_blocks);
    return bytes;
}

/* A port that is not Active, or an SL that maps to VL15 (L7), swallows packets at the link's rate.
 */
static uint32_t swallow_lane(struct link_port *link, uint32_t lane)
{
    struct host_port *host = CONTAINER_OF(link, struct host_port, link);
    uint32_t wanted_blocks = 0;
    bool swallows = link->state != PORT_ACTIVE || host->vl_of_lane[lane] == VL_MANAGEMENT;
    struct packet *packet =
        swallows && host->port.offered_lanes >> lane & 1
            ? host->port.pull(host->port.adapter, lane, WIRE_MAX_CREDIT_BLOCKS, &wanted_blocks)
            : NULL;
    if (!packet)
        return 0;
    uint32_t bytes = packet->length_bytes;
    link->busy_until_ps = link->kernel->now_ps + pace_duration_ps(link->pace, bytes);
    link->busy_ps += link->busy_until_ps - link->kernel->now_ps;
    host->ledger->inside++;
    packet->record = NULL;
    link_drop(link, packet);
    return bytes;
}

RARE_PATH static bool serve_specially(struct host_port *host)
{
    struct link_port *link = &host->link;
    if (link->pfc && pfc_takes_turn(link->pfc))
        return true;
    if (!link->management.last)
        return link_serve_in_turn(link, swallow_lane) ||
               (link->state == PORT_ACTIVE && arbiter_serve(link, serve_lane));
    struct packet *packet = link_take_management(link);
    inspect(host, packet);
    packet->delay_ps = packet->fate == FATE_DELAYED ? packet->delay_ps : 0;
    link_send_management(link, packet);
    return true;
}

HOT_PATH static void arbitrate(struct action *action)
{
    struct host_port *host = CONTAINER_OF(action, struct host_port, link.arbitration.action);
    struct link_port *link = &host->link;
    if (link->is_special ? serve_specially(host) : link_serve_in_turn(link, serve_lane))
        alarm_set(&link->arbitration, link->kernel,
                  host->port.offered_lanes || (link->is_special && link->management.last)
                      ? link->busy_until_ps
                      : TIME_NEVER);
}

static void wake(struct port *port)
{
    link_wake(&CONTAINER_OF(port, struct host_port, port)->link);
}

static void wake_at(struct port *port, uint64_t time_ps)
{
    struct link_port *link = &CONTAINER_OF(port, struct host_port, port)->link;
    alarm_hasten(&link->arbitration, link->kernel, max_u64(time_ps, link->busy_until_ps));
}

static void delay_arrivals(struct port *port, uint64_t latency_ps)
{
    struct host_port *host = CONTAINER_OF(port, struct host_port, port);
    host->receiver.latency_ps = latency_ps;
    host->is_slow = true;
}

HOT_PATH static void arrive(struct action *action)
{
    struct packet *packet = CONTAINER_OF(action, struct packet, arrival);
    struct host_port *host = CONTAINER_OF(packet->receiver, struct host_port, receiver);
    if (host->is_slow || packet->fate != FATE_DELIVERED) {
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
        prefetch_bytes(host->link.lanes, sizeof *host->link.lanes);
    if (step == 2)
        credits_prefetch_oldest(&host->link.lanes->buffer);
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

HOT_PATH static size_t prefetch_arrivals(const struct action **batch, size_t count, uint32_t step)
{
    return prefetch_each(batch, count, step, prefetch_arrival);
}

HOT_PATH static size_t prefetch_arbitrations(const struct action **batch, size_t count,
                                             uint32_t step)
{
    return prefetch_each(batch, count, step, prefetch_arbitration);
}

bool host_port_init(struct host_port *port, struct kernel *kernel, uint64_t buffer_bytes)
{
    static const struct action_type arrival = {arrive, prefetch_arrivals, GROUP_HOST_ARRIVAL};
    static const struct action_type arbitration = {arbitrate, prefetch_arbitrations,
                                                   GROUP_HOST_ARBITRATION};
    struct link_lane *lanes = arena_alloc(&kernel->arena, port->port.lane_count, sizeof *lanes);
    link_init(&port->link, kernel, &arbitration, lanes, port->port.lane_count);
    port->receiver =
        (struct link_receiver){.arrival = &arrival,
                               .acts_on_tail = true,
                               .node = port->host,
                               .first_rank = kernel_new_ranks(kernel, PHASE_ARRIVAL, 1),
                               .buffer_bytes = buffer_bytes};
    port->link.ledger = port->ledger;
    port->link.is_special = port->vl_of_lane[port->port.lane_count - 1] == VL_MANAGEMENT;
    port->port.wake = wake;
    port->port.wake_at = wake_at;
    port->port.delay_arrivals = delay_arrivals;
    host_faults_init(port);
    return lanes != NULL;
}

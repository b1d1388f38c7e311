#include "fabric/host_port.h"

static void transmit(struct host_port *host, struct packet *packet)
{
    const struct packet_inspector *inspector = host->inspector;
    packet->wire.vl = host->vl_of_lane[packet->lane];
    if (inspector->inspect &&
        inspector->inspect(inspector->context, host->host, packet) == FATE_DROPPED) {
        link_send_and_lose(&host->link, packet);
        pool_give(host->packets, packet);
    } else {
        link_send(&host->link, packet);
    }
}

static bool serve_lane(struct host_port *host, uint32_t lane)
{
    if (!(host->port.offered_lanes >> lane & 1))
        return false;
    uint32_t wanted_blocks = 0;
    struct packet *packet = host->port.pull(host->port.adapter, lane,
                                            link_credit_blocks(&host->link, lane), &wanted_blocks);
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
    struct host_port *host = CONTAINER_OF(packet->entry, struct host_port, link);
    link_count_arrival(packet);
    link_release(packet, packet->tail_ps);
    host->port.receive(host->port.adapter, packet);
}

void host_port_init(struct host_port *port, struct kernel *kernel)
{
    port->link.kernel = kernel;
    alarm_init(&port->link.arbitration, kernel, PHASE_ARBITRATION, arbitrate);
    port->arrival_rank = kernel_new_rank(kernel, PHASE_ARRIVAL);
    port->port.wake = wake;
}

struct link_receiver host_port_receiver(const struct host_port *port, uint64_t buffer_bytes)
{
    return (struct link_receiver){.arrival = arrive,
                                  .rank = port->arrival_rank,
                                  .acts_on_tail = true,
                                  .buffer_bytes = buffer_bytes};
}

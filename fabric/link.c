#include "fabric/link.h"

/* Every data VL sends a flow-control packet at least this often (L4). */
enum {
    FLOW_CONTROL_PERIOD_SYMBOLS = 65536
};

bool link_connect(struct link_port *port, struct link_port *peer,
                  const struct link_receiver *receiver, const struct cable_settings *cable,
                  uint32_t lane_count)
{
    struct arena *arena = &port->kernel->arena;
    port->pace = pace_from_gbps(cable_gbps(cable));
    port->lane_gbps = link_speed_gbps(cable->speed) / cable->speed.width;
    port->delay_ps = cable->delay_ps;
    port->starved_since_ps = TIME_NEVER;
    port->peer = peer;
    port->peer_acts_on_tail = receiver->acts_on_tail;
    port->peer_rank = receiver->rank;
    port->peer_latency_ps = receiver->latency_ps;
    port->peer_arrival = receiver->arrival;
    port->lane_count = (uint8_t)lane_count;
    port->lanes = arena_alloc(arena, lane_count, sizeof *port->lanes);
    if (!port->lanes)
        return false;
    uint32_t blocks =
        (uint32_t)min_u64(receiver->buffer_bytes / WIRE_CREDIT_BLOCK_BYTES, INT32_MAX);
    for (struct link_lane *lane = port->lanes; lane < port->lanes + lane_count; lane++) {
        lane->buffer.free_blocks = lane->capacity_blocks = blocks;
        if (blocks <= LINK_MAX_ADVERTISED_BLOCKS)
            continue;
        lane->advertised = arena_alloc(arena, 1, sizeof *lane->advertised);
        if (!lane->advertised)
            return false;
        lane->advertised->free_blocks = LINK_MAX_ADVERTISED_BLOCKS;
    }
    return true;
}

/* A symbol time is one byte on one lane. */
static double symbol_ps(const struct link_port *port)
{
    return 8000 / port->lane_gbps;
}

static void wake_when_credited(struct link_port *port, const struct link_lane *lane)
{
    uint64_t date_ps = credits_date_for(&lane->buffer, lane->wanted_blocks);
    if (lane->advertised)
        date_ps = max_u64(date_ps, credits_date_for(lane->advertised, lane->wanted_blocks));
    alarm_hasten(&port->arbitration, port->kernel,
                 max_u64(date_ps, max_u64(port->busy_until_ps, port->kernel->now_ps)));
}

void link_await_credits(struct link_port *port, uint32_t lane, uint32_t blocks)
{
    port->lanes[lane].wanted_blocks = blocks;
    port->starved_since_ps = min_u64(port->starved_since_ps, port->kernel->now_ps);
    wake_when_credited(port, &port->lanes[lane]);
}

static inline void occupy(struct link_port *port, const struct packet *packet)
{
    uint64_t now_ps = port->kernel->now_ps;
    assert(port->busy_until_ps <= now_ps);
    struct link_lane *lane = &port->lanes[packet->lane];
    credits_spend(&lane->buffer, packet->credit_blocks);
    lane->wanted_blocks = 0;
    if (port->starved_since_ps != TIME_NEVER) {
        port->credit_wait_ps += now_ps - port->starved_since_ps;
        port->starved_since_ps = TIME_NEVER;
    }
    uint64_t duration_ps = pace_duration_ps(port->pace, packet->length_bytes);
    port->busy_until_ps = now_ps + duration_ps;
    port->busy_ps += duration_ps;
    port->sent_packets++;
    port->sent_words += packet->length_bytes / 4; /* which leaves out the VCRC */
    port->next_lane = (uint8_t)(packet->lane + 1 == port->lane_count ? 0 : packet->lane + 1);
}

/* The receiver counts the packet's blocks at `counted_ps`, and can then advertise as many more. */
static inline void spend_advertised(struct link_port *port, const struct packet *packet,
                                    uint64_t counted_ps)
{
    struct credits *advertised = port->lanes[packet->lane].advertised;
    if (!advertised)
        return;
    credits_spend(advertised, packet->credit_blocks);
    credits_return(advertised, &port->kernel->arena, counted_ps + port->delay_ps,
                   packet->credit_blocks);
}

void link_send(struct link_port *port, struct packet *packet)
{
    occupy(port, packet);
    packet->entry = port->peer;
    packet->tail_ps = port->busy_until_ps + port->delay_ps;
    packet->arrival.run = port->peer_arrival;
    spend_advertised(port, packet, packet->tail_ps);
    uint64_t seen_ps =
        port->peer_acts_on_tail ? packet->tail_ps : port->kernel->now_ps + port->delay_ps;
    kernel_schedule(port->kernel, seen_ps + port->peer_latency_ps, port->peer_rank,
                    &packet->arrival);
}

/*
 * The receiver never counts the blocks of a lost packet. The sender's next flow-control packet puts
 * its count right, and the answer brings the credits back (L5).
 */
void link_send_and_lose(struct link_port *port, const struct packet *packet)
{
    occupy(port, packet);
    port->peer->lost_packets++;
    uint64_t period_ps = (uint64_t)(FLOW_CONTROL_PERIOD_SYMBOLS * symbol_ps(port));
    uint64_t counted_ps = divide_up(port->busy_until_ps, period_ps) * period_ps + port->delay_ps;
    spend_advertised(port, packet, counted_ps);
    credits_return(&port->lanes[packet->lane].buffer, &port->kernel->arena,
                   counted_ps + port->delay_ps, packet->credit_blocks);
}

void link_release(const struct packet *packet, uint64_t time_ps)
{
    struct link_port *sender = packet->entry->peer;
    struct link_lane *lane = &sender->lanes[packet->lane];
    credits_return(&lane->buffer, &sender->kernel->arena, time_ps + sender->delay_ps,
                   packet->credit_blocks);
    if (lane->wanted_blocks)
        wake_when_credited(sender, lane);
}

struct port_counters link_counters(const struct link_port *port)
{
    uint64_t now_ps = port->kernel->now_ps;
    uint64_t wait_ps = port->credit_wait_ps + (now_ps - min_u64(port->starved_since_ps, now_ps));
    return (struct port_counters){
        .xmit_words = port->sent_words,
        .rcv_words = port->received_words,
        .xmit_packets = port->sent_packets,
        .rcv_packets = port->received_packets,
        .xmit_wait_ticks = (uint64_t)((double)wait_ps / symbol_ps(port)),
        .rcv_errors = port->lost_packets,
        .rcv_switch_relay_errors = port->unroutable_packets,
        .busy_ps = port->busy_ps - (max_u64(port->busy_until_ps, now_ps) - now_ps),
        .credit_wait_ps = wait_ps,
    };
}

#include "fabric/holdups.h"

/* A lane that lacks credits for less than one part in so many of its time is as good as full. */
enum {
    STALL_REACH = 32
};

/*
 * Credits come in bursts, and the queue that stands while a burst is spent is still the stall's
 * doing. That ends once the lane could have filled the whole buffer without another stall.
 */
RARE_PATH void holdups_end_stall(struct link_port *port, struct link_lane *lane)
{
    uint64_t now_ps = port->kernel->now_ps;
    uint64_t reach_ps = min_u64(now_ps - lane->stalled_since_ps, lane->fill_ps) * STALL_REACH;
    if (reach_ps < pace_duration_ps(port->pace, lane->wanted_blocks * WIRE_CREDIT_BLOCK_BYTES))
        return;
    lane->stall_counts_until_ps = now_ps + min_u64(reach_ps, lane->fill_ps);
    lane->stall_cause = lane->backlog_until_ps + lane->delay_ps >= now_ps
                            ? lane->backlog_cause
                            : cause_at(cause_link(port->busy_cause), CAUSE_ROUND_TRIP);
}

static void add_to_band(const struct packet_ledger *ledger, const struct packet *packet,
                        uint32_t cause, uint64_t wait_ps)
{
    if (packet->connection >= ledger->banded_labels || !ledger->wait_bands[packet->connection])
        return;
    int leading_zeros = __builtin_clzll(wait_ps);
    uint64_t quarter = wait_ps << leading_zeros >> 61 & (WAIT_BANDS_PER_OCTAVE - 1);
    struct wait_band *band =
        &ledger->wait_bands[packet->connection]
             ->bands[(uint64_t)(63 - leading_zeros) * WAIT_BANDS_PER_OCTAVE + quarter];
    band->count++;
    blame_add(&band->blame, cause, wait_ps);
}

static void blame_port(const struct link_port *port, const struct packet *packet, uint32_t cause,
                       uint64_t wait_ps)
{
    if (!wait_ps)
        return;
    packet->waits->blamed_port_ps += wait_ps;
    blame_add(&packet->waits->at_port, cause, wait_ps);
    add_to_band(port->ledger, packet, cause, wait_ps);
}

/* The adapter has just charged this packet's wait for the port, if it had one. */
void holdups_leave_host(struct link_port *port, struct packet *packet)
{
    struct waits *waits = packet->waits;
    uint32_t cause = holdups_cause(port, &port->lanes[packet->lane]);
    uint64_t wait_ps = waits->ps[WAIT_PORT] - waits->blamed_port_ps;
    /* A response accounts for its request too, which waited at the other end's port. */
    if (packet->awaited == WAIT_PORT && wire_traits(packet->wire.opcode) & WIRE_IS_RESPONSE) {
        uint64_t own_ps =
            packet->queued_for == WAIT_PORT ? port->kernel->now_ps - packet->tail_ps : 0;
        own_ps = min_u64(own_ps, wait_ps);
        blame_port(port, packet, waits->asked_cause, wait_ps - own_ps);
        wait_ps = own_ps;
    } else if (packet->awaited == WAIT_PORT) {
        waits->asked_cause = cause;
    }
    blame_port(port, packet, cause, wait_ps);
}

static void charge(const struct link_port *port, const struct packet *packet, uint32_t cause,
                   uint64_t wait_ps)
{
    packet->waits->ways[holdups_way(packet)].queued_ps += wait_ps;
    blame_add(&packet->waits->in_queues, cause, wait_ps);
    add_to_band(port->ledger, packet, cause, wait_ps);
}

RARE_PATH void holdups_charge_queues(const struct link_port *port, const struct packet *packet)
{
    charge(port, packet, packet->longest_cause, packet->queued_ps);
}

RARE_PATH void holdups_leave_adapter(const struct packet *packet, uint64_t time_ps)
{
    const struct link_port *port = packet->creditor->port;
    uint32_t cause = cause_at(cause_link(port->busy_cause), CAUSE_DRAIN);
    uint64_t wait_ps = time_ps - packet->tail_ps - packet->receiver->latency_ps;
    holdups_tell_creditor(packet, cause, wait_ps, time_ps);
    if (packet->waits)
        charge(port, packet, cause, wait_ps);
}

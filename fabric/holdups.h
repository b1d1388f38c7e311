/*
 * Says why packets wait. A packet that leaves a buffer late tells the lane that fed that buffer
 * what held it, and a lane that then lacks credits passes that on to its own packets. So the root
 * of a congestion tree travels upstream with the credits. Nothing here changes a run.
 */
#ifndef IBTWIN_FABRIC_HOLDUPS_H
#define IBTWIN_FABRIC_HOLDUPS_H

#include "fabric/link.h"
#include "model/waits.h"

enum {
    WAIT_BANDS_PER_OCTAVE = 4,
    WAIT_BAND_COUNT = 64 * WAIT_BANDS_PER_OCTAVE,
};

/* One traffic entry's waits by their length, so that the longest can be told from the rest. */
struct wait_bands {
    struct wait_band {
        uint64_t count;
        struct blame blame;
    } bands[WAIT_BAND_COUNT];
};

/* The lane has the credits that it lacked, and is about to send. */
void holdups_end_stall(struct link_port *port, struct link_lane *lane);

/* The packet, which has an account, leaves its host. */
void holdups_leave_host(struct link_port *port, struct packet *packet);

/* The packet, which has an account, has been in its last switch queue, and in one at least. */
void holdups_charge_queues(const struct link_port *port, const struct packet *packet);

/* An adapter has kept the packet in its buffer until then. */
void holdups_leave_adapter(const struct packet *packet, uint64_t time_ps);

/* Why the packet that the lane is about to send has had to wait. */
static inline uint32_t holdups_cause(struct link_port *port, struct link_lane *lane)
{
    if (lane->wanted_blocks)
        holdups_end_stall(port, lane);
    return port->kernel->now_ps < lane->stall_counts_until_ps ? lane->stall_cause
                                                              : port->busy_cause;
}

/*
 * A wait that is shorter than the credits' way there and back is not what uses them up. A longer
 * one stands for the buffer's contents for as long again.
 */
static inline void holdups_tell_creditor(const struct packet *packet, uint32_t cause,
                                         uint64_t wait_ps, uint64_t now_ps)
{
    struct link_lane *lane = packet->creditor;
    if (wait_ps > 2 * lane->delay_ps && now_ps + wait_ps > lane->backlog_until_ps) {
        lane->backlog_until_ps = now_ps + wait_ps;
        lane->backlog_cause = cause;
    }
}

/* The packet is about to leave a switch's queue by this port. */
static inline void holdups_leave_queue(struct link_port *port, struct packet *packet)
{
    uint32_t cause = holdups_cause(port, &port->lanes[packet->lane]);
    uint64_t now_ps = port->kernel->now_ps;
    uint64_t wait_ps = now_ps - packet->enqueued_ps;
    holdups_tell_creditor(packet, cause, wait_ps, now_ps);
    packet->queued_ps += wait_ps;
    if (wait_ps > packet->longest_wait_ps) {
        packet->longest_wait_ps = wait_ps;
        packet->longest_cause = cause;
    }
}

static inline uint32_t holdups_way(const struct packet *packet)
{
    return packet->wire.slid < packet->wire.dlid;
}

/* The packet starts on the link to a host. */
static inline void holdups_leave_switches(const struct link_port *port, const struct packet *packet)
{
    if (!packet->waits)
        return;
    packet->waits->ways[holdups_way(packet)].packets++;
    if (packet->queued_ps)
        holdups_charge_queues(port, packet);
}

#endif

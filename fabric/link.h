/* One end of a cable: it puts packets on the wire, under credit-based flow control (L2, L3). */
#ifndef IBTWIN_FABRIC_LINK_H
#define IBTWIN_FABRIC_LINK_H

#include "fabric/counters.h"
#include "fabric/credits.h"
#include "fabric/topology/topology.h"
#include "model/packet.h"

/* The 12-bit counters of L3 can tell at most this many blocks apart. */
enum {
    LINK_MAX_ADVERTISED_BLOCKS = 2048
};

/* The sending side of one VL. */
struct link_lane {
    struct credits buffer; /* room in the receiver's buffer */
    /*
     * Room within what the receiver can advertise, which comes back as soon as a packet arrives.
     * NULL for a buffer that is small enough to be advertised whole.
     */
    struct credits *advertised;
    uint32_t wanted_blocks; /* what its next packet costs, while it lacks them; else 0 */
    uint32_t capacity_blocks;
};

struct link_port {
    /* Sending. */
    struct alarm arbitration;
    struct kernel *kernel;
    uint64_t busy_until_ps;
    struct pace pace;
    uint64_t delay_ps;
    struct link_lane *lanes;
    struct link_port *peer;
    uint64_t starved_since_ps; /* TIME_NEVER unless it is idle for want of credits */
    uint8_t next_lane;         /* where the round over the lanes goes on */
    uint8_t lane_count;

    /* How the peer takes packets, kept here so that sending touches one port only. */
    bool peer_acts_on_tail;
    uint32_t peer_rank;
    uint64_t peer_latency_ps;
    void (*peer_arrival)(struct action *action);

    uint64_t sent_packets, sent_words, busy_ps, credit_wait_ps;
    uint64_t received_packets, received_words;
    uint64_t lost_packets, unroutable_packets; /* among those sent to this port */
    double lane_gbps;
};

/* How the device behind a port takes packets. */
struct link_receiver {
    void (*arrival)(struct action *action); /* run on the packet's `arrival` */
    uint32_t rank;
    bool acts_on_tail; /* or else on the head */
    uint64_t latency_ps;
    uint64_t buffer_bytes; /* for each lane */
};

/* Readies a port whose alarm and kernel are set to send to `peer`. False when memory is out. */
bool link_connect(struct link_port *port, struct link_port *peer,
                  const struct link_receiver *receiver, const struct cable_settings *cable,
                  uint32_t lane_count);

/* Has the port arbitrate as soon as it is free. */
static inline void link_wake(struct link_port *port)
{
    alarm_hasten(&port->arbitration, port->kernel,
                 max_u64(port->kernel->now_ps, port->busy_until_ps));
}

static inline uint32_t link_credit_blocks(struct link_port *port, uint32_t lane_index)
{
    struct link_lane *lane = &port->lanes[lane_index];
    uint32_t blocks = credits_free_at(&lane->buffer, port->kernel->now_ps);
    if (lane->advertised)
        blocks = (uint32_t)min_u64(blocks, credits_free_at(lane->advertised, port->kernel->now_ps));
    return blocks;
}

/* The lane's next packet lacks credits. The port arbitrates again when they have come. */
void link_await_credits(struct link_port *port, uint32_t lane, uint32_t blocks);

/* Starts a packet on a port that is free and has its credits. Its tail leaves at busy_until_ps. */
void link_send(struct link_port *port, struct packet *packet);

/* The same, but the packet never arrives, and stays the caller's. */
void link_send_and_lose(struct link_port *port, const struct packet *packet);

/* Counts a packet at the port that it came in by. */
static inline void link_count_arrival(const struct packet *packet)
{
    packet->entry->received_packets++;
    packet->entry->received_words += packet->length_bytes / 4;
}

/* The packet's room in the buffer that it came into is free from `time_ps` on. */
void link_release(const struct packet *packet, uint64_t time_ps);

struct port_counters link_counters(const struct link_port *port);

#endif

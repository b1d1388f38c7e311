/*
 * A cut-through switch. Each input port and VL has a buffer, whose packets queue for each output:
 * one that is blocked holds its room in the buffer and nothing else.
 */
#ifndef IBTWIN_FABRIC_SWITCH_H
#define IBTWIN_FABRIC_SWITCH_H

#include "fabric/link.h"
#include "model/congestion_settings.h"
#include "model/random.h"

/* What waits for one lane of one output. */
struct output_lane {
    alignas(CACHE_LINE_BYTES) struct packet_queue *queues; /* by input; made when first needed */
    uint32_t waiting_packets;
    uint64_t waiting_blocks;
    uint64_t waiting_inputs[(MAX_SWITCH_PORTS + 64) / 64];
};

/* How many lifetimes in a row a lane has sent nothing, and until when it drops everything (L9). */
struct lane_stall {
    uint32_t count;
    uint64_t counted_ps, sent_packets, until_ps;
};

struct switch_port {
    alignas(CACHE_LINE_BYTES) struct output_lane *lanes;
    struct link_port link;
    struct lane_stall *stalls; /* by lane; NULL until a packet has expired */
};

struct ib_switch {
    struct link_receiver receiver;
    const uint8_t *table; /* the exit port for each LID */
    uint32_t lid_limit;
    uint32_t port_count;
    uint32_t lane_count;
    struct switch_port *ports; /* indexed 1 to port_count */
    /* The ports' lanes lie side by side, so that they can be found without reading a port. */
    struct link_lane *link_lanes;
    struct output_lane *output_lanes;
    struct kernel *kernel;
    struct packet_ledger *ledger;
    uint64_t waiting_packets;
    uint64_t lifetime_ps;
    struct alarm expiry;

    bool is_dead, is_adaptive;
    uint16_t lid;
    uint8_t *own_table; /* `table`, once it has been changed */
    struct adaptive_cache *adaptive;
    const struct congestion_settings *congestion;
    gsl_rng *marking_random;
    struct multicast *multicast; /* NULL while there are no groups */
};

struct switch_settings {
    uint64_t latency_ps;                          /* first bit in to first bit out; at least 1 */
    uint64_t buffer_bytes;                        /* for each input port and VL */
    uint64_t lifetime_ps;                         /* of a packet in it (L9); 0 for ever */
    const struct congestion_settings *congestion; /* NULL for none */
};

/* For a switch with its table, counts, kernel and ledger set. False when memory is out. */
bool switch_init(struct ib_switch *device, const struct switch_settings *settings);

/* Once its cabled ports are Ethernet ports. */
void switch_use_ethernet(struct ib_switch *device);

/* Queues a packet that is in the switch for an Active output, unless that lane is stalled. */
void switch_offer(struct switch_port *output, struct packet *packet);

/* These discard what waits for the output, and give the credits back: one packet, or all. */
void switch_discard_waiting(struct switch_port *output, uint32_t lane, uint32_t input);
void switch_empty_port(struct switch_port *output);

/* From now on it discards what it holds and whatever reaches it, and gives the credits back. */
void switch_kill(struct ib_switch *device);

#endif

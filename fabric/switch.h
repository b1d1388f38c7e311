/*
 * A cut-through switch. Each input port and VL has a buffer, whose packets queue for each output:
 * one that is blocked holds its room in the buffer and nothing else.
 */
#ifndef IBTWIN_FABRIC_SWITCH_H
#define IBTWIN_FABRIC_SWITCH_H

#include "fabric/link.h"

/* What waits for one lane of one output. */
struct output_lane {
    alignas(CACHE_LINE_BYTES) struct packet_queue *queues; /* by input; made when first needed */
    uint32_t waiting_packets;
    uint32_t last_input;
    uint64_t waiting_inputs[(MAX_SWITCH_PORTS + 64) / 64];
};

struct switch_port {
    alignas(CACHE_LINE_BYTES) struct output_lane *lanes;
    uint32_t waiting_packets;
    struct link_port link;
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
    bool is_dead;
};

struct switch_settings {
    uint64_t latency_ps;   /* first bit in to first bit out; at least 1 */
    uint64_t buffer_bytes; /* for each input port and VL */
    uint64_t lifetime_ps;  /* of a packet in it (L9); 0 for ever */
};

/* For a switch with its table, counts, kernel and ledger set. False when memory is out. */
bool switch_init(struct ib_switch *device, const struct switch_settings *settings);

/* From now on it discards what it holds and whatever reaches it, and gives the credits back. */
void switch_kill(struct ib_switch *device);

#endif

/*
 * A cut-through switch. Each input port and VL has a buffer, whose packets queue for each output:
 * one that is blocked holds its room in the buffer and nothing else.
 */
#ifndef IBTWIN_FABRIC_SWITCH_H
#define IBTWIN_FABRIC_SWITCH_H

#include "fabric/link.h"

/* What waits for one lane of one output. */
struct output_lane {
    struct packet_queue *queues; /* by input port; made when the first packet has to wait */
    uint32_t waiting_packets;
    uint32_t last_input;
    uint64_t waiting_inputs[(MAX_SWITCH_PORTS + 64) / 64];
};

struct switch_port {
    struct link_port link;
    struct ib_switch *owner;
    struct output_lane *lanes;
    uint32_t waiting_packets;
    uint32_t number;
    uint32_t arrival_rank;
};

struct ib_switch {
    const uint8_t *table; /* the exit port for each LID */
    uint32_t lid_limit;
    uint32_t port_count;
    struct switch_port *ports; /* indexed 1 to port_count */
    uint64_t latency_ps;
    uint32_t arrival_rank_end; /* above the ranks of its ports */
    struct pool *packets;
};

struct switch_settings {
    uint64_t latency_ps;   /* first bit in to first bit out; at least 1 */
    uint64_t buffer_bytes; /* for each input port and VL */
};

/* Makes the ports of a switch whose other members are set. False when memory is out. */
bool switch_init_ports(struct ib_switch *device, struct kernel *kernel, uint32_t lane_count);

struct link_receiver switch_receiver(const struct switch_port *port, uint64_t buffer_bytes);

#endif

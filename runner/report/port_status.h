/* What an operator could ask each cabled port: its state, its addresses and its counters. */
#ifndef IBTWIN_RUNNER_REPORT_PORT_STATUS_H
#define IBTWIN_RUNNER_REPORT_PORT_STATUS_H

#include "fabric/link.h"
#include "runner/world/world.h"

struct port_status {
    struct cable_end end;
    enum port_state state;
    uint16_t lid, sm_lid; /* of the node; 0 until a manager has set them */
    uint8_t lmc;
    bool runs_manager;
    struct port_counters counters;
};

/* By node, and then by port. */
struct port_statuses {
    struct port_status *ports;
    uint32_t count;
};

/* "Down", "Initializing", "Armed" or "Active". */
const char *port_state_name(enum port_state state);

/* The number on the device: a host's one port may be the second of its adapter. */
static inline uint8_t port_number(const struct topology *topology, struct cable_end end)
{
    return topology_is_host(topology, end.node) ? topology->nodes[end.node].adapter_port : end.port;
}

struct port_status port_status_after_run(const struct world *world, struct cable_end end);

/* Before anything has happened. False when memory is out. */
bool port_statuses_at_start(struct port_statuses *statuses, const struct scenario *scenario,
                            struct arena *arena);

/* Brings those of the start up to date from the run's ports.csv, with perfquery's counters. */
bool port_statuses_read(struct port_statuses *statuses, const struct topology *topology,
                        const char *path, struct arena *arena, struct error *error);

#endif

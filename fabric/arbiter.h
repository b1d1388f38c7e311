/* Chooses the VL that a port serves next by its high and low tables (L8). */
#ifndef IBTWIN_FABRIC_ARBITER_H
#define IBTWIN_FABRIC_ARBITER_H

#include "fabric/link.h"
#include "fabric/qos.h"

/* The tables, with lanes in place of VLs, and without the entries that can never send. */
struct lane_tables {
    struct vl_table high, low;
    uint8_t high_limit;
};

struct arbiter {
    const struct lane_tables *tables;
    struct table_place {
        uint32_t entry;
        uint32_t spent_blocks; /* of its weight */
    } high, low;
    uint64_t high_bytes; /* sent since the low table had a turn */
};

struct lane_tables lane_tables_for(const struct qos *qos, const uint8_t *vl_of_lane,
                                   uint32_t lane_count);

/* Offers the port to its lanes, by its arbiter or else in turn. True if one has sent. */
bool arbiter_serve(struct link_port *port, lane_server *serve);

#endif

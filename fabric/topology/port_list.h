/* The lines of ibnetdiscover -p: one for each port, with no lines for the nodes. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_PORT_LIST_H
#define IBTWIN_FABRIC_TOPOLOGY_PORT_LIST_H

#include "fabric/topology/dump.h"

struct listed_end {
    enum dump_node_kind kind;
    struct dump_address address;
    uint8_t port; /* 0 for the far end of a port without a cable */
    const char *description;
};

struct listed_port {
    struct listed_end near, far;
    char speed[32]; /* such as "4xQDR" */
};

/* By its start alone, so that a damaged line is not skipped as chatter. */
bool is_listed_port(const char *line);

/* False if the line is damaged. The descriptions point into it. */
bool listed_port_parse(struct listed_port *port, char *line);

#endif

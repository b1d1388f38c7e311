/* What a topology file says, line by line, before anything is checked against anything else. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_DUMP_H
#define IBTWIN_FABRIC_TOPOLOGY_DUMP_H

#include "fabric/topology/link_options.h"
#include "model/error.h"
#include "model/findings.h"

#define DUMP_AGAIN "save the whole output of ibnetdiscover again"

enum dump_node_kind {
    DUMP_SWITCH,
    DUMP_ADAPTER,
    DUMP_AGGREGATION_NODE,
    DUMP_ROUTER,
};

/* Either is 0 where the file gives none. */
struct dump_address {
    uint64_t guid;
    uint16_t lid;
};

/* One end of a cable. */
struct dump_port {
    struct dump_port *next; /* in the file */
    struct dump_node *node;
    uint32_t line;
    uint8_t number, peer_number;
    const char *peer_id;
    struct dump_address address, peer_address;
    struct link_speed speed;     /* its width is 0 where the file gives none */
    struct link_options options; /* they count only where neither end gives a speed */

    struct dump_port *peer; /* these two are left for the reader */
    uint32_t topology_node;
};

struct dump_node {
    struct dump_node *next;
    enum dump_node_kind kind;
    uint32_t line;
    const char *id;          /* by which cables refer to it */
    const char *description; /* the id where the file gives none */
    struct dump_address address;
    uint8_t port_count;
    struct dump_port **ports; /* indexed 1 to port_count; NULL where there is no cable */
};

struct dump {
    struct arena arena;
    struct dump_node *first_node;
    struct dump_port *first_port;
    uint32_t node_count, port_count;
    bool uses_lmc;
};

/* Whether some line starts as only those of a topology file do. */
bool dump_is_recognised(const char *text);

/* Fills in a zeroed dump. Its arena is the caller's to free, even after an error. */
bool dump_parse(struct dump *dump, const char *text, struct findings *findings,
                struct error *error);

#endif

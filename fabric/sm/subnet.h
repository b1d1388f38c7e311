/* A manager's picture of its subnet: the nodes that it has heard of, and how it would route them.
 */
#ifndef IBTWIN_FABRIC_SM_SUBNET_H
#define IBTWIN_FABRIC_SM_SUBNET_H

#include "fabric/routing/routing.h"

struct known_port {
    struct cable_end peer; /* its node is NO_NODE until the link has been followed */
    struct link_speed speed;
    uint8_t state; /* an enum port_state; 0 until it has been read */
};

/* What one sweep finds out about a node. */
struct sighting {
    bool is_found;
    bool is_silent;          /* it has left a request unanswered, so it gets no more */
    uint8_t hops;            /* on its directed route */
    struct cable_end before; /* the last exit on that route */
    uint16_t lid, master_lid, table_top;
    uint8_t lmc;
    uint8_t manager_state, manager_priority;
    uint32_t place; /* in the topology that was routed */
};

struct known_node {
    uint64_t guid;
    const char *name;         /* NULL until it has been read */
    struct known_port *ports; /* from 0 to port_count; NULL until the node has been found once */
    uint8_t *table;           /* what a switch holds, from malloc; NULL if that is not known */
    struct sighting seen;
    uint16_t lid; /* that it is to have; 0 for any */
    uint8_t port_count;
    bool is_switch;
};

/* A zeroed one is empty. Whatever gives false or NO_NODE has run out of memory. */
struct subnet {
    struct arena arena;
    struct known_node *nodes; /* in the order in which they are routed */
    uint32_t node_count, node_capacity;
    uint32_t *by_guid;     /* a hash table of nodes, each plus one */
    uint32_t table_length; /* of every table: whole blocks */
    struct routing plan;   /* for the nodes that were found, by their `place` */
    uint32_t planned_hosts;
    enum routing_engine last_engine; /* that made the tables; ROUTING_AUTO if that is not known */
};

/* The node with that GUID, which is added if it is new. */
uint32_t subnet_node(struct subnet *subnet, uint64_t guid);

/* Gives a switch a table without routes. */
bool subnet_blank_table(struct subnet *subnet, struct known_node *node);
void subnet_forget_table(struct known_node *node);
/* Makes all tables long enough for the LIDs below the limit. */
bool subnet_cover_lids(struct subnet *subnet, uint32_t lid_limit);

/*
 * Settles the LIDs of the nodes that were found, and makes the plan, keeping what it can of their
 * tables. If the engine refuses, a finding says so, and `auto` is used.
 */
bool subnet_route(struct subnet *subnet, enum routing_engine engine, uint8_t lmc,
                  struct findings *findings, struct error *error);
void subnet_planned_block(const struct subnet *subnet, const struct known_node *node,
                          uint32_t block, uint8_t *ports);

void subnet_free(struct subnet *subnet);

#endif

/* The management agent of every node: it follows directed routes, and reads and sets its node. */
#ifndef IBTWIN_FABRIC_SM_AGENT_H
#define IBTWIN_FABRIC_SM_AGENT_H

#include "fabric/control.h"
#include "fabric/sm/datagram.h"

/* What a node keeps only for its manager's sake. */
struct agent {
    struct qos **qos; /* for each port, what has been written to it; NULL until something is */
    uint16_t master_lid;
    uint16_t table_top;
    uint8_t lmc;
    bool has_manager;
};

struct agents {
    struct network *network;
    const struct qos *first_qos; /* what ports have until it is written; NULL for the usual */
    struct agent *of_node;
    uint64_t trap_count;
};

/* For a network as that master left it, or a cold one if `master_lid` is 0. False without memory.
 */
bool agents_init(struct agents *agents, struct network *network, uint16_t master_lid,
                 const struct qos *qos);

struct agent_step {
    enum {
        AGENT_DROPS,
        AGENT_SENDS,
        AGENT_TELLS_MANAGER,
    } action;
    uint8_t port; /* to send by; a switch's port 0 goes by the LID */
};

/*
 * Takes a datagram that came in by `at`, or with port 0 one that this node's manager or agent made,
 * and rewrites it into whatever is to be passed on.
 */
struct agent_step agent_handle(struct agents *agents, struct cable_end at,
                               struct sm_datagram *datagram);

/* The trap by which a switch tells of a port going down or up (S6). False if it has no master. */
bool agent_make_trap(struct agents *agents, uint32_t node, struct sm_datagram *datagram);

#endif

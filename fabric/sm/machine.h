/* The inside of a subnet manager, shared by its parts. */
#ifndef IBTWIN_FABRIC_SM_MACHINE_H
#define IBTWIN_FABRIC_SM_MACHINE_H

#include "fabric/sm/manager.h"
#include "fabric/sm/subnet.h"

/* Its datagram is made when it is sent. */
struct request {
    uint32_t node; /* NO_NODE for the manager's own before it is known, and for a poll */
    uint32_t modifier;
    uint8_t attribute, method;
    uint8_t beyond; /* a port, if it is for whatever is on the other side of that */
    uint8_t state;  /* that a Set of PortInfo asks for */
};

struct attempt {
    struct request request;
    uint64_t transaction;
    uint64_t deadline_ps;
    uint32_t count; /* 0 for a free slot */
};

struct sm {
    struct sm_settings settings;
    enum sm_state state;
    bool is_out_of_memory;
    struct subnet subnet;

    struct request *queue;
    uint32_t queued, queue_capacity, taken;
    struct attempt outstanding[SM_OUTSTANDING];
    uint64_t last_transaction;

    bool is_sweeping, has_swept;
    uint32_t stage;
    uint32_t own_node;
    struct sm_sweep sweep;
    uint32_t failed_requests; /* in this sweep */
    struct request first_failed;
    uint32_t failed_sweeps; /* in a row */

    uint64_t periodic_ps; /* of the next sweep or poll */
    uint16_t watched_lid;
    uint32_t missed_polls;
};

/* manager.c */
void sm_queue(struct sm *sm, struct request request);
/* Stops the manager unless `has_memory`, which it returns. */
bool sm_check_memory(struct sm *sm, bool has_memory);
void sm_stand_by(struct sm *sm);
void sm_put_info(const struct sm *sm, uint8_t mad[MAD_BYTES]);

/* discovery.c */
void discovery_start(struct sm *sm);
void discovery_learn(struct sm *sm, const struct request *request, const uint8_t mad[MAD_BYTES]);

/* sweep.c. Each stage starts when the one before has no request left. False after the last. */
bool sweep_next_stage(struct sm *sm);
void sweep_put_value(const struct sm *sm, const struct request *request, uint8_t mad[MAD_BYTES]);
/* The request went unanswered, or was refused. */
void sweep_fail(struct sm *sm, const struct request *request);

#endif

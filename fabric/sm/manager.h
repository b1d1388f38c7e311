/* A subnet manager (S4, S7). It is given datagrams and the time, and gives datagrams and a
 * deadline. */
#ifndef IBTWIN_FABRIC_SM_MANAGER_H
#define IBTWIN_FABRIC_SM_MANAGER_H

#include "fabric/qos.h"
#include "fabric/routing/routing.h"
#include "fabric/sm/datagram.h"
#include "model/time.h"

/* OpenSM's defaults. */
#define SM_PERIOD_PS (10 * PS_PER_S) /* of sweeps, and of a standby's polls */
#define SM_TIMEOUT_PS (200 * PS_PER_MS)
enum {
    SM_ATTEMPTS = 4, /* at each request */
    SM_OUTSTANDING = 4,
    SM_MISSED_POLLS = 4,
    SM_HIGHEST_PRIORITY = 15,
};

enum sm_state {
    SM_NOT_ACTIVE,
    SM_DISCOVERING,
    SM_STANDBY,
    SM_MASTER,
};

struct sm_settings {
    uint64_t guid; /* of its own port */
    uint8_t priority;
    uint8_t lmc;
    enum routing_engine engine;
    const struct qos *qos; /* NULL to leave the ports' own */
    struct findings *findings;
};

struct sm_sweep {
    uint64_t start_ps, end_ps;
    uint64_t mads, routes_changed;
};

struct sm;

/* It starts as a standby that knows nothing. NULL without memory. */
struct sm *sm_create(const struct sm_settings *settings);
void sm_free(struct sm *sm);

/*
 * An entry of the address book: the LID that a port is to get if it is found. Ports are routed in
 * the order in which they were first entered.
 */
void sm_reserve_lid(struct sm *sm, uint64_t guid, uint16_t lid);
/* Makes it the master, as if it had swept this fabric and written these tables. */
void sm_adopt(struct sm *sm, const struct topology *topology, const struct routing *routing);
/* Sweeps now, from the start. A standby becomes the master, unless it finds a better one. */
void sm_sweep(struct sm *sm, uint64_t now_ps);
void sm_stop(struct sm *sm);

/*
 * Periodic work is skipped while it could find nothing new, and these say when it could. A master
 * then makes its next periodic sweep. A standby polls that LID until it answers, or with 0 rests.
 */
void sm_expect_change(struct sm *sm, uint64_t now_ps);
void sm_watch_master(struct sm *sm, uint64_t now_ps, uint16_t lid);

/* True if it has turned the datagram into a reply, which is to be sent. */
bool sm_receive(struct sm *sm, uint64_t now_ps, struct sm_datagram *datagram);
/* Call this until it gives false, after any other call and at the deadline. */
bool sm_next_datagram(struct sm *sm, uint64_t now_ps, struct sm_datagram *datagram);
/* TIME_NEVER when it has nothing to do. */
uint64_t sm_deadline_ps(const struct sm *sm);

/* True once for each sweep that it has ended as the master. */
bool sm_take_sweep(struct sm *sm, struct sm_sweep *sweep);
enum sm_state sm_state(const struct sm *sm);
/* If so, it has stopped. */
bool sm_is_out_of_memory(const struct sm *sm);

#endif

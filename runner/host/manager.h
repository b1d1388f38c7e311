/* Runs the subnet managers on their hosts and the agents on every node, over the network's VL15. */
#ifndef IBTWIN_RUNNER_HOST_MANAGER_H
#define IBTWIN_RUNNER_HOST_MANAGER_H

#include "runner/host/cluster.h"

struct sweep_result {
    struct sweep_result *next;
    uint32_t master; /* a host */
    uint64_t start_ps, end_ps;
    uint64_t mads;           /* requests that the master sent, repeats included */
    uint64_t routes_changed; /* entries of forwarding tables */
};

/* Embed it, and find the whole with CONTAINER_OF. */
struct sweep_listener {
    struct sweep_listener *next;
    void (*sweep_ended)(struct sweep_listener *listener, const struct sweep_result *sweep);
};

/* Sets cluster->management. For a cold start it wipes the network. False without memory. */
bool manager_init(struct cluster *cluster);
void manager_free(struct cluster *cluster);

/* Listeners are told in the order in which they came. They may come before manager_init(). */
static inline void manager_listen(struct cluster *cluster, struct sweep_listener *listener)
{
    struct sweep_listener **link = &cluster->sweep_listeners;
    while (*link)
        link = &(*link)->next;
    *link = listener;
}

/* The host of the running master with the highest priority; NO_NODE while there is none. */
uint32_t manager_master(const struct cluster *cluster);

/* The master's LID as that node was last told it; 0 if it never was. */
uint16_t manager_known_lid(const struct cluster *cluster, uint32_t node);
/* Whether a manager runs there, as master or on standby. */
bool manager_runs_on(const struct cluster *cluster, uint32_t node);

/* Whether a sweep or a failover is under way or to come. */
bool manager_is_busy(const struct cluster *cluster);

/* Those that have ended, in order. */
const struct sweep_result *manager_sweeps(const struct cluster *cluster);

/* Ends any manager on that host, for good. */
void manager_stop(struct cluster *cluster, uint32_t host);
/* Changes the host's entry in every manager's address book. The master then sweeps. */
void manager_move_lid(struct cluster *cluster, uint32_t host, uint16_t lid);

#endif

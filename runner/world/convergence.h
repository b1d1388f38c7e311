/* On Ethernet no manager sweeps: ports come up by themselves, and routes follow after a delay. */
#ifndef IBTWIN_RUNNER_WORLD_CONVERGENCE_H
#define IBTWIN_RUNNER_WORLD_CONVERGENCE_H

#include "runner/host/manager.h"

/* A zeroed one is at rest, and can be freed. */
struct convergence {
    struct cluster *cluster;
    struct alarm alarm;
    struct routing routing; /* the latest, once the first has been replaced */
    bool is_pending;
    uint64_t change_count;
    struct sweep_result first_change; /* from the first cable's change until the new routes */
};

/* Takes the place of the managers as the one who hears of cables. */
void convergence_init(struct convergence *convergence, struct cluster *cluster);
void convergence_free(struct convergence *convergence);

#endif

/* Matches packets against the scenario's faults as adapters send them. */
#ifndef IBTWIN_RUNNER_WORLD_FAULTS_H
#define IBTWIN_RUNNER_WORLD_FAULTS_H

#include "model/packet.h"
#include "model/random.h"
#include "model/trace.h"
#include "runner/scenario/description.h"

struct fault_state {
    uint64_t matches;
    gsl_rng **streams; /* by sending host, each made on first use; NULL without a probability */
};

struct faults {
    const struct scenario *scenario;
    struct kernel *kernel;
    struct fault_state *states;
};

/* False when memory is out. */
bool faults_init(struct faults *faults, const struct scenario *scenario, struct kernel *kernel);

enum packet_fate faults_decide(struct faults *faults, uint32_t host, const struct packet *packet);

/* A fault that had no packet to hit is most likely a mistake in its filter. */
void faults_warn_of_unused(const struct faults *faults, struct findings *findings);

#endif

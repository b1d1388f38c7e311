/* The scenario's faults: it matches packets as adapters send them, and sets off timed faults. */
#ifndef IBTWIN_RUNNER_WORLD_FAULTS_H
#define IBTWIN_RUNNER_WORLD_FAULTS_H

#include "fabric/network.h"
#include "model/random.h"
#include "runner/host/cluster.h"

struct fault_state {
    struct alarm alarm; /* of a timed fault */
    struct faults *faults;
    struct fault_state *next_in_bucket;
    uint64_t matches;
    gsl_rng **streams; /* for each host that it matches, made on first use; NULL with `nth` */
};

struct faults {
    const struct scenario *scenario;
    struct network *network;
    struct cluster *cluster;
    struct fault_state *states;
    uint32_t timed_to_come;
    /* Packet faults, hashed by their filters' sender and PSN, so that a packet meets only a few. */
    struct fault_state **buckets;
    uint32_t filter_shapes; /* a bit for each combination of those two that some filter names */
};

/* `faults` must not move. False without memory. */
bool faults_init(struct faults *faults, const struct scenario *scenario, struct network *network,
                 struct cluster *cluster);

/* Arms the timed faults, whose times count from now. */
void faults_start(struct faults *faults);

static inline bool faults_are_to_come(const struct faults *faults)
{
    return faults->timed_to_come > 0;
}

/*
 * For the network's inspector, whose `delay_ps` it sets. Dropping beats corrupting, which beats the
 * rest. Of several delays the longest counts, and it holds for both copies of a duplicate.
 */
enum packet_fate faults_decide(struct faults *faults, uint32_t host, const struct packet *packet);

/* A fault that had no packet to hit is most likely a mistake in its filter. */
void faults_warn_of_unused(const struct faults *faults, struct findings *findings);

#endif

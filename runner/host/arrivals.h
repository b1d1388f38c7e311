/* A Poisson source of an open loop. It lasts for its entry's `count` or `duration`. */
#ifndef IBTWIN_RUNNER_HOST_ARRIVALS_H
#define IBTWIN_RUNNER_HOST_ARRIVALS_H

#include "model/random.h"
#include "runner/host/traffic.h"

/* Embed it. */
struct arrivals {
    struct alarm alarm;
    struct traffic *traffic;
    void (*arrive)(struct arrivals *arrivals);
    gsl_rng *random; /* `arrive` may draw from it too */
    double mean_gap_ps;
    uint64_t left;
    struct arrivals *next;
};

/* Adds a source to the entry. False when memory is out. */
bool arrivals_init(struct arrivals *arrivals, struct traffic *traffic, uint64_t random_key,
                   double mean_gap_ps, void (*arrive)(struct arrivals *arrivals));

/* Starts all of the entry's. */
void arrivals_start(struct traffic *traffic, uint64_t start_ps);

#endif

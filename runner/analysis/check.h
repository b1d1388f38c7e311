/* What can be said of a scenario without simulating it. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CHECK_H
#define IBTWIN_RUNNER_ANALYSIS_CHECK_H

#include "model/error.h"
#include "runner/scenario/description.h"

struct check_results {
    const struct scenario *scenario;
    enum routing_engine routing; /* the engine that made the tables */
    uint64_t unreachable_pairs;  /* ordered pairs of hosts */
    struct findings findings;    /* the caller frees them, also after a failure */
};

/* Refuses what a run would refuse. */
bool check_scenario(const struct scenario *scenario, struct check_results *results,
                    struct error *error);

#endif

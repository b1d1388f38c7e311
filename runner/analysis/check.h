/* What can be said of a scenario without simulating it. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CHECK_H
#define IBTWIN_RUNNER_ANALYSIS_CHECK_H

#include "runner/analysis/check_cabling.h"
#include "runner/analysis/check_routes.h"

struct check_results {
    const struct scenario *scenario;
    struct cabling_health cabling;
    struct route_health routes;
    struct findings findings;
    struct arena arena;
};

/* Refuses what a run would refuse. The caller frees the results, also after a failure. */
bool check_scenario(const struct scenario *scenario, struct check_results *results,
                    struct error *error);
void check_results_free(struct check_results *results);

#endif

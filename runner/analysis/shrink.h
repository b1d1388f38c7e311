/* Cuts a failing run down to the unusual choices that its failure needs. */
#ifndef IBTWIN_RUNNER_ANALYSIS_SHRINK_H
#define IBTWIN_RUNNER_ANALYSIS_SHRINK_H

#include "runner/analysis/explore.h"

enum {
    SHRINK_BUDGET_RUNS = 2000
};

struct shrinking {
    uint64_t run;           /* that the result came from */
    uint64_t choices_found; /* in that run */
    uint64_t trials;
    bool is_cut_short; /* by the budget */
};

/*
 * Afterwards the explorer's latest run is the simplest one found with the group's symptom, and its
 * scenario has that run's seed and script. The script lives in `arena`.
 */
bool shrink_failure(struct explorer *explorer, const struct failure_group *group,
                    struct shrinking *shrinking, struct arena *arena, struct error *error);

#endif

/* Holds a scenario's `expect` against a run's summary. */
#ifndef IBTWIN_RUNNER_SCENARIO_EXPECT_H
#define IBTWIN_RUNNER_SCENARIO_EXPECT_H

#include "runner/scenario/scenario.h"

struct expectation_outcome {
    const char *path;
    bool holds;
    const char *got, *want; /* for people: "98.2", "99 to 100" */
};

/* What a path names in a summary, or NULL. A finding that never came has the count 0. */
const struct cJSON *expect_look_up(const struct cJSON *summary, const char *path_text,
                                   struct arena *arena);

/* One outcome for each expectation, in the scenario's order, allocated in `arena`. */
bool expect_evaluate(const struct scenario *scenario, const struct cJSON *summary,
                     struct arena *arena, struct expectation_outcome **outcomes, size_t *count,
                     struct error *error);

#endif

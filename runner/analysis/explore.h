/* Runs one scenario under many legal timings, and counts what fails. */
#ifndef IBTWIN_RUNNER_ANALYSIS_EXPLORE_H
#define IBTWIN_RUNNER_ANALYSIS_EXPLORE_H

#include "runner/host/launcher.h"
#include "runner/world/world.h"

enum {
    VERDICT_COUNT = VERDICT_TIME_LIMIT + 1,
    FINDING_CODE_BYTES = 48,
    SHRINK_CANDIDATES = 4,
};

/* What tells one way of failing from another. */
struct symptom {
    enum verdict verdict;          /* VERDICT_TIME_LIMIT also for a run that was given up */
    char code[FINDING_CODE_BYTES]; /* of the first error finding, or empty */
};

/* It holds no pointers, so it can pass between processes. */
struct run_outcome {
    uint64_t run; /* from 1 */
    uint64_t choice_count;
    struct symptom symptom;
    bool differs; /* from the usual run */
};

struct explorer {
    struct scenario *scenario; /* each run changes its seed and choices */
    uint64_t given_seed;
    struct choice_plan given_plan;
    struct commands commands; /* which each run starts afresh */
    /* Optional, and asked often. False abandons the work, with no error. */
    bool (*may_go_on)(void *context);
    void *context;

    /* Learnt from the usual run. */
    uint64_t usual_end_ps, usual_events;
    uint64_t longest_delay_ps; /* 0 before it */

    /* The latest run. It has no results if it was given up. */
    struct world *world;
    const struct results *results;
    bool is_abandoned;
};

/* The scenario must outlive it. */
struct explorer explorer_start(struct scenario *scenario);
/* Frees the latest run. The explorer can still be used. */
void explorer_release(struct explorer *explorer);

/* Run 1 is the scenario as given. A run depends on nothing but its number and the given seed. */
bool explorer_run(struct explorer *explorer, uint64_t run, struct run_outcome *outcome,
                  struct error *error);
/* After any explorer_run(): one with this seed and these choices, which the scenario then keeps. */
bool explorer_replay(struct explorer *explorer, uint64_t seed, struct choice_plan plan,
                     struct symptom *symptom, struct error *error);

bool symptoms_match(const struct symptom *a, const struct symptom *b);

/* The runs that fail in one way. */
struct failure_group {
    struct failure_group *next;
    uint64_t count, first_run;
    struct run_outcome simplest[SHRINK_CANDIDATES]; /* by choices, then by run; `count` at most */
};

/* It comes out the same in whatever order the runs are added. Start from a zeroed one. */
struct exploration {
    uint64_t runs, failures, differing_runs;
    uint64_t verdicts[VERDICT_COUNT];
    struct failure_group *groups; /* by first run */
};

/* False when memory is out. */
bool exploration_add(struct exploration *exploration, const struct run_outcome *outcome,
                     struct arena *arena);

#endif

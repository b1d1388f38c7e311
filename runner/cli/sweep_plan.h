/* From a sweep's command line to its cases, with all that can be refused before they run. */
#ifndef IBTWIN_RUNNER_CLI_SWEEP_PLAN_H
#define IBTWIN_RUNNER_CLI_SWEEP_PLAN_H

#include "runner/cli/command.h"
#include "runner/cli/progress.h"
#include "runner/cli/sweep_shard.h"
#include "runner/report/sweep_store.h"
#include "runner/report/sweep_table.h"

struct sweep_plan {
    const struct arguments *arguments;
    struct arena *arena;
    struct progress progress;
    const char *text; /* of the scenario, read once, so that editing it disturbs no sweep */
    const char *folder;
    uint64_t seeds, jobs;
    struct shard shard;
    struct sweep_store store;
    struct sweep_results results; /* this shard's cases: saved, refused or pending */
    struct pending_case {
        struct sweep_case *one;
        const char *path; /* in the store */
    } * pending;
    size_t pending_count, reused_count;
    uint64_t largest_bytes; /* the footprint of a pending case that is not refused for it */
};

/* Set the first three members. It writes nothing. */
bool sweep_plan_make(struct sweep_plan *plan, struct error *error);

struct scenario *sweep_plan_load(const struct sweep_plan *plan, const struct sweep_case *one,
                                 struct error *error);

#endif

/* One run of a scenario, from loading to saving, for the command line and the C API alike. */
#ifndef IBTWIN_RUNNER_API_RUN_H
#define IBTWIN_RUNNER_API_RUN_H

#include "runner/host/launcher.h"
#include "runner/report/trace_limits.h"
#include "runner/scenario/expect.h"
#include "runner/world/world.h"

/* Start from a zeroed one, and set `scenario`, which the run then owns. */
struct run {
    struct scenario *scenario;
    struct world *world;
    struct commands commands;
    bool has_c_programs;

    const struct results *results;
    struct cJSON *summary;
    struct expectation_outcome *outcomes;
    size_t outcome_count;
    struct arena arena;
};

struct run_options {
    const char *folder; /* NULL to write nothing */
    uint32_t traces;
    struct trace_limits limits;
    bool no_report;
    struct trace_hooks hooks;
    /* Optional. Asked with hooks.context just before the results replace those in the folder. */
    bool (*may_commit)(void *context);
};

/* Adds the traces that a list such as "packets,pcap" names. */
bool run_read_traces(const char *list, uint32_t *traces, struct arena *arena, struct error *error);

/* Finds what is still wrong with the input, before anything is written. */
bool run_prepare(struct run *run, const struct program_spec *programs, size_t program_count,
                 struct error *error);

/* The same with real processes. */
bool run_prepare_commands(struct run *run, const struct commands *commands, struct error *error);

/* Only as far as `results`, with their causes and limits. */
bool run_simulate(struct run *run, const struct trace_hooks *hooks, struct error *error);

/* Simulates, holds the summary to `expect`, and saves. A hook that abandons it sets no error. */
bool run_execute(struct run *run, const struct run_options *options, struct error *error);

/* It was not interrupted, and every expectation holds or, without any, the verdict is ok. */
bool run_passed(const struct run *run);

/* Leaves it zeroed. */
void run_free(struct run *run);

#endif

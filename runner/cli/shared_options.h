/* The meaning of the options that several commands take. */
#ifndef IBTWIN_RUNNER_CLI_SHARED_OPTIONS_H
#define IBTWIN_RUNNER_CLI_SHARED_OPTIONS_H

#include "runner/cli/command.h"
#include "runner/scenario/scenario.h"

struct scenario_changes options_scenario_changes(const struct arguments *arguments);

/* --out, or a folder named after the scenario. NULL when memory is out. */
const char *options_result_folder(const struct arguments *arguments, struct arena *arena);

/* From 1 to `most`. A NULL text leaves the count as it is. */
bool options_read_count(const char *text, uint64_t most, uint64_t *count, struct error *error);

/* Lowers `jobs` to the runs of that footprint that memory holds. With --jobs it only warns. */
uint32_t options_jobs_that_fit(const struct arguments *arguments, uint64_t jobs,
                               uint64_t run_bytes);

#endif

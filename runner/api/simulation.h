/* What is behind the handle of ibtwin/simulation.h. */
#ifndef IBTWIN_RUNNER_API_SIMULATION_H
#define IBTWIN_RUNNER_API_SIMULATION_H

#include <locale.h>

#include "ibtwin/simulation.h"
#include "runner/api/run.h"

struct added_set {
    struct added_set *next;
    const char *text; /* "PATH=VALUE" */
};

struct added_program {
    struct added_program *next;
    struct ibtwin_program_attr attr;
};

struct ibtwin_simulation {
    struct arena arena;
    struct error error;
    locale_t c_locale; /* numbers are read and written in it, whatever the caller's is */

    const char *json, *path; /* the file is read if `json` is NULL */
    const char *variant;
    char seed[24];                  /* empty for the scenario's own */
    struct added_set *sets;         /* the latest first */
    struct added_program *programs; /* likewise */
    size_t set_count, program_count;
    struct run_options options;

    bool is_running;
    atomic_bool interrupt;
    struct run run; /* zeroed unless there are results */
};

/* What every call checks first. `is_complete` tells that no pointer it needs is NULL. */
enum ibtwin_status simulation_enter(struct ibtwin_simulation *simulation, const char *call,
                                    bool is_complete);

/* The status that stands for simulation->error. */
enum ibtwin_status simulation_failure(const struct ibtwin_simulation *simulation);
enum ibtwin_status simulation_out_of_memory(struct ibtwin_simulation *simulation);

#endif

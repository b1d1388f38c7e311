/*
 * Describes a simulation, runs it and reads its results. Nothing here prints or exits.
 *
 * Every text and struct that a call is given is copied. Every text that a call gives belongs to the
 * simulation, and lasts until that is run again or freed. No pointer may be NULL unless it says so.
 *
 * Use all simulations from one thread. While one runs, calls on it give IBTWIN_EBUSY.
 */
#ifndef IBTWIN_SIMULATION_H
#define IBTWIN_SIMULATION_H

#include "ibtwin/program.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ibtwin_simulation;

/* Its scenario starts as the empty object. */
enum ibtwin_status ibtwin_simulation_create(struct ibtwin_simulation **simulation);
/* Takes NULL too. */
enum ibtwin_status ibtwin_simulation_free(struct ibtwin_simulation *simulation);

/* Why the latest call failed, until another does: the place, the value and the remedy. */
const char *ibtwin_simulation_error(const struct ibtwin_simulation *simulation);

/*
 * The scenario, as in docs/scenario.md. It is read and checked as a whole by ibtwin_run(). In
 * whatever order these are called, the variant applies first, then each set in turn, then the seed.
 */

/* Either replaces the document. Files that it names are found from the working directory. */
enum ibtwin_status ibtwin_scenario_json(struct ibtwin_simulation *simulation, const char *json);
/* Files that this one names are found from its folder. */
enum ibtwin_status ibtwin_scenario_file(struct ibtwin_simulation *simulation, const char *path);

/* As --set PATH=VALUE: the value is JSON if it parses, and otherwise a string. */
enum ibtwin_status ibtwin_scenario_set(struct ibtwin_simulation *simulation, const char *path,
                                       const char *value);
/* NULL for none. */
enum ibtwin_status ibtwin_scenario_variant(struct ibtwin_simulation *simulation, const char *name);
enum ibtwin_status ibtwin_scenario_seed(struct ibtwin_simulation *simulation, uint64_t seed);

/* Programs. They start at time 0, after the scenario's own, in the order of adding. */

struct ibtwin_program_attr {
    const char *name; /* unlike any other program's, those of the scenario included */
    const char *host;
    ibtwin_program_function *function;
    void *argument;    /* stays the caller's, and may be NULL */
    bool background;   /* the run does not wait for it */
    bool allow_errors; /* its failed calls and completions leave the verdict as it is */
};

/* ibtwin_run() checks the name and the host against the scenario. */
enum ibtwin_status ibtwin_add_program(struct ibtwin_simulation *simulation,
                                      const struct ibtwin_program_attr *attr);

/* Running. */

/*
 * Has each run write a result folder, as --out does; NULL, as at first, writes nothing. `traces` is
 * NULL, or a list as for --trace, such as "packets,pcap".
 */
enum ibtwin_status ibtwin_set_output(struct ibtwin_simulation *simulation, const char *folder,
                                     const char *traces);

/* Each member is the option of its name, and limits nothing if it is 0 or NULL. */
struct ibtwin_trace_limits {
    const char *connection, *host;
    uint64_t from_ps, until_ps;
    uint32_t steps;
};

/* For the traces "ladder" and "perfetto". NULL lifts the limits. ibtwin_run() checks them. */
enum ibtwin_status ibtwin_set_trace_limits(struct ibtwin_simulation *simulation,
                                           const struct ibtwin_trace_limits *limits);

/*
 * Simulates from time 0 to the end, and drops any earlier results. IBTWIN_OK means that there are
 * results, whatever their verdict. IBTWIN_EINVAL is for bad input, and then nothing is written.
 */
enum ibtwin_status ibtwin_run(struct ibtwin_simulation *simulation);

/*
 * Ends the run that is under way, or else the next, with the results so far and the verdict
 * IBTWIN_VERDICT_INTERRUPTED. Alone among these calls, it may come from a signal handler, another
 * thread or a program.
 */
enum ibtwin_status ibtwin_interrupt(struct ibtwin_simulation *simulation);

/* Results of the latest run. Without any, these give IBTWIN_EINVAL. */

enum ibtwin_verdict {
    IBTWIN_VERDICT_OK,
    IBTWIN_VERDICT_ASSERTION_FAILED,
    IBTWIN_VERDICT_ERROR,
    IBTWIN_VERDICT_DEADLOCK,
    IBTWIN_VERDICT_LIVELOCK,
    IBTWIN_VERDICT_TIME_LIMIT,
    IBTWIN_VERDICT_INTERRUPTED,
};

enum ibtwin_status ibtwin_result_verdict(struct ibtwin_simulation *simulation,
                                         enum ibtwin_verdict *verdict);
/* Whether every expectation held or, where there are none, the verdict is ok. Never if interrupted.
 */
enum ibtwin_status ibtwin_result_passed(struct ibtwin_simulation *simulation, bool *passed);

/*
 * A value of the summary, by a path as in `expect`, such as "totals.packets". IBTWIN_ENOENT if
 * there is none, and IBTWIN_EINVAL if it is no number.
 */
enum ibtwin_status ibtwin_result_number(struct ibtwin_simulation *simulation, const char *path,
                                        double *number);
/* A string as it is, and any other value as JSON. */
enum ibtwin_status ibtwin_result_text(struct ibtwin_simulation *simulation, const char *path,
                                      const char **text);
/* The bytes of summary.json. */
enum ibtwin_status ibtwin_result_json(struct ibtwin_simulation *simulation, const char **json);

struct ibtwin_finding {
    const char *code;
    const char *severity; /* "error", "warning" or "note" */
    const char *message, *remedy;
};

struct ibtwin_expectation {
    const char *path;
    const char *got, *want; /* for people to read */
    bool holds;
};

/* These count from 0, and give IBTWIN_ENOENT after the last. */
enum ibtwin_status ibtwin_result_finding(struct ibtwin_simulation *simulation, size_t index,
                                         struct ibtwin_finding *finding);
enum ibtwin_status ibtwin_result_expectation(struct ibtwin_simulation *simulation, size_t index,
                                             struct ibtwin_expectation *expectation);

#ifdef __cplusplus
}
#endif

#endif

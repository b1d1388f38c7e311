/* What programs, and the connections and adapters that they use, leave for the summary. */
#ifndef IBTWIN_RUNNER_HOST_SOFTWARE_RESULTS_H
#define IBTWIN_RUNNER_HOST_SOFTWARE_RESULTS_H

#include "ibtwin/verbs_types.h"
#include "model/series.h"

/* Each list is in the order in which its items came to be. */

struct measure_result {
    struct measure_result *next;
    const char *name;
    struct histogram latency_ps;
    uint64_t first_start_ps, last_end_ps; /* `per_second` is the count over this span */
};

struct variable_result {
    struct variable_result *next;
    const char *name;
    int64_t value;
};

struct host_result {
    struct variable_result *variables;
    double cpu_busy;
};

struct qp_result {
    struct qp_result *next;
    const char *connection; /* no two have the same connection and host */
    uint32_t host;
    enum ibtwin_qp_state state;
    enum ibtwin_wc_status first_error; /* IBTWIN_WC_SUCCESS if there was none */
};

struct event_result {
    struct event_result *next;
    uint64_t time_ps;
    uint32_t host;
    enum ibtwin_event_type event;
    const char *connection; /* NULL unless it is about a QP */
};

/* The connections of one scenario entry, both ways together. */
struct connection_series {
    struct connection_series *next;
    const char *name;
    struct series series;
};

enum process_outcome {
    PROCESS_NOT_STARTED,
    PROCESS_RUNNING, /* when the run ended */
    PROCESS_EXITED,
    PROCESS_SIGNALLED,
    PROCESS_HOST_KILLED,
};

enum {
    OUTPUT_TAIL_BYTES = 2048
};

/* The last that was written to a stream. */
struct output_tail {
    char bytes[OUTPUT_TAIL_BYTES];
    size_t count;
    bool is_cut;
};

/* One for each command of `ibtwin exec`. */
struct process_result {
    const char *name, *command;
    uint32_t host;
    enum process_outcome outcome;
    int32_t status;              /* of its exit, or the number of the signal */
    char signal[24];             /* such as "SIGSEGV", if one ended it */
    uint64_t start_ps, end_ps;   /* the first is TIME_NEVER until it starts */
    struct output_tail tails[2]; /* of standard output and error */
};

struct software_results {
    struct process_result *processes;
    uint32_t process_count;
    uint32_t program_count;
    uint32_t finished_programs; /* not counting the threads of real processes */
    uint64_t completions, failed_completions;
    struct host_result *hosts; /* one for each */
    struct measure_result *measures;
    struct qp_result *queue_pairs;
    struct event_result *events;
    struct connection_series *series;
};

#endif

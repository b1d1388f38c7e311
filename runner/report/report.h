/* Writes a run's result folder. Nothing appears in it until report_commit(). */
#ifndef IBTWIN_RUNNER_REPORT_REPORT_H
#define IBTWIN_RUNNER_REPORT_REPORT_H

#include "runner/report/tables.h"
#include "runner/report/trace_limits.h"

/* The files that are written only on request. A set of them has bit (1 << kind) for each. */
enum trace_kind {
    TRACE_PACKETS,
    TRACE_PCAP,
    TRACE_LADDER,
    TRACE_PERFETTO,
    TRACE_KIND_COUNT,
};

extern const char *const trace_kind_names[TRACE_KIND_COUNT];

struct report;

/*
 * Before the run, so that a folder that cannot be written costs no simulation. `software` says
 * whether there are programs, for completions.csv, and processes, for their output.
 */
struct report *report_begin(const struct scenario *scenario,
                            const struct software_results *software, const char *folder,
                            uint32_t traces, bool has_page, struct error *error);

/* Before report_hooks(). With `tries_ladder`, a small run gets a ladder even if none was asked for.
 */
bool report_begin_pictures(struct report *report, const struct trace_limits *limits,
                           bool tries_ladder, struct error *error);
/* Before report_write(). It gives `run` its ladder. */
bool report_end_pictures(struct report *report, struct finished_run *run, struct error *error);

/*
 * The hooks for world_run(). They write the traces, and then call `others`, which is copied and may
 * be NULL. They abandon the run, with `error` set, once a trace cannot be written.
 */
struct trace_hooks report_hooks(struct report *report, const struct trace_hooks *others,
                                struct error *error);

bool report_write(struct report *report, const struct finished_run *run, struct error *error);
bool report_commit(struct report *report, struct error *error);

/* Without a commit, it leaves no trace on the disk. */
void report_free(struct report *report);

#endif

/* The part of a run that the ladder and the Perfetto trace show. */
#ifndef IBTWIN_RUNNER_REPORT_TRACE_LIMITS_H
#define IBTWIN_RUNNER_REPORT_TRACE_LIMITS_H

#include "model/error.h"
#include "model/happening.h"
#include "runner/scenario/description.h"

enum {
    LADDER_MAX_STEPS = 500
};

/* A zeroed one limits nothing. */
struct trace_limits {
    const char *connection; /* or a traffic entry */
    const char *host;
    uint64_t from_ps, until_ps;
    uint32_t steps; /* for the ladder alone */
};

/* `has_c_programs` lets any connection pass, since they name their QPs as they run. */
bool trace_limits_check(const struct trace_limits *limits, const struct scenario *scenario,
                        bool has_c_programs, struct error *error);

/* The limits as they are applied. */
struct trace_filter {
    const char *connection;
    uint32_t host; /* or NO_NODE */
    uint64_t from_ps, until_ps;
};

struct trace_filter trace_filter_of(const struct trace_limits *limits,
                                    const struct topology *topology);

/* Whatever its time. One that belongs to no connection passes that test. */
bool trace_filter_admits(const struct trace_filter *filter, const struct happening *happening);

#endif

/* trace.json, in the Chrome trace format that Perfetto opens. It is written as the run goes. */
#ifndef IBTWIN_RUNNER_REPORT_PERFETTO_H
#define IBTWIN_RUNNER_REPORT_PERFETTO_H

#include <stdio.h>

#include "runner/report/trace_limits.h"
#include "runner/world/world.h"

struct perfetto;

/* NULL when memory is out. The caller checks the stream for errors. */
struct perfetto *perfetto_begin(FILE *stream, const struct topology *topology,
                                const struct trace_limits *limits);

/* Returns whether it wants to hear more. */
bool perfetto_record(struct perfetto *perfetto, const struct happening *happening);

/* False if memory ran out at any time. */
bool perfetto_finish(struct perfetto *perfetto, const struct results *results);
void perfetto_free(struct perfetto *perfetto);

#endif

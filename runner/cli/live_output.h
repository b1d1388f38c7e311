/* Shows what processes write, a line at a time, after the name of their host. */
#ifndef IBTWIN_RUNNER_CLI_LIVE_OUTPUT_H
#define IBTWIN_RUNNER_CLI_LIVE_OUTPUT_H

#include <stdio.h>

#include "model/trace.h"
#include "runner/host/process/command_line.h"

struct live_output;

/* Standard output goes to `stream`, and standard error to ours. NULL when memory is out. */
struct live_output *live_output_create(const struct command_line *lines, uint32_t count,
                                       FILE *stream, struct arena *arena);
void live_output_show(struct live_output *output, const struct output_record *record);

#endif

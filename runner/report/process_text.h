/* Real processes, for people. */
#ifndef IBTWIN_RUNNER_REPORT_PROCESS_TEXT_H
#define IBTWIN_RUNNER_REPORT_PROCESS_TEXT_H

#include <stdio.h>

#include "runner/host/software_results.h"

/* Such as "exited with status 1". */
struct outcome_text {
    char text[48];
};
struct outcome_text process_outcome_text(const struct process_result *process);

/* One line of output, after its host's name unless that is NULL. It may hold any bytes. */
void process_print_line(FILE *stream, const char *host, const char *bytes, size_t count);
/* The end of what it wrote: standard output, and then standard error. */
void process_print_tail(FILE *stream, const char *host, const struct process_result *process);

#endif

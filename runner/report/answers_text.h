/* The part of the printed summary that says what limited a run. */
#ifndef IBTWIN_RUNNER_REPORT_ANSWERS_TEXT_H
#define IBTWIN_RUNNER_REPORT_ANSWERS_TEXT_H

#include <stdio.h>

#include "runner/analysis/limit.h"
#include "runner/world/world.h"

void answers_print(FILE *stream, const struct results *results);

/* One line: how busy it is, and with whose packets. */
void answers_print_link(FILE *stream, const struct scenario *scenario,
                        const struct busy_link *link);

#endif

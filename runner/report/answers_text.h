/* The part of the printed summary that says what limited a run. */
#ifndef IBTWIN_RUNNER_REPORT_ANSWERS_TEXT_H
#define IBTWIN_RUNNER_REPORT_ANSWERS_TEXT_H

#include <stdio.h>

#include "runner/analysis/limit.h"
#include "runner/world/world.h"

/* False for a run that broke or stalled, whose limits say nothing of the fabric. */
bool answers_are_telling(const struct results *results);

void answers_print(FILE *stream, const struct results *results);

/* A line on what held an entry, and one on its tail if that is notable. */
void answers_print_limit(FILE *stream, const struct results *results, uint32_t entry);
void answers_print_tail(FILE *stream, const struct results *results, uint32_t entry);

/* One line: how busy it is, and with whose packets. */
void answers_print_link(FILE *stream, const struct scenario *scenario,
                        const struct busy_link *link);
/* The second half of that line. */
void answers_print_users(FILE *stream, const struct scenario *scenario,
                         const struct busy_link *link);

#endif

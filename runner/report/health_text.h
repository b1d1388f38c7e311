/* The figures of a fabric's health, for the terminal. */
#ifndef IBTWIN_RUNNER_REPORT_HEALTH_TEXT_H
#define IBTWIN_RUNNER_REPORT_HEALTH_TEXT_H

#include <stdio.h>

#include "runner/analysis/check.h"

void health_print(FILE *stream, const struct check_results *results);

#endif

/* A run's results for people to read. Each part stays short, however large the scenario is. */
#ifndef IBTWIN_RUNNER_REPORT_TERMINAL_H
#define IBTWIN_RUNNER_REPORT_TERMINAL_H

#include <stdio.h>

#include "runner/analysis/check.h"
#include "runner/scenario/expect.h"
#include "runner/world/world.h"

/* The verdict with its errors, the fabric, the traffic, the programs and the other findings. */
void terminal_print_results(FILE *stream, const struct results *results);

void terminal_print_check(FILE *stream, const struct check_results *results);

/* One line each. */
void terminal_print_verdict(FILE *stream, const struct results *results);
void terminal_print_packets(FILE *stream, const struct totals *totals);
void terminal_print_fabric(FILE *stream, const struct topology *topology,
                           enum routing_engine routing);

size_t expectations_failed(const struct expectation_outcome *outcomes, size_t count);

/* How many hold, and each that does not. Nothing if there are none. */
void terminal_print_expectations(FILE *stream, const struct expectation_outcome *outcomes,
                                 size_t count);

#endif

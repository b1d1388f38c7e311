/* What a calibration tells its user. */
#ifndef IBTWIN_RUNNER_REPORT_CALIBRATION_TEXT_H
#define IBTWIN_RUNNER_REPORT_CALIBRATION_TEXT_H

#include <stdio.h>

#include "runner/analysis/calibration.h"

void calibration_print_notes(FILE *stream, const struct measurements *measurements);

/* The residuals, and what they determined. False when memory is out. */
bool calibration_print(FILE *stream, const struct calibration *calibration, struct arena *arena);

#endif

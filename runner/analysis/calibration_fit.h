/* Turns an adapter's knobs until the model gives the measured figures. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CALIBRATION_FIT_H
#define IBTWIN_RUNNER_ANALYSIS_CALIBRATION_FIT_H

#include "runner/analysis/calibration_adapter.h"

enum {
    MOST_FITTED_ROWS = 160
};

/* What the model gives for a row with this adapter. */
bool trial_measure(const struct trial_adapter *adapter, const struct bench *bench,
                   const struct residual *row, double *value, struct error *error);

/* Also says what the rows tell of each knob. One that they do not depend on stays at 0. */
bool fit_knobs(struct trial_adapter *adapter, const struct bench *bench,
               const struct residual *rows, size_t row_count, enum evidence evidence[KNOB_COUNT],
               struct error *error);

#endif

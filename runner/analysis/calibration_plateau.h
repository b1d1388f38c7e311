/* Finds what in a host explains its bandwidth for large messages, where the link does not. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CALIBRATION_PLATEAU_H
#define IBTWIN_RUNNER_ANALYSIS_CALIBRATION_PLATEAU_H

#include "runner/analysis/calibration_adapter.h"

/* Links of one generation agree within 1%, so a plateau that is further off is the host's. */
#define PLATEAU_TOLERANCE 0.025

/* What a measured or modelled value of the row amounts to. */
double residual_gbps(const struct residual *row, double value);

/* The messages that a QP of a bandwidth test may have in flight. */
uint64_t header_window(const struct perftest_header *header);

/* Whether so much is in flight that delays no longer count. */
bool shows_plateau(const struct residual *row);

/*
 * Gives the adapter another slot, another cost of strict ordering, or a limit on the path to
 * memory, and notes which. The fit could find none of them: a limit that does not bind has no
 * slope.
 */
bool explain_plateau(struct trial_adapter *adapter, const struct bench *bench,
                     const struct calibration *calibration, struct measurements *measurements,
                     struct arena *arena, struct error *error);

#endif

/* Fits an adapter to perftest results, by repeating those tests in the simulator. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CALIBRATION_H
#define IBTWIN_RUNNER_ANALYSIS_CALIBRATION_H

#include "hca/profiles/profile.h"
#include "runner/analysis/calibration_bench.h"

enum {
    FITTED_KEY_COUNT = 15 /* the keys of `hca` that a fit may scale */
};

enum evidence {
    EVIDENCE_NONE,     /* no result depends on it, and it keeps the base's value */
    EVIDENCE_INDIRECT, /* the results fix only a sum, which is shared out as in the base */
    EVIDENCE_DIRECT,
};

struct fitted_figure {
    const char *key;
    const char *base, *fitted; /* with their units */
    enum evidence evidence;
};

struct residual {
    const struct measured_series *series;
    const struct measured_point *point;
    double base, fitted; /* what the model gives with each adapter */
};

/* Whether the cost of a message decides the result, and not that of its bytes. */
static inline bool residual_is_small(const struct residual *row)
{
    return row->point->size_bytes <= 512;
}

struct calibration {
    const char *hca; /* JSON, on one line */
    struct fitted_figure figures[FITTED_KEY_COUNT];
    size_t figure_count;
    struct residual *residuals; /* those of a series are adjacent */
    size_t residual_count;
};

/*
 * A series that the model refuses is noted in `measurements` and left out. It is an error if none
 * remains, or if a result is more than the link can carry. The calibration lives in the arena.
 */
bool calibrate(struct calibration *calibration, struct measurements *measurements,
               const struct hca_profile *base, const struct bench *bench, struct arena *arena,
               struct error *error);

#endif

/* An estimate in the shape of a run's summary, and for people to read. */
#ifndef IBTWIN_RUNNER_REPORT_ESTIMATE_REPORT_H
#define IBTWIN_RUNNER_REPORT_ESTIMATE_REPORT_H

#include <stdio.h>

#include "runner/analysis/estimate.h"
#include "runner/scenario/expect.h"

struct estimate_report {
    const struct estimate *estimate;
    struct cJSON *summary;
    /* The expectations of figures that an estimate has, and the paths of the others. */
    struct expectation_outcome *outcomes;
    const char **unchecked;
    size_t outcome_count, unchecked_count;
};

/* Give `summary` to summary_free() either way. The rest lives in the arena. */
bool estimate_report_create(struct estimate_report *report, const struct estimate *estimate,
                            struct arena *arena, struct error *error);

void estimate_print(FILE *stream, const struct estimate_report *report);

#endif

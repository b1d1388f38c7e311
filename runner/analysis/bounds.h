/* The best that each traffic entry could do on its routes if it were alone. */
#ifndef IBTWIN_RUNNER_ANALYSIS_BOUNDS_H
#define IBTWIN_RUNNER_ANALYSIS_BOUNDS_H

#include "runner/analysis/answers.h"
#include "runner/analysis/flow_paths.h"

/* Fills in `bound_gbps` and `unloaded_ps` of each entry. False when memory is out. */
bool bounds_find(struct answers *answers, const struct flow_paths *paths, struct arena *scratch);

#endif

/* Lists the links that matter, and who used each. */
#ifndef IBTWIN_RUNNER_ANALYSIS_BUSY_LINKS_H
#define IBTWIN_RUNNER_ANALYSIS_BUSY_LINKS_H

#include "runner/analysis/answers.h"
#include "runner/analysis/flow_paths.h"

/* For answers whose entries and victims are known. False when memory is out. */
bool busy_links_find(struct answers *answers, struct flow_paths *paths, struct arena *arena);

#endif

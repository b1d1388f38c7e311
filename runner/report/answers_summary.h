/* The parts of summary.json that say what limited a run. */
#ifndef IBTWIN_RUNNER_REPORT_ANSWERS_SUMMARY_H
#define IBTWIN_RUNNER_REPORT_ANSWERS_SUMMARY_H

#include "runner/report/branch.h"
#include "runner/world/world.h"

/* These add nothing for results that have no answers. */
void summary_add_limit(struct branch object, const struct results *results, uint32_t entry);
void summary_add_links(struct branch root, const struct results *results);

#endif

/* The parts of summary.json that say what limited a run. */
#ifndef IBTWIN_RUNNER_REPORT_ANSWERS_SUMMARY_H
#define IBTWIN_RUNNER_REPORT_ANSWERS_SUMMARY_H

#include "runner/analysis/limit.h"
#include "runner/report/branch.h"
#include "runner/world/world.h"

/* These add nothing for results that have no answers. */
void summary_add_limit(struct branch object, const struct results *results, uint32_t entry);
void summary_add_links(struct branch root, const struct results *results);

/* The parts that an estimate has too. */
void summary_add_limit_at(struct branch object, enum limit limit, const char *place);
void summary_add_busiest(struct branch root, const struct scenario *scenario,
                         const struct busy_link *links, uint32_t count);

#endif

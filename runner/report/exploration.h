/* What exploring found: as JSON, as a result folder, and for people. */
#ifndef IBTWIN_RUNNER_REPORT_EXPLORATION_H
#define IBTWIN_RUNNER_REPORT_EXPLORATION_H

#include <stdio.h>

#include "runner/analysis/shrink.h"
#include "runner/scenario/vary.h"

/* One combination. If it has failures, its scenario has the shrunk one's seed and choices. */
struct explored_case {
    struct explorer explorer;
    struct exploration found;
    struct shrinking shrinking;
    const char *file_name; /* NULL without a failure */
};

struct exploration_report {
    struct vary_grid grid;
    struct explored_case *cases;
    const struct explored_case *first_failing; /* which still has its run; or NULL */
    const char *folder;
    const char *page; /* of that run; or NULL */
};

/* The name of the first case's replay. */
extern const char failing_file_name[];

/* NULL when memory is out. */
struct cJSON *exploration_summary(const struct exploration_report *report, struct arena *arena);

/* Finds out early, and with nothing written, whether the folder can take the results. */
bool exploration_check_folder(const char *path, bool has_page, struct error *error);
bool exploration_save(const struct exploration_report *report, const struct cJSON *summary,
                      struct arena *arena, struct error *error);

void exploration_print(FILE *stream, const struct exploration_report *report);

#endif

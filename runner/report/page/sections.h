/* The sections of a run's page. One that has nothing to show writes nothing. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_SECTIONS_H
#define IBTWIN_RUNNER_REPORT_PAGE_SECTIONS_H

#include "runner/report/page/html.h"
#include "runner/report/tables.h"

enum {
    MOST_TABLE_ROWS = 64
};

void section_stall(struct html *html, const struct results *results);
void section_limits(struct html *html, const struct results *results);
void section_over_time(struct html *html, const struct results *results);
void section_topology(struct html *html, const struct finished_run *run);

#endif

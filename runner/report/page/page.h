/* report.html: one file that needs no network, for a run or for a sweep. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_PAGE_H
#define IBTWIN_RUNNER_REPORT_PAGE_PAGE_H

#include "runner/report/sweep_table.h"
#include "runner/report/tables.h"

#define PAGE_FILE_NAME "report.html"

/* These return false when memory is out. */
bool page_write_run(FILE *stream, const struct finished_run *run);
bool page_write_sweep(FILE *stream, const struct sweep_table *table);

#endif

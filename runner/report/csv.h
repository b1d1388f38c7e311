/* The one CSV writer: RFC 4180 quoting, LF line ends, and fast enough for a row per packet. */
#ifndef IBTWIN_RUNNER_REPORT_CSV_H
#define IBTWIN_RUNNER_REPORT_CSV_H

#include "runner/report/result_folder.h"

enum {
    CSV_BUFFER_BYTES = 32 * 1024
};

struct csv {
    struct result_file *file;
    bool row_begun;
    size_t used_bytes;
    char buffer[CSV_BUFFER_BYTES];
};

/* `header` is the first row as it will appear. A failed write shows when the file is closed. */
void csv_begin(struct csv *csv, struct result_file *file, const char *header);

/* Text that a spreadsheet would take for a formula gets an apostrophe in front. */
void csv_text(struct csv *csv, const char *text);
void csv_integer(struct csv *csv, uint64_t value);
/* A rate or a share, rounded as figure_text() does. */
void csv_figure(struct csv *csv, double value);
/* An amount that is not negative, to three decimals at most. */
void csv_decimal(struct csv *csv, double value);
/* In nanoseconds, with as many decimals as keep it exact. */
void csv_time_ns(struct csv *csv, uint64_t time_ps);
void csv_empty(struct csv *csv);
void csv_end_row(struct csv *csv);

void csv_flush(struct csv *csv);

#endif

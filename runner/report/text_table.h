/* A few rows for the terminal, with each column as wide as its widest cell. */
#ifndef IBTWIN_RUNNER_REPORT_TEXT_TABLE_H
#define IBTWIN_RUNNER_REPORT_TEXT_TABLE_H

#include <stdio.h>

#include "model/base.h"

enum {
    TEXT_TABLE_ENTRIES = 8, /* rows under the heading */
    TEXT_TABLE_FIGURES = 6,
};

struct text_table {
    size_t row_count;
    struct text_row {
        const char *name; /* the user's text */
        size_t figure_count;
        char figures[TEXT_TABLE_FIGURES][32];
    } rows[1 + TEXT_TABLE_ENTRIES];
};

/* `headings` ends with NULL, and its first stands over the names. */
void text_table_begin(struct text_table *table, const char *const *headings);
void text_table_add_row(struct text_table *table, const char *name);
void text_table_add_figure(struct text_table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/* After an empty line; nothing if there are no entries. Says how many of them it left out. */
void text_table_print(const struct text_table *table, FILE *stream, size_t entry_count);

#endif

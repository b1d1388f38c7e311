/* A sweep's cases, the table that they make, and the ways to write that. */
#ifndef IBTWIN_RUNNER_REPORT_SWEEP_TABLE_H
#define IBTWIN_RUNNER_REPORT_SWEEP_TABLE_H

#include <stdio.h>

#include "runner/scenario/requirement.h"
#include "runner/scenario/vary.h"

/* One combination with one seed. */
struct sweep_case {
    size_t combination;
    uint64_t seed;
    cJSON *summary;    /* or else */
    const char *error; /* why it was refused, or how it crashed */
    bool passes;       /* set by sweep_table_build() */
};

struct sweep_results {
    struct vary_grid grid;
    struct requirement *requirements;
    size_t requirement_count;
    struct sweep_case *cases; /* in the order of their combinations */
    size_t case_count;
    bool is_shard; /* other cases are elsewhere, so none can be called the cheapest */
};

/* Those between the first and the last are shown if there is room, the later ones first. */
enum prominence {
    PROMINENCE_DETAIL,
    PROMINENCE_HEADLINE,
    PROMINENCE_LIMIT,
    PROMINENCE_CAUSE,     /* of a figure that is required */
    PROMINENCE_RATE,      /* of an entry of which nothing is required */
    PROMINENCE_ESSENTIAL, /* needed to read the answer */
};

/* One value of the summaries. */
struct sweep_column {
    const char *path_text;
    struct path path;
    enum prominence prominence;
};

/* That value over the seeds of one combination. */
struct sweep_cell {
    size_t count; /* of the seeds that gave a number */
    double min, mean, max;
    const char *words; /* the different ones joined by "/", or NULL */
};

struct sweep_row {
    size_t combination;
    const struct sweep_case *cases;
    size_t case_count, error_count, pass_count;
    const char *verdicts;     /* those other than ok, joined by "/", or NULL */
    double switches, cables;  /* the most among its seeds */
    struct sweep_cell *cells; /* one for each column */
};

struct sweep_table {
    const struct sweep_results *results;
    struct sweep_column *columns;
    size_t column_count;
    struct sweep_row *rows;
    size_t row_count, passing_row_count;
    /* With requirements: the passing row with the fewest switches, then cables. Else NULL. */
    const struct sweep_row *cheapest;
};

/* False when memory is out. */
bool sweep_table_build(struct sweep_table *table, struct sweep_results *results,
                       struct arena *arena);

/* NULL if the case has none. */
const cJSON *sweep_case_value(const struct sweep_case *one, const struct sweep_column *column);

static inline bool sweep_row_passes(const struct sweep_row *row)
{
    return row->pass_count == row->case_count;
}

bool sweep_column_is_at(const struct sweep_column *column, const struct path *path);
/* Then its unit is the nanosecond. */
bool sweep_column_is_time(const struct sweep_column *column);

enum {
    SWEEP_HEADING_LINES = 2 /* whose value it is, and which */
};

/* A column as people see it: its heading, and then a line for each row. */
struct text_column {
    const char **lines;
    size_t width;
    enum prominence prominence;
    bool is_numeric, is_shown;
};

/* Those that fit in `width` characters are shown. */
const struct text_column *sweep_text_columns(const struct sweep_table *table, size_t width,
                                             size_t *count, struct arena *arena);

/* Leaves out headlines that do not fit in `width` characters. False when memory is out. */
bool sweep_print(FILE *stream, const struct sweep_table *table, size_t width, struct arena *arena);
void sweep_print_answer(FILE *stream, const struct sweep_table *table);
void sweep_print_errors(FILE *stream, const struct sweep_table *table);
void sweep_print_warnings(FILE *stream, const struct sweep_table *table);

/* What --json prints. NULL when memory is out. */
cJSON *sweep_summary(const struct sweep_table *table, struct arena *arena);

/* Whether sweep.csv, and the page if it is wanted, could be written there. */
bool sweep_check_folder(const char *path, bool has_page, struct error *error);
bool sweep_save(const struct sweep_table *table, const char *path, bool has_page,
                struct arena *arena, struct error *error);

#endif

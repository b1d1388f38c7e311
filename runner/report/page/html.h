/* The frame of a page, and the small parts that all pages share. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_HTML_H
#define IBTWIN_RUNNER_REPORT_PAGE_HTML_H

#include "model/arena.h"
#include "runner/report/figure.h"
#include "runner/report/markup.h"

/* Running out of memory shows in `arena.failed`, and leaves parts of the page out. */
struct html {
    FILE *stream;
    struct arena arena;
};

struct html html_begin(FILE *stream, const char *title, const char *description);
/* False if memory ran out at any point. */
bool html_end(struct html *html);

void html_begin_section(struct html *html, const char *id, const char *heading);
void html_end_section(struct html *html);

/* The headings are joined by "|". Those of figures start with ">", and stand to the right. */
void html_begin_table(struct html *html, const char *headings);
void html_end_table(struct html *html);
void html_figure_cell(struct html *html, const char *text);
void html_count_cell(struct html *html, uint64_t count);
/* A bar and a percentage. */
void html_share_cell(struct html *html, double share);

/*
 * Takes what `print` writes for a terminal into the page as text, between the markup `before` and
 * `after`. If it writes nothing, they are left out too.
 */
void html_quote(struct html *html, const char *before, void (*print)(FILE *, const void *),
                const void *subject, const char *after);

/* "97%", and with more decimals if it is small. */
struct figure_text percent_text(double share);

#endif

/* Lines over two axes, as SVG with a legend. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_CHART_H
#define IBTWIN_RUNNER_REPORT_PAGE_CHART_H

#include "runner/report/page/axis.h"
#include "runner/report/page/html.h"

enum {
    CHART_COLOURS = 8,
    CHART_STYLES = 3 * CHART_COLOURS, /* each colour in three kinds of dash */
};

enum chart_mark {
    MARK_NONE,
    MARK_DOT,
    MARK_CROSS,
    MARK_RINGED_DOT,
};

struct chart_point {
    double x, y;
    double low, high; /* the spread around y */
    enum chart_mark mark;
    bool follows_gap;
    const char *tip; /* for a mark; or NULL */
};

struct chart_line {
    const char *name; /* NULL to leave it out of the legend */
    uint32_t style;
    struct chart_point *points;
    size_t count;
};

/* A level to compare the lines with. */
struct chart_rule {
    double y;
    const char *label;
};

struct chart {
    const char *title, *note;
    struct axis x, y;
    bool is_stepped; /* a point's y holds back to the x of the one before */
    bool has_spread;
    const struct chart_line *lines;
    size_t line_count;
    const struct chart_rule *rules;
    size_t rule_count;
};

/* Nothing if it has no points. Charts stand side by side within <div class="charts">. */
void chart_write(struct html *html, struct chart *chart);

#endif

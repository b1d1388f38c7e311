/* A chart's axis: its range, its ticks, and where a value lies on it. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_AXIS_H
#define IBTWIN_RUNNER_REPORT_PAGE_AXIS_H

#include "model/base.h"
#include "runner/report/figure.h"

enum axis_unit {
    UNIT_PLAIN,
    UNIT_NS,
    UNIT_SHARE,
};

enum axis_scale {
    SCALE_LINEAR,
    SCALE_LOG,
    SCALE_FITTING, /* logarithmic if the values span a wide range */
};

struct tick {
    double value;
    const char *label;
};

struct axis {
    const char *title;
    enum axis_unit unit;
    enum axis_scale scale;
    const struct tick *given_ticks; /* by rising value; NULL for round ones */
    size_t tick_count;

    bool has_values;
    double least, most, least_positive;
    double round_ticks[32];
};

void axis_include(struct axis *axis, double value);
/* After all values: settles the scale, the ends and the ticks. */
void axis_fit(struct axis *axis);

/* From 0 to 1. */
double axis_place(const struct axis *axis, double value);

struct figure_text axis_text(enum axis_unit unit, double value);

#endif

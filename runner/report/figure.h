/* How rates and shares are rounded, so that every file gives the same number. */
#ifndef IBTWIN_RUNNER_REPORT_FIGURE_H
#define IBTWIN_RUNNER_REPORT_FIGURE_H

#include <stdio.h>

struct figure_text {
    char text[32];
};

/* Six significant digits, exactly as "%.6g" gives them. */
struct figure_text figure_text(double value);

/* Four digits, and no exponent for the total of a large fabric. */
static inline struct figure_text rate_text(double gbps)
{
    struct figure_text result;
    snprintf(result.text, sizeof result.text, gbps < 1000 ? "%.4g" : "%.0f", gbps);
    return result;
}

#endif

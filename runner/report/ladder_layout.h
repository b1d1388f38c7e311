/* Where the parts of a ladder stand in the picture, in pixels. */
#ifndef IBTWIN_RUNNER_REPORT_LADDER_LAYOUT_H
#define IBTWIN_RUNNER_REPORT_LADDER_LAYOUT_H

#include "runner/report/ladder_model.h"

enum {
    LADDER_FONT_PX = 14,
    LADDER_ROW_PX = 23,
    LADDER_BORDER_PX = 16,
    LADDER_TOP_PX = 56,    /* where the lifelines start */
    LADDER_INDENT_PX = 12, /* between a lifeline, its times and their notes */
    LADDER_PAUSE_PX = 26,
    LADDER_MAX_POINTS = 4 * LADDER_MAX_STEPS,
};

struct spot {
    double x, y;
};

struct stroke {
    struct spot from, to;
};

/* The first lifeline has its times and notes in the left margin, and all others in the right. */
struct ladder_row {
    double y;
    bool has_note, shares_row;
};

struct ladder_arrow {
    struct stroke first, last; /* a fold's edges */
    struct stroke middle;      /* which the label follows */
    struct stroke label;       /* through the middle of its letters */
};

struct ladder_layout {
    const struct ladder *ladder;
    double left_x, right_x, gap, clock_width;
    double bottom_y; /* of the lifelines */
    double width, height;
    struct ladder_row rows[LADDER_MAX_POINTS]; /* one for each point */
    double pause_y[LADDER_MAX_POINTS];
    struct ladder_arrow arrows[LADDER_MAX_STEPS];
};

void ladder_lay_out(struct ladder_layout *layout, const struct ladder *ladder);

static inline double ladder_x(const struct ladder_layout *layout, uint32_t lifeline)
{
    return layout->left_x + lifeline * layout->gap;
}

/* For an entry that is one of the points. */
const struct ladder_row *ladder_row_of(const struct ladder_layout *layout, uint32_t entry);

/* A step's notes as the margins have them: what became of a packet that never arrives is said at
 * its start. */
struct ladder_script ladder_margin_script(const struct ladder *ladder,
                                          const struct ladder_step *step);

/* Errs on the wide side, since the viewer chooses the font. */
double ladder_text_px(const char *text);

#endif

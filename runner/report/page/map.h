/* A fabric's picture, with each link in the colour of one figure. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_MAP_H
#define IBTWIN_RUNNER_REPORT_PAGE_MAP_H

#include "runner/report/page/html.h"
#include "runner/report/page/layout.h"

enum {
    MAP_PINS = 8, /* at most */
};

enum heat {
    HEAT_LOAD,
    HEAT_STALLS,
    HEAT_COUNT,
};

struct ranked_link {
    double share;
    uint32_t link;
};

struct map {
    const struct layout *layout;
    const double *shares[HEAT_COUNT]; /* of the run, for each link */
    enum heat heat;
    const struct ranked_link *hottest; /* every link whose share is not 0, by falling share */
    uint32_t hot_count;
    uint32_t pin_count; /* the first of them, which are numbered in the picture */
};

/* With its legend, and a note on whatever it leaves out. */
void map_write(struct html *html, const struct map *map);

#endif

/* Where the nodes and links of a fabric stand in its picture. */
#ifndef IBTWIN_RUNNER_REPORT_PAGE_LAYOUT_H
#define IBTWIN_RUNNER_REPORT_PAGE_LAYOUT_H

#include "fabric/topology/tiers.h"
#include "runner/report/figure.h"

#define LAYOUT_WIDTH 1140.0
#define LAYOUT_LEFT 84.0 /* leaves room for the names of the rows */
#define LAYOUT_RIGHT (LAYOUT_WIDTH - 16)

enum {
    LAYOUT_NAME_CHARACTERS = 20
};

struct point {
    double x, y;
};

struct segment {
    struct point from, to;
};

enum shape {
    SHAPE_TIERS,
    SHAPE_RING,
    SHAPE_TORUS,
    SHAPE_GROUPS,
    SHAPE_IRREGULAR,
};

struct layout {
    const struct topology *topology;
    enum shape shape;
    struct tiers tiers;
    uint32_t row_count;          /* of a tree: its tiers, and one more for switches outside them */
    struct point *nodes;         /* for a host that is a cell: the top of its sending cell */
    double switch_size, spacing; /* the latter between neighbouring switches, roughly */
    double height;
    double host_reach;      /* from a switch of a mesh to its hosts */
    bool has_slanted_names; /* of a row of hosts, which would not fit side by side */

    /* Of a torus: the step from a switch to the next in each dimension, in numbers and in space. */
    uint32_t dimensions, sizes[3];
    struct point steps[3];

    /* Many hosts are cells in two blocks under the switches: one for sending, one for receiving. */
    bool has_cells;
    double cell_width, cell_height, cells_top, block_height, block_pitch;
};

/* False when memory is out. */
bool layout_fabric(struct layout *layout, const struct topology *topology, struct arena *arena);

/* For a fabric that is no tree: sets the shape, the height and the places of the switches. */
void layout_mesh(struct layout *layout, struct arena *arena);

/* From 0 for the leaves. */
uint32_t layout_row_of(const struct layout *layout, uint32_t node);
double layout_row_y(const struct layout *layout, uint32_t row);
struct figure_text layout_row_name(const struct layout *layout, uint32_t row);

double layout_name_width(const struct layout *layout, uint32_t node);

bool layout_is_cell(const struct layout *layout, uint32_t link);

/* The half of its cable that is next to its sender, or the middle line of its cell. */
struct segment layout_link(const struct layout *layout, uint32_t link);

#endif

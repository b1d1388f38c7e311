/* Trees in tiers, the hosts of every fabric, and the links. */
#include "runner/report/page/layout.h"

#include <math.h>
#include <stdlib.h>

#include "runner/analysis/flow_paths.h"
#include "runner/report/plain_text.h"

#define SPAN (LAYOUT_RIGHT - LAYOUT_LEFT)
#define TOP 34.0
#define LARGEST_CELL 14.0

enum {
    MOST_HOST_NODES = 32, /* in a row; more become cells */
    MOST_CELL_ROWS = 32,
    MOST_MESH_COLUMNS = 256,  /* beyond which the cells of a mesh are not grouped by switch */
    MOST_SPREAD_CABLES = 256, /* up to which parallel cables are drawn apart */
};

/* The hosts of one switch share a column, and in a tree each leaf stands over its own. */
struct columns {
    uint32_t *of_node; /* from 1, for a switch that has one */
    uint32_t *sizes;   /* from 1 */
    uint32_t *ranks;   /* of each host in its column */
    uint32_t count, largest;
};

uint32_t layout_row_of(const struct layout *layout, uint32_t node)
{
    uint32_t tier = layout->tiers.of_node[node];
    return tier == NO_TIER ? layout->tiers.count : tier - LEAF_TIER;
}

double layout_row_y(const struct layout *layout, uint32_t row)
{
    const struct topology *topology = layout->topology;
    uint32_t tiers = layout->tiers.count;
    if (row == tiers)
        return TOP;
    /* The more cables there are, the more room they need to be told apart. */
    double pitch = topology->cable_count > topology->host_count + 40 ? 280 : 120;
    pitch = fmin(pitch, fmax(420.0 / fmax(tiers - 1, 1), 50));
    return TOP + (layout->row_count > tiers ? 56 : 0) + pitch * (tiers - 1 - row);
}

struct figure_text layout_row_name(const struct layout *layout, uint32_t row)
{
    static const struct figure_text names[] = {{"leaves"}, {"spines"}, {"cores"}};
    struct figure_text name = {"others"};
    if (row < layout->tiers.count && row < COUNT_OF(names))
        return names[row];
    if (row < layout->tiers.count)
        snprintf(name.text, sizeof name.text, "tier %u", row + LEAF_TIER);
    return name;
}

struct ranked_switch {
    uint32_t row, pod, node;
};

static int by_row_and_pod(const void *left, const void *right)
{
    const struct ranked_switch *a = left;
    const struct ranked_switch *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->pod != b->pod)
        return a->pod < b->pod ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static struct ranked_switch *rank_switches(struct layout *layout, struct arena *arena)
{
    const struct topology *topology = layout->topology;
    struct ranked_switch *ranked = arena_alloc(arena, topology->switch_count, sizeof *ranked);
    if (!ranked)
        return NULL;
    for (uint32_t i = 0; i < topology->switch_count; i++) {
        uint32_t node = topology->host_count + i;
        ranked[i] =
            (struct ranked_switch){layout_row_of(layout, node), layout->tiers.pod[node], node};
        layout->row_count = (uint32_t)max_u64(layout->row_count, ranked[i].row + 1);
    }
    qsort(ranked, topology->switch_count, sizeof *ranked, by_row_and_pod);
    return ranked;
}

static uint32_t peer_of(const struct layout *layout, uint32_t host)
{
    return layout->topology->nodes[host].ports[1].peer.node;
}

static void fill_columns(const struct layout *layout, struct columns *columns)
{
    const struct topology *topology = layout->topology;
    bool is_one = layout->shape != SHAPE_TIERS && topology->switch_count > MOST_MESH_COLUMNS;
    for (uint32_t host = 0; host < topology->host_count; host++) {
        uint32_t *column = &columns->of_node[peer_of(layout, host)];
        if (!*column)
            *column = is_one && columns->count ? 1 : ++columns->count;
        columns->ranks[host] = columns->sizes[*column]++;
        columns->largest = (uint32_t)max_u64(columns->largest, columns->sizes[*column]);
    }
}

static double middle_of(uint32_t index, uint32_t count)
{
    return LAYOUT_LEFT + SPAN * (index + 0.5) / count;
}

static void place_tiers(struct layout *layout, const struct ranked_switch *ranked,
                        const struct columns *columns)
{
    uint32_t count = layout->topology->switch_count;
    layout->spacing = SPAN;
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        uint32_t row = ranked[first].row;
        if (end < count && ranked[end].row == row)
            continue;
        uint32_t places = row ? end - first : columns->count;
        for (uint32_t i = first; i < end; i++)
            layout->nodes[ranked[i].node] =
                (struct point){middle_of(i - first, places), layout_row_y(layout, row)};
        layout->spacing = fmin(layout->spacing, SPAN / places);
        first = end;
    }
    layout->height = count ? layout_row_y(layout, 0) + 30 : 0;
}

static void place_cells(struct layout *layout, const struct columns *columns)
{
    double pitch = SPAN / columns->count;
    /* A column is as many cells wide as look square, or as keep it from growing too tall. */
    double square_rows = ceil(columns->largest / fmax(1, floor(pitch * 0.9 / LARGEST_CELL)));
    uint32_t across = (uint32_t)ceil(columns->largest / fmin(square_rows, MOST_CELL_ROWS));
    uint32_t rows = (uint32_t)divide_up(columns->largest, across);
    layout->cell_width = fmin(pitch * (pitch < 3 ? 1 : 0.86) / across, 2 * LARGEST_CELL);
    layout->cell_height = fmin(LARGEST_CELL, fmax(110.0 / rows, 4));
    layout->cells_top = layout->height + 4;
    layout->block_height = rows * layout->cell_height;
    layout->block_pitch = fmax(layout->block_height, 28) + 12;
    layout->height = layout->cells_top + 2 * layout->block_pitch + 12;
    for (uint32_t host = 0; host < layout->topology->host_count; host++) {
        uint32_t rank = columns->ranks[host];
        uint32_t row = rank / across;
        double x = middle_of(columns->of_node[peer_of(layout, host)] - 1, columns->count);
        layout->nodes[host] =
            (struct point){x + layout->cell_width * (rank % across - (across - 1) / 2.0),
                           layout->cells_top + row * layout->cell_height};
    }
}

double layout_name_width(const struct layout *layout, uint32_t node)
{
    size_t width = plain_text_width(layout->topology->nodes[node].name);
    return 6.6 * (double)min_u64(width, LAYOUT_NAME_CHARACTERS) + 4;
}

static void place_hosts_in_a_row(struct layout *layout, const struct columns *columns)
{
    double pitch = fmin(SPAN / columns->count / columns->largest, 200);
    double y = layout->height + (layout->topology->switch_count ? 70 : TOP);
    double widest = 0;
    for (uint32_t host = 0; host < layout->topology->host_count; host++) {
        widest = fmax(widest, layout_name_width(layout, host));
        uint32_t column = columns->of_node[peer_of(layout, host)];
        double offset = columns->ranks[host] - (columns->sizes[column] - 1) / 2.0;
        layout->nodes[host] =
            (struct point){middle_of(column - 1, columns->count) + pitch * offset, y};
    }
    layout->has_slanted_names = widest > pitch;
    layout->height = y + 34 + (layout->has_slanted_names ? widest * M_SQRT1_2 : 0);
}

/* They fan out from their switch, away from the middle of a ring, or between a grid's lines. */
static void place_hosts_around(struct layout *layout, const struct columns *columns)
{
    for (uint32_t host = 0; host < layout->topology->host_count; host++) {
        struct point hub = layout->nodes[peer_of(layout, host)];
        uint32_t count = columns->sizes[columns->of_node[peer_of(layout, host)]];
        double angle = layout->shape == SHAPE_TORUS
                           ? M_PI / 4
                           : atan2(hub.y - layout->height / 2, hub.x - LAYOUT_WIDTH / 2);
        angle += (layout->shape == SHAPE_TORUS ? 1.2 : 2.2) *
                 (columns->ranks[host] - (count - 1) / 2.0) / count;
        layout->nodes[host] = (struct point){hub.x + layout->host_reach * cos(angle),
                                             hub.y + layout->host_reach * sin(angle)};
    }
}

static bool has_room_for_hosts(const struct layout *layout, const struct columns *columns)
{
    if ((uint64_t)columns->count * columns->largest > MOST_HOST_NODES)
        return false;
    if (layout->shape == SHAPE_TIERS)
        return true;
    for (uint32_t host = 0; host < layout->topology->host_count; host++)
        if (topology_is_host(layout->topology, peer_of(layout, host)))
            return false;
    return columns->largest <= 4 && layout->spacing >= 80;
}

bool layout_fabric(struct layout *layout, const struct topology *topology, struct arena *arena)
{
    uint32_t count = topology_node_count(topology);
    *layout = (struct layout){.topology = topology,
                              .host_reach = 56,
                              .nodes = arena_alloc(arena, count, sizeof *layout->nodes)};
    struct columns columns = {.of_node = arena_alloc(arena, count, sizeof(uint32_t)),
                              .sizes = arena_alloc(arena, count + 1, sizeof(uint32_t)),
                              .ranks = arena_alloc(arena, count, sizeof(uint32_t))};
    if (arena->failed || !tiers_find(&layout->tiers, topology, arena))
        return false;
    if (layout->tiers.count || !topology->switch_count) {
        const struct ranked_switch *ranked = rank_switches(layout, arena);
        if (!ranked)
            return false;
        while (columns.count < topology->switch_count && ranked[columns.count].row == 0) {
            columns.of_node[ranked[columns.count].node] = columns.count + 1;
            columns.count++;
        }
        fill_columns(layout, &columns);
        place_tiers(layout, ranked, &columns);
    } else {
        layout_mesh(layout, arena);
        fill_columns(layout, &columns);
    }
    layout->switch_size = fmin(16, fmax(layout->spacing * 0.7, 0.7));
    layout->has_cells = !has_room_for_hosts(layout, &columns);
    if (layout->has_cells)
        place_cells(layout, &columns);
    else if (layout->shape == SHAPE_TIERS)
        place_hosts_in_a_row(layout, &columns);
    else
        place_hosts_around(layout, &columns);
    return !arena->failed;
}

bool layout_is_cell(const struct layout *layout, uint32_t link)
{
    const struct topology *topology = layout->topology;
    return layout->has_cells && (topology_is_host(topology, link_sender(topology, link)) ||
                                 topology_is_host(topology, link_target(topology, link)));
}

static struct segment cell_of(const struct layout *layout, uint32_t sender, uint32_t target)
{
    bool sends = topology_is_host(layout->topology, sender);
    struct point top = layout->nodes[sends ? sender : target];
    top.y += sends ? 0 : layout->block_pitch;
    return (struct segment){top, {top.x, top.y + layout->cell_height * 0.88}};
}

/* A cable that closes a ring of a torus leaves by the edge, and does not cross the picture. */
static bool leaves_by_the_edge(const struct layout *layout, uint32_t sender, uint32_t target,
                               struct point *way)
{
    uint32_t distance = sender > target ? sender - target : target - sender;
    for (uint32_t i = 0, stride = 1; i < layout->dimensions; stride *= layout->sizes[i++]) {
        if (layout->sizes[i] > 2 && distance == (layout->sizes[i] - 1) * stride) {
            double sign = sender > target ? 0.9 : -0.9;
            *way = (struct point){sign * layout->steps[i].x, sign * layout->steps[i].y};
            return true;
        }
    }
    return false;
}

/* How far a cable stands from the middle of those that join the same two nodes. */
static double parallel_offset(const struct topology *topology, uint32_t link)
{
    const struct node *node = &topology->nodes[link_sender(topology, link)];
    uint32_t before = 0;
    uint32_t count = 0;
    for (uint32_t port = 1; port <= node->port_count; port++) {
        bool is_parallel = node->ports[port].peer.node == link_target(topology, link);
        count += is_parallel;
        before += is_parallel && node->ports[port].cable < link / 2;
    }
    return count > 1 ? (before - (count - 1) / 2.0) * fmin(7, 28.0 / count) : 0;
}

struct segment layout_link(const struct layout *layout, uint32_t link)
{
    const struct topology *topology = layout->topology;
    uint32_t sender = link_sender(topology, link);
    uint32_t target = link_target(topology, link);
    if (layout_is_cell(layout, link))
        return cell_of(layout, sender, target);
    struct point from = layout->nodes[sender];
    struct point way = {layout->nodes[target].x - from.x, layout->nodes[target].y - from.y};
    bool joins_switches = min_u64(sender, target) >= topology->host_count;
    if (joins_switches && leaves_by_the_edge(layout, sender, target, &way))
        return (struct segment){from, {from.x + way.x / 2, from.y + way.y / 2}};
    struct point middle = {from.x + way.x / 2, from.y + way.y / 2};
    /* Within a tier, a straight cable would run through the switches between its ends. */
    if (joins_switches && layout->shape == SHAPE_TIERS && way.y == 0)
        middle.y -= fmin(26, fabs(way.x) / 4);
    double length = hypot(way.x, way.y);
    if (topology->cable_count <= topology->host_count + MOST_SPREAD_CABLES && length > 0) {
        /* Cables between tiers cross at their middles, so they part sideways. */
        if (layout->shape == SHAPE_TIERS && way.y != 0)
            return (struct segment){
                from,
                {middle.x + parallel_offset(topology, link) * length / fabs(way.y) / 2, middle.y}};
        double offset = parallel_offset(topology, link) / (sender < target ? length : -length);
        middle = (struct point){middle.x - way.y * offset, middle.y + way.x * offset};
    }
    return (struct segment){from, middle};
}

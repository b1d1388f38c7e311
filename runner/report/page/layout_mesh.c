/* Rings, tori, dragonflies and irregular fabrics. The shape is told from the cabling alone. */
#include <math.h>

#include "runner/report/page/layout.h"

#define MARGIN 92.0 /* for hosts and names */
#define NAME_MARGIN 36.0

enum {
    MOST_RELAXED_SWITCHES = 200, /* relaxing takes time by their square */
    RELAXING_ROUNDS = 60,
    MOST_ROOMY_SWITCHES = 8, /* a circle of so few has room for long cables to its hosts */
};

/* A cable between switches, which are numbered from 0 here. */
struct edge {
    uint32_t low, high;
};

struct mesh {
    struct layout *layout;
    struct point *points;
    uint32_t count;
    struct edge *edges;
    uint32_t edge_count;
};

static void find_edges(struct mesh *mesh)
{
    const struct topology *topology = mesh->layout->topology;
    for (uint32_t i = 0; i < topology->cable_count; i++) {
        const struct cable_end *ends = topology->cables[i].ends;
        uint32_t low = (uint32_t)min_u64(ends[0].node, ends[1].node);
        uint32_t high = (uint32_t)max_u64(ends[0].node, ends[1].node);
        if (low != high && !topology_is_host(topology, low))
            mesh->edges[mesh->edge_count++] =
                (struct edge){low - topology->host_count, high - topology->host_count};
    }
}

/* Whether the cables that go by `stride` stay within rings of this size. */
static bool closes_at(const struct mesh *mesh, uint32_t stride, uint32_t size)
{
    for (const struct edge *edge = mesh->edges; edge < mesh->edges + mesh->edge_count; edge++)
        if (edge->high - edge->low == stride && edge->high / stride % size == 0)
            return false;
    return true;
}

static bool is_torus_edge(const struct layout *layout, struct edge edge)
{
    for (uint32_t i = 0, stride = 1; i < layout->dimensions; stride *= layout->sizes[i++]) {
        uint32_t ring = stride * layout->sizes[i];
        uint32_t distance = edge.high - edge.low;
        if (edge.low / ring == edge.high / ring &&
            (distance == stride || distance == ring - stride))
            return true;
    }
    return false;
}

/* Cables may be missing from it. The first dimension must change fastest. */
static bool find_torus(const struct mesh *mesh)
{
    struct layout *layout = mesh->layout;
    uint32_t stride = 1;
    while (stride < mesh->count && layout->dimensions < COUNT_OF(layout->sizes)) {
        uint32_t size = 2;
        while (mesh->count / stride % size != 0 || !closes_at(mesh, stride, size))
            size++;
        layout->sizes[layout->dimensions++] = size;
        stride *= size;
    }
    bool fits = stride == mesh->count;
    for (uint32_t i = 0; fits && i < mesh->edge_count; i++)
        fits = is_torus_edge(layout, mesh->edges[i]);
    layout->dimensions = fits ? layout->dimensions : 0;
    return fits;
}

/* The third dimension recedes at a slant. */
static void place_torus(const struct mesh *mesh)
{
    struct layout *layout = mesh->layout;
    const uint32_t *sizes = layout->sizes;
    uint32_t depth = layout->dimensions > 2 ? sizes[2] : 1;
    double across = fmin((LAYOUT_WIDTH - 80) / (sizes[0] + (depth > 1 ? 0.8 : 0)), 220);
    double down = fmin(720.0 / sizes[1], depth > 1 ? 200 : 120);
    layout->steps[0] = (struct point){across, 0};
    layout->steps[1] = (struct point){0, down};
    layout->steps[2] = (struct point){across * 0.8 / depth, down * 0.8 / depth};
    struct point slant = layout->steps[2];
    double left = (LAYOUT_WIDTH - across * (sizes[0] - 1) - slant.x * (depth - 1)) / 2;
    for (uint32_t i = 0; i < mesh->count; i++) {
        uint32_t row = i / sizes[0] % sizes[1];
        uint32_t plane = i / sizes[0] / sizes[1];
        mesh->points[i] = (struct point){left + across * (i % sizes[0]) + slant.x * plane,
                                         16 + down * (row + 0.5) + slant.y * plane};
    }
    layout->spacing = fmin(fmin(across, down), depth > 1 ? hypot(slant.x, slant.y) * 0.6 : across);
    layout->height = 44 + down * sizes[1] + slant.y * (depth - 1);
}

/* The most switches in a row that are nearly all cabled to each other, throughout; or 1. */
static uint32_t find_group_size(const struct mesh *mesh)
{
    for (uint32_t size = (uint32_t)min_u64(mesh->count, MAX_SWITCH_PORTS); size > 1; size--) {
        if (mesh->count % size)
            continue;
        uint64_t within = 0;
        for (uint32_t i = 0; i < mesh->edge_count; i++)
            within += mesh->edges[i].low / size == mesh->edges[i].high / size;
        if (10 * within >= 9 * (uint64_t)mesh->count * (size - 1) / 2)
            return size;
    }
    return 1;
}

static struct point on_circle(struct point middle, double radius, double turns)
{
    return (struct point){middle.x + radius * sin(2 * M_PI * turns),
                          middle.y - radius * cos(2 * M_PI * turns)};
}

/* Groups as small circles on a large one. `order` is NULL for the switches' own. */
static void place_circles(const struct mesh *mesh, uint32_t group_size, const uint32_t *order)
{
    struct layout *layout = mesh->layout;
    uint32_t groups = mesh->count / group_size;
    double outer = fmin(330, fmax(60 + 12.0 * mesh->count, 170));
    double gap = sin(M_PI / fmax(groups, 2));
    double small = group_size > 1 ? outer * 0.55 * gap / (1 + 0.55 * gap) : 0;
    double margin = mesh->count > 32 ? 30 : layout->host_reach + NAME_MARGIN;
    layout->height = 2 * (margin + (mesh->count > 2 ? outer : 0)); /* two stand side by side */
    layout->spacing = group_size > 1 ? 2 * small * sin(M_PI / group_size) : 2 * outer * gap;
    struct point middle = {LAYOUT_WIDTH / 2, layout->height / 2};
    for (uint32_t i = 0; i < mesh->count; i++) {
        uint32_t group = i / group_size;
        double turns = (group - 0.5) / groups;
        mesh->points[order ? order[i] : i] = on_circle(on_circle(middle, outer - small, turns),
                                                       small, turns + (i + 0.5) / group_size);
    }
}

/* Depth first, so that most switches stand beside one that they are cabled to. */
static void order_by_walk(const struct mesh *mesh, uint32_t *order, uint32_t *stack, bool *is_seen)
{
    const struct topology *topology = mesh->layout->topology;
    uint32_t count = 0;
    for (uint32_t root = 0; root < mesh->count; root++) {
        uint32_t depth = 1;
        stack[0] = root;
        while (depth) {
            uint32_t at = stack[--depth];
            if (is_seen[at])
                continue;
            is_seen[at] = true;
            order[count++] = at;
            const struct node *node = &topology->nodes[topology->host_count + at];
            for (uint32_t port = node->port_count; port > 0; port--) {
                uint32_t peer = node->ports[port].peer.node;
                if (peer != NO_NODE && !topology_is_host(topology, peer))
                    stack[depth++] = peer - topology->host_count;
            }
        }
    }
}

/* In cables, for each pair. Islands count as a little further apart than anything else. */
static void measure_distances(const struct mesh *mesh, uint8_t *distances)
{
    uint32_t count = mesh->count;
    uint8_t longest = 0;
    for (uint32_t i = 0; i < count * count; i++)
        distances[i] = i % (count + 1) ? UINT8_MAX : 0;
    for (const struct edge *edge = mesh->edges; edge < mesh->edges + mesh->edge_count; edge++)
        distances[edge->low * count + edge->high] = distances[edge->high * count + edge->low] = 1;
    for (uint32_t via = 0; via < count; via++)
        for (uint32_t a = 0; a < count; a++)
            for (uint32_t b = 0; b < count; b++)
                distances[a * count + b] = (uint8_t)min_u64(distances[a * count + b],
                                                            (uint64_t)distances[a * count + via] +
                                                                distances[via * count + b]);
    for (uint32_t i = 0; i < count * count; i++)
        longest = distances[i] != UINT8_MAX && distances[i] > longest ? distances[i] : longest;
    for (uint32_t i = 0; i < count * count; i++)
        distances[i] = (uint8_t)min_u64(distances[i], longest + 1U);
}

/* Stress majorisation: moves a switch to where the others' distances would have it. */
static void relax(const struct mesh *mesh, uint32_t moved, const uint8_t *distances)
{
    struct point sum = {0, 0};
    double weights = 0;
    for (uint32_t i = 0; i < mesh->count; i++) {
        if (i == moved)
            continue;
        struct point other = mesh->points[i];
        struct point way = {mesh->points[moved].x - other.x, mesh->points[moved].y - other.y};
        double stretch = 100 * distances[i] / fmax(sqrt(way.x * way.x + way.y * way.y), 1e-6);
        double weight = 1.0 / (distances[i] * distances[i]);
        sum.x += weight * (other.x + way.x * stretch);
        sum.y += weight * (other.y + way.y * stretch);
        weights += weight;
    }
    mesh->points[moved] = (struct point){sum.x / weights, sum.y / weights};
}

static void fit_to_picture(const struct mesh *mesh)
{
    struct point least = mesh->points[0];
    struct point most = least;
    for (const struct point *at = mesh->points; at < mesh->points + mesh->count; at++) {
        least = (struct point){fmin(least.x, at->x), fmin(least.y, at->y)};
        most = (struct point){fmax(most.x, at->x), fmax(most.y, at->y)};
    }
    double across = fmin(2.5, (LAYOUT_WIDTH - 2 * MARGIN) / fmax(most.x - least.x, 1));
    double down = fmin(1.6, 600 / fmax(most.y - least.y, 1));
    for (struct point *at = mesh->points; at < mesh->points + mesh->count; at++)
        *at = (struct point){LAYOUT_WIDTH / 2 + (at->x - (least.x + most.x) / 2) * across,
                             MARGIN + (at->y - least.y) * down};
    mesh->layout->height = 2 * MARGIN + (most.y - least.y) * down;
    mesh->layout->spacing = 100 * fmin(across, down);
}

static void place_irregular(const struct mesh *mesh, struct arena *arena)
{
    uint32_t count = mesh->count;
    uint32_t *order = arena_alloc(arena, count, sizeof *order);
    uint32_t *stack =
        arena_alloc(arena, 2 * mesh->layout->topology->cable_count + 1, sizeof *stack);
    bool *is_seen = arena_alloc(arena, count, sizeof *is_seen);
    if (arena->failed)
        return;
    order_by_walk(mesh, order, stack, is_seen);
    place_circles(mesh, 1, order);
    uint8_t *distances = count <= MOST_RELAXED_SWITCHES ? arena_alloc(arena, count, count) : NULL;
    if (!distances)
        return;
    measure_distances(mesh, distances);
    for (uint32_t round = 0; round < RELAXING_ROUNDS; round++)
        for (uint32_t i = 0; i < count; i++)
            relax(mesh, i, distances + (size_t)i * count);
    fit_to_picture(mesh);
}

void layout_mesh(struct layout *layout, struct arena *arena)
{
    const struct topology *topology = layout->topology;
    struct mesh mesh = {layout, layout->nodes + topology->host_count, topology->switch_count,
                        arena_alloc(arena, topology->cable_count, sizeof *mesh.edges), 0};
    if (!mesh.edges)
        return;
    find_edges(&mesh);
    bool is_torus = find_torus(&mesh);
    if (is_torus && layout->dimensions > 1) {
        layout->shape = SHAPE_TORUS;
        place_torus(&mesh);
        return;
    }
    layout->dimensions = 0;
    uint32_t group_size = is_torus ? 1 : find_group_size(&mesh);
    if (is_torus || group_size == mesh.count) {
        layout->shape = SHAPE_RING;
        layout->host_reach *= mesh.count <= MOST_ROOMY_SWITCHES ? 2 : 1;
        place_circles(&mesh, 1, NULL);
    } else if (group_size > 2) {
        layout->shape = SHAPE_GROUPS;
        place_circles(&mesh, group_size, NULL);
    } else {
        layout->shape = SHAPE_IRREGULAR;
        place_irregular(&mesh, arena);
    }
}

#include "runner/report/page/map.h"

#include <math.h>

#include "runner/analysis/flow_paths.h"
#include "runner/report/plain_text.h"

/* The limits bound the size of the page, whatever the size of the fabric. */
enum {
    LEVELS = 10,        /* of colour, above that of 0 */
    MOST_TIPS = 2000,   /* for lines, for cells and for switches, each */
    MOST_LINES = 16000, /* the hottest; and samples as large of the others and of the idle */
    MOST_ARROWS = 160,
    MOST_LABELS = 160,
    NAME_CHARACTERS = 48, /* in a tooltip */
};
#define PIN_RADIUS 9.0

struct box {
    struct point middle;
    double half_width, half_height;
};

struct painter {
    FILE *stream;
    const struct map *map;
    const struct layout *layout;
    const struct topology *topology;
    double top_share; /* where the scale ends */
    struct box taken[MAP_PINS + 2 * MOST_LABELS];
    uint32_t taken_count;
};

static uint32_t level_of(const struct painter *painter, double share)
{
    return (uint32_t)fmin(ceil(share / painter->top_share * LEVELS), LEVELS);
}

/* A short or quiet run would otherwise be all of one colour. */
static double top_share_of(const struct map *map)
{
    static const double tops[] = {0.01, 0.05, 0.1, 0.2, 0.5};
    for (size_t i = 0; map->hot_count && i < COUNT_OF(tops); i++)
        if (map->hottest[0].share <= tops[i])
            return tops[i];
    return 1;
}

static void write_end(FILE *stream, const struct topology *topology, uint32_t cabled_port)
{
    struct cable_end end = topology_cabled_port(topology, cabled_port);
    const struct node *node = &topology->nodes[end.node];
    markup_format(stream, "%.*s[%u]", NAME_CHARACTERS, node->name,
                  topology_is_host(topology, end.node) ? node->adapter_port : end.port);
}

static void write_tip(const struct painter *painter, uint32_t link)
{
    fputs("<title>", painter->stream);
    write_end(painter->stream, painter->topology, link);
    fputs(" -&gt; ", painter->stream);
    write_end(painter->stream, painter->topology, link ^ 1);
    markup_format(painter->stream, ": load %s, stalled %s</title>",
                  percent_text(painter->map->shares[HEAT_LOAD][link]).text,
                  percent_text(painter->map->shares[HEAT_STALLS][link]).text);
}

/* In tenths of a unit, since whole numbers are shorter, and much faster to write. */
static void write_segment(FILE *stream, struct segment segment)
{
    long x = lround(10 * segment.from.x);
    long y = lround(10 * segment.from.y);
    fprintf(stream, "M%ld %ldl%ld %ld", x, y, lround(10 * segment.to.x) - x,
            lround(10 * segment.to.y) - y);
}

static void write_link(const struct painter *painter, uint32_t link, uint32_t level)
{
    bool is_pinned = false;
    for (uint32_t rank = 0; rank < painter->map->pin_count; rank++)
        is_pinned |= painter->map->hottest[rank].link == link;
    fprintf(painter->stream, "<path class=\"h%u%s\" d=\"", level, is_pinned ? " pinned" : "");
    write_segment(painter->stream, layout_link(painter->layout, link));
    fputs("\">", painter->stream);
    write_tip(painter, link);
    fputs("</path>\n", painter->stream);
}

/* Picks about MOST_LINES of `count`. The hash keeps it out of step with the ports of a switch. */
static bool is_sampled(uint32_t link, uint32_t count)
{
    return count <= MOST_LINES || (link / 2 * UINT32_C(2654435761) >> 8) % count < MOST_LINES;
}

/* Gives how many links of this kind are idle. */
static uint32_t write_idle(const struct painter *painter, bool are_cells)
{
    const double *shares = painter->map->shares[painter->map->heat];
    uint32_t link_count = 2 * painter->topology->cable_count;
    uint32_t count = 0;
    for (uint32_t link = 0; link < link_count; link++)
        count += shares[link] == 0 && layout_is_cell(painter->layout, link) == are_cells;
    bool has_tips = link_count <= MOST_TIPS;
    fputs(has_tips ? "" : "<path class=\"h0\" d=\"", painter->stream);
    for (uint32_t link = 0; link < link_count; link++) {
        if (shares[link] > 0 || layout_is_cell(painter->layout, link) != are_cells ||
            !is_sampled(link, are_cells ? 0 : count))
            continue;
        if (has_tips)
            write_link(painter, link, 0);
        else
            write_segment(painter->stream, layout_link(painter->layout, link));
    }
    fputs(has_tips ? "" : "\"/>\n", painter->stream);
    return count;
}

/* The hottest come last, to lie on top. Gives how many links of this kind are not idle. */
static uint32_t write_hot(const struct painter *painter, bool are_cells)
{
    const struct map *map = painter->map;
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->hot_count; i++)
        count += layout_is_cell(painter->layout, map->hottest[i].link) == are_cells;
    uint32_t open_level = 0; /* links without a tooltip share one path for each colour */
    for (uint32_t i = map->hot_count, rank = count; i-- > 0;) {
        uint32_t link = map->hottest[i].link;
        if (layout_is_cell(painter->layout, link) != are_cells)
            continue;
        if (--rank >= MOST_LINES && !is_sampled(link, are_cells ? 0 : count))
            continue;
        uint32_t level = level_of(painter, map->hottest[i].share);
        uint32_t shared_level = rank < MOST_TIPS ? 0 : level;
        if (open_level && shared_level != open_level)
            fputs("\"/>\n", painter->stream);
        if (shared_level && shared_level != open_level)
            fprintf(painter->stream, "<path class=\"h%u\" d=\"", level);
        open_level = shared_level;
        if (shared_level)
            write_segment(painter->stream, layout_link(painter->layout, link));
        else
            write_link(painter, link, level);
    }
    return count;
}

static void write_arrowheads(const struct painter *painter)
{
    const struct map *map = painter->map;
    for (uint32_t i = map->hot_count; i-- > 0;) {
        uint32_t link = map->hottest[i].link;
        struct segment half = layout_link(painter->layout, link);
        struct point way = {half.to.x - half.from.x, half.to.y - half.from.y};
        if (!layout_is_cell(painter->layout, link) && hypot(way.x, way.y) > 20)
            fprintf(painter->stream,
                    "<path class=\"head h%u\" transform=\"translate(%.1f %.1f) rotate(%.0f)\" "
                    "d=\"M0 0l-12-6v12z\"/>\n",
                    level_of(painter, map->hottest[i].share), half.to.x, half.to.y,
                    atan2(way.y, way.x) * 180 / M_PI);
    }
}

static double hottest_output(const struct painter *painter, uint32_t node)
{
    const struct topology *topology = painter->topology;
    const double *shares = painter->map->shares[painter->map->heat];
    double most = 0;
    for (uint32_t port = 1; port <= topology->nodes[node].port_count; port++) {
        const struct node_port *at = &topology->nodes[node].ports[port];
        if (at->peer.node == NO_NODE)
            continue;
        struct cable_end first = topology_cabled_port(topology, 2 * at->cable);
        most = fmax(most, shares[2 * at->cable + (first.node != node || first.port != port)]);
    }
    return most;
}

/* Switches too small to tell apart are drawn with the hottest last. */
static void write_switches(const struct painter *painter, struct arena *arena)
{
    const struct topology *topology = painter->topology;
    double *shares = arena_alloc(arena, topology->switch_count, sizeof *shares);
    if (!shares)
        return;
    for (uint32_t i = 0; i < topology->switch_count; i++)
        shares[i] = hottest_output(painter, topology->host_count + i);
    double width = painter->layout->switch_size;
    double height = painter->layout->shape == SHAPE_TIERS ? fmax(width, 12) : width;
    fprintf(painter->stream, "<g class=\"switches\" stroke-width=\"%.2f\">\n", width / 16);
    uint32_t left = topology->switch_count;
    for (uint32_t level = 0; level <= LEVELS; level++) {
        fprintf(painter->stream, "<g class=\"h%u\">\n", level);
        for (uint32_t i = 0; i < topology->switch_count; i++) {
            if (level_of(painter, shares[i]) != level)
                continue;
            struct point at = painter->layout->nodes[topology->host_count + i];
            fprintf(painter->stream, "<path d=\"M%.1f %.1fh%.1fv%.1fh-%.1fz\">", at.x - width / 2,
                    at.y - height / 2, width, height, width);
            if (left-- <= MOST_TIPS)
                markup_format(painter->stream, "<title>%.*s: hottest output %s</title>",
                              NAME_CHARACTERS, topology->nodes[topology->host_count + i].name,
                              percent_text(shares[i]).text);
            fputs("</path>\n", painter->stream);
        }
        fputs("</g>\n", painter->stream);
    }
    fputs("</g>\n", painter->stream);
}

/* Takes that room, unless something else has, or it is outside the picture. */
static bool take_room(struct painter *painter, struct box box)
{
    if (fabs(box.middle.x - LAYOUT_WIDTH / 2) + box.half_width > LAYOUT_WIDTH / 2 ||
        fabs(box.middle.y - painter->layout->height / 2) + box.half_height >
            painter->layout->height / 2 ||
        painter->taken_count == COUNT_OF(painter->taken))
        return false;
    for (const struct box *at = painter->taken; at < painter->taken + painter->taken_count; at++)
        if (fabs(at->middle.x - box.middle.x) < at->half_width + box.half_width &&
            fabs(at->middle.y - box.middle.y) < at->half_height + box.half_height)
            return false;
    painter->taken[painter->taken_count++] = box;
    return true;
}

static bool is_named_below(const struct layout *layout, uint32_t node)
{
    bool is_host = topology_is_host(layout->topology, node);
    if (layout->shape == SHAPE_TIERS)
        return is_host || (layout->has_cells && layout_row_of(layout, node) == 0);
    return is_host && (layout->shape == SHAPE_TORUS || layout->nodes[node].y > layout->height / 2);
}

/* On its usual side if there is room, or else outwards, opposite, inwards, or a line further off.
 */
static bool find_room_for_name(struct painter *painter, uint32_t node, struct point *place)
{
    const struct layout *layout = painter->layout;
    struct point at = layout->nodes[node];
    double half_width = layout_name_width(layout, node) / 2;
    double down = is_named_below(layout, node) ? 17 : -17;
    double out = at.x < LAYOUT_WIDTH / 2 ? -half_width - 10 : half_width + 10;
    const struct point shifts[] = {{0, down}, {out, 0}, {0, -down}, {-out, 0}, {0, 1.8 * down}};
    /* Above or below one of a fan of hosts, a name could be its neighbour's. */
    bool is_in_fan = topology_is_host(layout->topology, node) && layout->shape != SHAPE_TIERS;
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        struct point shift = shifts[is_in_fan && i < 2 ? 1 - i : i];
        *place = (struct point){at.x + shift.x, at.y + shift.y};
        if (take_room(painter, (struct box){*place, half_width, 6}))
            return true;
    }
    return false;
}

static void write_label(struct painter *painter, uint32_t node)
{
    const char *name = painter->topology->nodes[node].name;
    struct point at = painter->layout->nodes[node];
    if (painter->layout->has_slanted_names && topology_is_host(painter->topology, node))
        markup_format(painter->stream,
                      "<text class=\"name slant\" transform=\"translate(%.1f %.1f) rotate(-45)\">"
                      "%.*s</text>\n",
                      at.x + 2, at.y + 17, LAYOUT_NAME_CHARACTERS, name);
    else if (find_room_for_name(painter, node, &at))
        markup_format(painter->stream, "<text class=\"name\" x=\"%.1f\" y=\"%.1f\">%.*s</text>\n",
                      at.x, at.y + 4, LAYOUT_NAME_CHARACTERS, name);
}

static void write_hosts_and_names(struct painter *painter)
{
    const struct topology *topology = painter->topology;
    const struct layout *layout = painter->layout;
    uint32_t first = layout->has_cells ? topology->host_count : 0;
    for (uint32_t host = first; host < topology->host_count; host++)
        markup_format(painter->stream,
                      "<circle class=\"host\" cx=\"%.1f\" cy=\"%.1f\" r=\"6\">"
                      "<title>%s</title></circle>\n",
                      layout->nodes[host].x, layout->nodes[host].y, topology->nodes[host].name);
    if (topology_node_count(topology) - first > MOST_LABELS)
        return;
    double half = layout->switch_size / 2;
    for (uint32_t node = first; node < topology_node_count(topology); node++)
        take_room(painter, (struct box){layout->nodes[node], half, half});
    for (uint32_t node = first; node < topology_node_count(topology); node++)
        write_label(painter, node);
}

static void write_row_names(const struct painter *painter)
{
    const struct layout *layout = painter->layout;
    for (uint32_t row = 0; layout->row_count > 1 && row < layout->row_count; row++)
        fprintf(painter->stream, "<text x=\"2\" y=\"%.1f\">%s</text>\n",
                layout_row_y(layout, row) + 4, layout_row_name(layout, row).text);
    for (uint32_t block = 0; layout->has_cells && block < 2; block++)
        fprintf(painter->stream,
                "<text x=\"2\" y=\"%.1f\">hosts<tspan x=\"2\" dy=\"14\">%s</tspan></text>\n",
                layout->cells_top + block * layout->block_pitch + 10,
                block ? "receiving" : "sending");
}

/* The number stands a little aside, on a leader, so that it does not hide its link. */
static void write_pin(struct painter *painter, uint32_t rank)
{
    uint32_t link = painter->map->hottest[rank].link;
    struct segment half = layout_link(painter->layout, link);
    struct point at = {(half.from.x + half.to.x) / 2, (half.from.y + half.to.y) / 2};
    double across = atan2(half.to.y - half.from.y, half.to.x - half.from.x) - M_PI / 2;
    struct point aside = {0, 0};
    for (uint32_t tried = 0; tried < 64; tried++) {
        double reach = 22 + 2.0 * tried;
        double angle = across + 2.7 * tried;
        aside = (struct point){reach * cos(angle), reach * sin(angle)};
        if (take_room(
                painter,
                (struct box){{at.x + aside.x, at.y + aside.y}, PIN_RADIUS + 1, PIN_RADIUS + 1}))
            break;
    }
    fprintf(painter->stream, "<g transform=\"translate(%.1f %.1f)\"><g class=\"pin\">", at.x, at.y);
    write_tip(painter, link);
    fprintf(
        painter->stream,
        "<path d=\"M0 0l%.1f %.1f\"/><circle r=\"2\"/><circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"/>"
        "<text x=\"%.1f\" y=\"%.1f\">%u</text></g></g>\n",
        aside.x, aside.y, aside.x, aside.y, PIN_RADIUS, aside.x, aside.y + 4, rank + 1);
}

static void write_scale(const struct painter *painter)
{
    fputs("<p class=\"scale\"><span><i class=\"h0\"></i>none</span>", painter->stream);
    for (uint32_t level = 1; level <= LEVELS; level++)
        fprintf(painter->stream, "<span><i class=\"h%u\"></i>≤%g%%</span>", level,
                100 * painter->top_share * level / LEVELS);
    fputs("</p>\n", painter->stream);
}

void map_write(struct html *html, const struct map *map)
{
    const struct layout *layout = map->layout;
    struct painter painter = {.stream = html->stream,
                              .map = map,
                              .layout = layout,
                              .topology = layout->topology,
                              .top_share = top_share_of(map)};
    uint32_t cables =
        layout->topology->cable_count - (layout->has_cells ? layout->topology->host_count : 0);
    write_scale(&painter);
    /* The more lines there are, the thinner they must be. */
    fprintf(html->stream,
            "<div class=\"pane\"><svg class=\"map\" role=\"img\" aria-label=\"The fabric\" "
            "viewBox=\"0 0 %g %.0f\">\n<g class=\"lines\" transform=\"scale(.1)\" "
            "style=\"--thick:%.2f\">\n",
            LAYOUT_WIDTH, layout->height,
            fmax(0.2, fmin(1.5, (layout->shape == SHAPE_TIERS ? 8 : 14) / sqrt(cables + 1.0))));
    uint32_t idle_count = write_idle(&painter, false);
    uint32_t line_count = write_hot(&painter, false);
    fprintf(html->stream,
            "</g>\n<g class=\"cells\" transform=\"scale(.1)\" stroke-width=\"%.1f\">\n",
            10 * layout->cell_width * (layout->cell_width > 6 ? 0.9 : 1));
    write_idle(&painter, true);
    uint32_t cell_count = write_hot(&painter, true);
    fputs("</g>\n", html->stream);
    if (2 * cables <= MOST_ARROWS)
        write_arrowheads(&painter);
    write_switches(&painter, &html->arena);
    write_row_names(&painter);
    write_hosts_and_names(&painter);
    for (uint32_t rank = 0; rank < map->pin_count; rank++)
        write_pin(&painter, rank);
    fputs("</svg></div>\n", html->stream);
    if (line_count > MOST_LINES || idle_count > MOST_LINES)
        fprintf(html->stream,
                "<p class=\"note\">Between switches, up to %d of the hottest links are drawn, and "
                "a sample of the others.</p>\n",
                MOST_LINES);
    if (line_count > MOST_TIPS || cell_count > MOST_TIPS)
        fputs("<p class=\"note\">Only the hottest links have tooltips; ports.csv has all.</p>\n",
              html->stream);
}

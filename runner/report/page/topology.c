/* The fabric by load and by credit stalls: two maps, the hottest links, and each tier's share. */
#include <math.h>
#include <stdlib.h>

#include "runner/analysis/flow_paths.h"
#include "runner/analysis/limit.h"
#include "runner/report/page/map.h"
#include "runner/report/page/sections.h"

static const struct view {
    const char *id, *name, *meaning, *if_none;
} views[HEAT_COUNT] = {
    [HEAT_LOAD] = {"load", "Load", "the share of the run that a link spent sending",
                   "No link carried a packet."},
    [HEAT_STALLS] = {"stalls", "Credit stalls",
                     "the share of the run that a link had a packet, but no credits. "
                     "The cause lies further on",
                     "No link waited for credits."},
};

static const struct view *view_of(enum heat heat, const struct topology *topology)
{
    static const struct view pauses = {
        "stalls", "Pauses",
        "the share of the run that a link had a packet, but was paused. The cause lies further on",
        "No link waited for a pause to end."};
    return heat == HEAT_STALLS && topology_is_ethernet(topology) ? &pauses : &views[heat];
}

static int by_falling_share(const void *left, const void *right)
{
    const struct ranked_link *a = left;
    const struct ranked_link *b = right;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return (a->link > b->link) - (a->link < b->link);
}

static void rank_links(struct map *map, struct ranked_link *ranked)
{
    map->hottest = ranked;
    map->hot_count = 0;
    for (uint32_t link = 0; link < 2 * map->layout->topology->cable_count; link++)
        if (map->shares[map->heat][link] > 0)
            ranked[map->hot_count++] = (struct ranked_link){map->shares[map->heat][link], link};
    qsort(ranked, map->hot_count, sizeof *ranked, by_falling_share);
    /* Numbers on links that are far cooler than the hottest would only distract. */
    map->pin_count = (uint32_t)min_u64(map->hot_count, MAP_PINS);
    while (map->pin_count && ranked[map->pin_count - 1].share < ranked->share / 10)
        map->pin_count--;
}

static void write_hottest(struct html *html, const struct map *map)
{
    const struct topology *topology = map->layout->topology;
    html_begin_table(html, "&nbsp;|Hottest links|Speed|>Load|>Stalled");
    for (uint32_t rank = 0; rank < map->pin_count; rank++) {
        uint32_t link = map->hottest[rank].link;
        const char *name = place_name(topology, link, &html->arena);
        markup_format(html->stream, "<tr><td><b class=\"pin\">%u</b></td><td>%s</td><td>%s</td>",
                      rank + 1, name ? name : "",
                      link_speed_text(topology->cables[link / 2].settings.speed).text);
        for (enum heat heat = 0; heat < HEAT_COUNT; heat++)
            html_share_cell(html, map->shares[heat][link]);
        fputs("</tr>\n", html->stream);
    }
    html_end_table(html);
}

/* The links from one kind of node to another. */
struct stage {
    uint32_t count;
    double sum[HEAT_COUNT], most[HEAT_COUNT];
};

enum {
    KINDS = 6 /* hosts, and then the rows of switches; any further rows count as the last */
};

static uint32_t kind_of(const struct layout *layout, uint32_t node)
{
    if (topology_is_host(layout->topology, node))
        return 0;
    return layout->row_count > 1 ? (uint32_t)min_u64(1 + layout_row_of(layout, node), KINDS - 1)
                                 : 1;
}

static struct figure_text kind_name(const struct layout *layout, uint32_t kind)
{
    if (kind == 0)
        return (struct figure_text){"hosts"};
    if (kind == KINDS - 1 && layout->row_count > kind)
        return (struct figure_text){"higher tiers"};
    return layout->row_count > 1 ? layout_row_name(layout, kind - 1)
                                 : (struct figure_text){"switches"};
}

static void write_stage(struct html *html, const struct layout *layout, const struct stage *stage,
                        uint32_t from, uint32_t to)
{
    if (!stage->count)
        return;
    markup_format(html->stream, "<tr><td>%s → %s</td>", kind_name(layout, from).text,
                  kind_name(layout, to).text);
    html_count_cell(html, stage->count);
    for (enum heat heat = 0; heat < HEAT_COUNT; heat++) {
        html_share_cell(html, stage->sum[heat] / stage->count);
        html_share_cell(html, stage->most[heat]);
    }
    fputs("</tr>\n", html->stream);
}

/* In the order of a packet's way: up, and then down. */
static void write_stages(struct html *html, const struct map *map)
{
    const struct layout *layout = map->layout;
    struct stage stages[KINDS][KINDS] = {0};
    for (uint32_t link = 0; link < 2 * layout->topology->cable_count; link++) {
        struct stage *stage = &stages[kind_of(layout, link_sender(layout->topology, link))]
                                     [kind_of(layout, link_target(layout->topology, link))];
        stage->count++;
        for (enum heat heat = 0; heat < HEAT_COUNT; heat++) {
            stage->sum[heat] += map->shares[heat][link];
            stage->most[heat] = fmax(stage->most[heat], map->shares[heat][link]);
        }
    }
    html_begin_table(html, "Stage|>Links|>Mean load|>Highest load|>Mean stalled|>Most stalled");
    for (uint32_t from = 0; from < KINDS; from++)
        for (uint32_t to = from; to < KINDS; to++)
            write_stage(html, layout, &stages[from][to], from, to);
    for (uint32_t from = KINDS; from-- > 0;)
        for (uint32_t to = from; to-- > 0;)
            write_stage(html, layout, &stages[from][to], from, to);
    html_end_table(html);
}

/* Radio buttons, so that the toggle needs no script. */
static void write_controls(FILE *stream, const struct topology *topology, enum heat first_shown)
{
    for (enum heat heat = 0; heat < HEAT_COUNT; heat++)
        fprintf(
            stream,
            "<input type=\"radio\" name=\"heat\" id=\"by-%s\"%s><label for=\"by-%s\">%s</label>\n",
            views[heat].id, heat == first_shown ? " checked" : "", views[heat].id,
            view_of(heat, topology)->name);
    fputs("<label class=\"zoom\" hidden>Zoom <select><option>1<option>2<option>4<option>8"
          "<option>16</select></label>\n",
          stream);
}

static void write_view(struct html *html, const struct map *map)
{
    const struct view *view = view_of(map->heat, map->layout->topology);
    fprintf(html->stream, "<div class=\"view\" id=\"%s\">\n<p><b>%s</b>: %s. %s</p>\n", view->id,
            view->name, view->meaning, map->hot_count ? "" : view->if_none);
    if (map->hot_count || map->heat == HEAT_LOAD)
        map_write(html, map);
    if (map->hot_count)
        write_hottest(html, map);
    fputs("</div>\n", html->stream);
}

static double share_of_run(uint64_t time_ps, uint64_t end_ps)
{
    return end_ps ? (double)min_u64(time_ps, end_ps) / (double)end_ps : 0;
}

void section_topology(struct html *html, const struct finished_run *run)
{
    const struct results *results = run->results;
    const struct topology *topology = &results->scenario->topology;
    uint32_t link_count = 2 * topology->cable_count;
    double *loads = arena_alloc(&html->arena, link_count, sizeof *loads);
    double *stalls = arena_alloc(&html->arena, link_count, sizeof *stalls);
    struct ranked_link *ranked = arena_alloc(&html->arena, link_count, sizeof *ranked);
    struct layout layout;
    if (!link_count || html->arena.failed || !layout_fabric(&layout, topology, &html->arena))
        return;
    for (uint32_t link = 0; link < link_count; link++) {
        struct cable_end end = topology_cabled_port(topology, link);
        struct port_counters counters = world_port_counters(run->world, end.node, end.port);
        loads[link] = share_of_run(counters.busy_ps, results->end_ps);
        stalls[link] = share_of_run(counters.credit_wait_ps, results->end_ps);
    }
    html_begin_section(html, "topology", "The fabric");
    write_controls(html->stream, topology,
                   findings_count(&results->findings, "credit_loop") ? HEAT_STALLS : HEAT_LOAD);
    struct map map = {.layout = &layout, .shares = {loads, stalls}};
    for (map.heat = 0; map.heat < HEAT_COUNT; map.heat++) {
        rank_links(&map, ranked);
        write_view(html, &map);
    }
    fprintf(
        html->stream,
        "<p class=\"note\">Each half of a cable shows the direction that leaves the node at its "
        "end. A switch has the colour of its hottest output.%s%s</p>\n",
        layout.has_cells
            ? " Each host has a cell for sending and one for receiving, among those of its switch."
            : "",
        layout.shape == SHAPE_TORUS ? " Cables that leave by one edge enter by the other." : "");
    if (topology->switch_count > 1)
        write_stages(html, &map);
    html_end_section(html);
}

/* Throughput and latency over time, and the distribution of latency. */
#include <inttypes.h>

#include "runner/report/page/chart.h"
#include "runner/report/page/sections.h"

enum {
    MOST_POINTS = 250,  /* finer intervals are joined, since a chart has no room for them */
    MARKED_POINTS = 40, /* a line with no more than these shows each */
    TAIL_POINTS = 1500, /* enough for 2^64 samples, at the ratio below */
};
#define TAIL_RATIO 0.97

/* A traffic entry, a connection or a measure. */
struct source {
    const char *name;
    const struct series *series;        /* NULL for a measure */
    const struct histogram *latency_ps; /* NULL for a connection */
};

struct sources {
    struct source shown[CHART_STYLES];
    uint32_t count;
    uint64_t unshown;
    uint64_t end_ps;
};

static void add_source(struct sources *sources, struct source source)
{
    if (sources->count < COUNT_OF(sources->shown))
        sources->shown[sources->count++] = source;
    else
        sources->unshown++;
}

static struct sources find_sources(const struct results *results)
{
    struct sources sources = {.end_ps = results->end_ps};
    for (uint32_t i = 0; i < results->scenario->traffic_count; i++) {
        const struct traffic_results *traffic = results->traffic[i];
        add_source(&sources,
                   (struct source){traffic->name, &traffic->series, &traffic->latency_ps});
    }
    for (const struct measure_result *at = results->software->measures; at; at = at->next)
        add_source(&sources, (struct source){at->name, NULL, &at->latency_ps});
    for (const struct connection_series *at = results->software->series; at; at = at->next)
        add_source(&sources, (struct source){at->name, &at->series, NULL});
    return sources;
}

static double ns_of(uint64_t time_ps)
{
    return (double)time_ps / PS_PER_NS;
}

/* Up to `count` intervals as one. The caller frees its histogram. */
static struct series_interval join(const struct series *series, uint32_t first, uint32_t count,
                                   struct arena *arena)
{
    struct series_interval joined = {0};
    for (uint32_t i = first; i < series->count && i - first < count; i++) {
        joined.bytes += series_at(series, i)->bytes;
        arena->failed |= !histogram_merge(&joined.latency_ps, &series_at(series, i)->latency_ps);
    }
    return joined;
}

static struct chart_point latency_point(const struct histogram *latency, double time_ns)
{
    return (struct chart_point){.x = time_ns,
                                .y = ns_of(histogram_percentile(latency, 0.99)),
                                .low = ns_of(histogram_percentile(latency, 0.5)),
                                .high = ns_of(latency->max)};
}

static void mark_if_few(struct chart_line *line, bool is_by_x, struct arena *arena)
{
    for (size_t i = 0; line->count <= MARKED_POINTS && i < line->count; i++) {
        struct chart_point *point = &line->points[i];
        point->mark = MARK_DOT;
        point->tip = arena_format(arena, "%s: %s", line->name,
                                  axis_text(UNIT_NS, is_by_x ? point->x : point->y).text);
    }
}

static void trace_series(const struct series *series, uint64_t end_ps, struct chart_line *rate,
                         struct chart_line *latency, struct arena *arena)
{
    rate->points = arena_alloc(arena, MOST_POINTS + 1, sizeof *rate->points);
    latency->points = arena_alloc(arena, MOST_POINTS, sizeof *latency->points);
    if (arena->failed)
        return;
    uint32_t stride = (uint32_t)divide_up(series->count, MOST_POINTS);
    double bytes = 0;
    rate->count = 1; /* from the origin */
    for (uint32_t i = 0; i < series->count && i * series->width_ps < end_ps; i += stride) {
        uint64_t from_ps = i * series->width_ps;
        uint64_t to_ps = min_u64(from_ps + stride * series->width_ps, end_ps);
        struct series_interval joined = join(series, i, stride, arena);
        /* A sliver at the end would show one packet as a burst. */
        if (2 * (to_ps - from_ps) >= series->width_ps * stride)
            rate->points[rate->count++] = (struct chart_point){
                .x = ns_of(to_ps), .y = rate_gbps(joined.bytes, to_ps - from_ps)};
        if (joined.latency_ps.count)
            latency->points[latency->count++] = latency_point(&joined.latency_ps, ns_of(to_ps));
        bytes += joined.bytes;
        histogram_free(&joined.latency_ps);
    }
    rate->count = bytes > 0 ? rate->count : 0;
    mark_if_few(latency, false, arena);
}

/* Each point is a latency, and the share of the samples that took at least as long. */
static void trace_tail(const struct histogram *latency, struct chart_line *line,
                       struct arena *arena)
{
    if (latency->count < 2)
        return;
    line->points = arena_alloc(arena, min_u64(latency->count, TAIL_POINTS), sizeof *line->points);
    double count = (double)latency->count;
    for (uint64_t slower = latency->count; line->points && slower > 0;
         slower = (uint64_t)(TAIL_RATIO * (double)slower)) {
        double share = (double)(latency->count - slower + 1) / count;
        line->points[line->count++] = (struct chart_point){
            .x = ns_of(histogram_percentile(latency, share)), .y = (double)slower / count};
    }
    mark_if_few(line, true, arena);
}

struct curves {
    struct chart_line rates[CHART_STYLES], latencies[CHART_STYLES], tails[CHART_STYLES];
    bool has_points;
};

static void trace(const struct sources *sources, uint32_t i, struct curves *curves,
                  struct arena *arena)
{
    const struct source *source = &sources->shown[i];
    curves->rates[i] = curves->latencies[i] = curves->tails[i] =
        (struct chart_line){.name = source->name, .style = i};
    if (source->series)
        trace_series(source->series, sources->end_ps, &curves->rates[i], &curves->latencies[i],
                     arena);
    struct series_interval whole = {0};
    if (source->series && !source->latency_ps)
        whole = join(source->series, 0, source->series->count, arena);
    trace_tail(source->latency_ps ? source->latency_ps : &whole.latency_ps, &curves->tails[i],
               arena);
    histogram_free(&whole.latency_ps);
    curves->has_points |=
        curves->rates[i].count || curves->latencies[i].count || curves->tails[i].count;
}

void section_over_time(struct html *html, const struct results *results)
{
    struct sources sources = find_sources(results);
    struct curves curves = {0};
    for (uint32_t i = 0; i < sources.count; i++)
        trace(&sources, i, &curves, &html->arena);
    if (!curves.has_points)
        return;
    struct axis time = {.title = "simulated time", .unit = UNIT_NS};
    axis_include(&time, ns_of(results->end_ps));
    html_begin_section(html, "time", "Throughput and latency");
    fputs("<div class=\"charts\">\n", html->stream);
    chart_write(html, &(struct chart){.title = "Throughput",
                                      .note = "of payload delivered, all flows together",
                                      .x = time,
                                      .y = {.title = "Gb/s"},
                                      .is_stepped = true,
                                      .lines = curves.rates,
                                      .line_count = sources.count});
    chart_write(html,
                &(struct chart){.title = "Latency",
                                .note = "at completion: p99, in a band from p50 to the maximum",
                                .x = time,
                                .y = {.title = "latency", .unit = UNIT_NS, .scale = SCALE_FITTING},
                                .has_spread = true,
                                .lines = curves.latencies,
                                .line_count = sources.count});
    chart_write(
        html,
        &(struct chart){
            .title = "Latency distribution",
            .note = "p99 is where a line crosses 1%",
            .x = {.title = "latency", .unit = UNIT_NS, .scale = SCALE_LOG},
            .y = {.title = "share at least this slow", .unit = UNIT_SHARE, .scale = SCALE_LOG},
            .is_stepped = true,
            .lines = curves.tails,
            .line_count = sources.count});
    fputs("</div>\n", html->stream);
    if (sources.unshown)
        fprintf(html->stream, "<p class=\"note\">The result folder has %" PRIu64 " more.</p>\n",
                sources.unshown);
    html_end_section(html);
}

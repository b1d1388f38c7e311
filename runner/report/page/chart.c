#include "runner/report/page/chart.h"

#include <math.h>

#include "runner/report/plain_text.h"

#define WIDTH 560.0
#define HEIGHT 290.0
#define LEFT 72.0
#define RIGHT (WIDTH - 20)
#define TOP 14.0
#define BOTTOM (HEIGHT - 42)
#define CHARACTER_WIDTH 7.0

enum {
    TICK_CHARACTERS = 16
};

static double x_of(const struct chart *chart, double value)
{
    return LEFT + (RIGHT - LEFT) * axis_place(&chart->x, value);
}

static double y_of(const struct chart *chart, double value)
{
    return BOTTOM - (BOTTOM - TOP) * axis_place(&chart->y, value);
}

static bool fit_axes(struct chart *chart)
{
    for (const struct chart_line *line = chart->lines; line < chart->lines + chart->line_count;
         line++) {
        for (size_t i = 0; i < line->count; i++) {
            const struct chart_point *point = &line->points[i];
            axis_include(&chart->x, point->x);
            axis_include(&chart->y, chart->has_spread ? point->low : point->y);
            axis_include(&chart->y, chart->has_spread ? point->high : point->y);
        }
    }
    if (!chart->y.has_values)
        return false;
    for (size_t i = 0; i < chart->rule_count; i++)
        axis_include(&chart->y, chart->rules[i].y);
    axis_fit(&chart->x);
    axis_fit(&chart->y);
    return true;
}

/* A label that would touch the one before is left out. */
static void write_x_ticks(FILE *stream, const struct chart *chart)
{
    const struct axis *axis = &chart->x;
    double free_from = 0;
    for (size_t i = 0; i < axis->tick_count; i++) {
        double value = axis->given_ticks ? axis->given_ticks[i].value : axis->round_ticks[i];
        struct figure_text round = axis_text(axis->unit, value);
        const char *label = axis->given_ticks ? axis->given_ticks[i].label : round.text;
        double x = x_of(chart, value);
        double half =
            CHARACTER_WIDTH / 2 * (double)min_u64(plain_text_width(label), TICK_CHARACTERS);
        double middle = fmin(x, WIDTH - half);
        if (middle - half < free_from)
            continue;
        free_from = middle + half + 4;
        markup_format(stream,
                      "<path class=\"grid\" d=\"M%.1f %gV%g\"/>"
                      "<text class=\"mid\" x=\"%.1f\" y=\"%g\">%.*s</text>\n",
                      x, TOP, BOTTOM + 4, middle, BOTTOM + 17, TICK_CHARACTERS, label);
    }
}

static const char *scale_note(const struct axis *axis)
{
    return axis->scale == SCALE_LOG ? " (log scale)" : "";
}

static void write_axes(FILE *stream, const struct chart *chart)
{
    write_x_ticks(stream, chart);
    for (size_t i = 0; i < chart->y.tick_count; i++) {
        double value = chart->y.round_ticks[i];
        double y = y_of(chart, value);
        markup_format(stream,
                      "<path class=\"grid\" d=\"M%g %.1fH%g\"/>"
                      "<text class=\"end\" x=\"%g\" y=\"%.1f\">%s</text>\n",
                      LEFT - 4, y, RIGHT, LEFT - 7, y + 4, axis_text(chart->y.unit, value).text);
    }
    markup_format(stream,
                  "<path class=\"frame\" d=\"M%g %gV%gH%g\"/>\n"
                  "<text class=\"mid\" x=\"%g\" y=\"%g\">%.60s%s</text>\n"
                  "<text class=\"mid\" transform=\"translate(11 %g) rotate(-90)\">%.26s%s</text>\n",
                  LEFT, TOP, BOTTOM, RIGHT, (LEFT + RIGHT) / 2, HEIGHT - 5, chart->x.title,
                  scale_note(&chart->x), (TOP + BOTTOM) / 2, chart->y.title, scale_note(&chart->y));
}

static void write_band(FILE *stream, const struct chart *chart, const struct chart_point *points,
                       size_t count)
{
    fputs("<path class=\"band\" d=\"M", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%.1f %.1f ", x_of(chart, points[i].x), y_of(chart, points[i].high));
    for (size_t i = count; i-- > 0;)
        fprintf(stream, "%.1f %.1f ", x_of(chart, points[i].x), y_of(chart, points[i].low));
    fputs("z\"/>\n", stream);
}

static void write_bands(FILE *stream, const struct chart *chart, const struct chart_line *line)
{
    for (size_t first = 0, end = 1; end <= line->count; end++) {
        if (end < line->count && !line->points[end].follows_gap)
            continue;
        write_band(stream, chart, line->points + first, end - first);
        first = end;
    }
}

static void write_curve(FILE *stream, const struct chart *chart, const struct chart_line *line)
{
    fputs("<path class=\"curve\" d=\"", stream);
    for (size_t i = 0; i < line->count; i++) {
        const struct chart_point *point = &line->points[i];
        double x = x_of(chart, point->x);
        double y = y_of(chart, point->y);
        if (i == 0 || point->follows_gap)
            fprintf(stream, "M%.1f %.1f", x, y);
        else if (chart->is_stepped)
            fprintf(stream, "V%.1fH%.1f", y, x);
        else
            fprintf(stream, "L%.1f %.1f", x, y);
    }
    fputs("\">", stream);
    if (line->name)
        markup_element(stream, "title", line->name);
    fputs("</path>\n", stream);
}

static void write_mark(FILE *stream, const struct chart *chart, const struct chart_point *point)
{
    static const char *const shapes[] = {
        [MARK_DOT] = "<circle class=\"dot\" r=\"3.5\"/>",
        [MARK_CROSS] = "<path class=\"cross\" d=\"M-4-4l8 8m0-8l-8 8\"/>",
        [MARK_RINGED_DOT] = "<circle class=\"ring\" r=\"9\"/><circle class=\"dot\" r=\"3.5\"/>"};
    double y = y_of(chart, point->y);
    fprintf(stream, "<g transform=\"translate(%.1f %.1f)\">", x_of(chart, point->x), y);
    if (point->tip)
        markup_element(stream, "title", point->tip);
    if (chart->has_spread && point->high > point->low)
        fprintf(stream, "<path class=\"spread\" d=\"M-3 %.1fh6m-3 0V%.1fm-3 0h6\"/>",
                y_of(chart, point->low) - y, y_of(chart, point->high) - y);
    fprintf(stream, "%s</g>\n", shapes[point->mark]);
}

static void write_line(FILE *stream, const struct chart *chart, const struct chart_line *line)
{
    fprintf(stream, "<g class=\"c%u d%u\">\n", line->style % CHART_COLOURS,
            line->style / CHART_COLOURS);
    if (chart->has_spread)
        write_bands(stream, chart, line);
    write_curve(stream, chart, line);
    for (size_t i = 0; i < line->count; i++)
        if (line->points[i].mark != MARK_NONE)
            write_mark(stream, chart, &line->points[i]);
    fputs("</g>\n", stream);
}

static void write_legend(FILE *stream, const struct chart *chart)
{
    fputs("<p class=\"legend\">", stream);
    for (const struct chart_line *line = chart->lines; line < chart->lines + chart->line_count;
         line++)
        if (line->name && line->count)
            markup_format(stream,
                          "<span><svg class=\"c%u d%u\" viewBox=\"0 0 26 10\">"
                          "<path class=\"curve\" d=\"M0 5h26\"/></svg>%.120s</span> ",
                          line->style % CHART_COLOURS, line->style / CHART_COLOURS, line->name);
    fputs("</p>\n", stream);
}

void chart_write(struct html *html, struct chart *chart)
{
    if (html->arena.failed || !fit_axes(chart))
        return;
    FILE *stream = html->stream;
    markup_format(stream,
                  "<figure>\n<figcaption><b>%s</b> %s</figcaption>\n"
                  "<svg class=\"chart\" role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %g %g\">\n",
                  chart->title, chart->note, chart->title, WIDTH, HEIGHT);
    write_axes(stream, chart);
    for (size_t i = 0; i < chart->line_count; i++)
        if (chart->lines[i].count)
            write_line(stream, chart, &chart->lines[i]);
    for (size_t i = 0; i < chart->rule_count; i++) {
        double y = y_of(chart, chart->rules[i].y);
        markup_format(stream,
                      "<path class=\"rule\" d=\"M%g %.1fH%g\"/>"
                      "<text class=\"halo\" x=\"%g\" y=\"%.1f\">%.60s</text>\n",
                      LEFT, y, RIGHT, LEFT + 4, y - 5, chart->rules[i].label);
    }
    fputs("</svg>\n", stream);
    write_legend(stream, chart);
    fputs("</figure>\n", stream);
}

/* A sweep's page: the answer, a chart for each figure, and the table. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/page/chart.h"
#include "runner/report/page/page.h"
#include "runner/report/plain_text.h"
#include "runner/scenario/quantity.h"

enum {
    MOST_CHARTS = 12,
    MOST_MARKS = 2000, /* in one chart */
    TABLE_WIDTH = 130, /* in characters */
};

/* A value of the first axis. */
struct stop {
    struct tick tick;
    size_t index;
};

/* Combination number `index * stride + line` is one point of one line. */
struct sweep_page {
    struct html html;
    const struct sweep_table *table;
    const struct vary_grid *grid;
    const struct sweep_row **rows; /* for each combination, or NULL */
    struct axis x;
    struct stop *stops; /* from left to right */
    size_t stop_count, stride;
    size_t lines[CHART_STYLES], line_count;
    const char *line_names[CHART_STYLES];
};

/* Beyond these, the arithmetic of an axis could overflow. */
static bool is_drawable(double value)
{
    return value == 0 || (fabs(value) > 1e-30 && fabs(value) < 1e30);
}

/* Whether all values are plain numbers, or all are amounts in that dimension. */
static bool read_values(const struct vary_axis *axis, enum dimension dimension, struct stop *stops)
{
    for (size_t i = 0; i < axis->value_count; i++) {
        uint64_t amount = 0;
        double *value = &stops[i].tick.value;
        if (dimension != DIMENSION_NONE && quantity_parse(axis->values[i], dimension, &amount))
            *value = (double)amount;
        else if (dimension != DIMENSION_NONE || !real_parse(axis->values[i], value) ||
                 !is_drawable(*value))
            return false;
    }
    return true;
}

static int from_left_to_right(const void *left, const void *right)
{
    const struct stop *a = left;
    const struct stop *b = right;
    if (a->tick.value != b->tick.value)
        return a->tick.value < b->tick.value ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Amounts stand to scale. Anything else stands at equal distances, in the order given. */
static void find_stops(struct sweep_page *page)
{
    const struct vary_axis nothing = {"", (const char *[]){"the scenario"}, 1, 1};
    const struct vary_axis *axis = page->grid->axis_count ? page->grid->axes : &nothing;
    size_t count = page->stop_count = axis->value_count;
    struct tick *ticks = arena_alloc(&page->html.arena, count, sizeof *ticks);
    page->stops = arena_alloc(&page->html.arena, count, sizeof *page->stops);
    page->stride = axis->stride;
    if (!ticks || !page->stops)
        return;
    bool are_amounts = false;
    for (enum dimension tried = DIMENSION_NONE; !are_amounts && tried <= DIMENSION_RATE; tried++)
        are_amounts = read_values(axis, tried, page->stops);
    for (size_t i = 0; i < count; i++)
        page->stops[i] = (struct stop){
            {are_amounts ? page->stops[i].tick.value : (double)i, axis->values[i]}, i};
    qsort(page->stops, count, sizeof *page->stops, from_left_to_right);
    for (size_t i = 0; i < count; i++)
        ticks[i] = page->stops[i].tick;
    page->x = (struct axis){.title = axis->path,
                            .scale = are_amounts ? SCALE_FITTING : SCALE_LINEAR,
                            .given_ticks = ticks,
                            .tick_count = count};
}

/* NULL if no axis is left from `first_axis` on. */
static const char *settings_text(struct sweep_page *page, size_t combination, size_t first_axis)
{
    const char *text = NULL;
    for (size_t i = first_axis; i < page->grid->axis_count; i++)
        text =
            arena_format(&page->html.arena, "%s%s%s=%s", text ? text : "", text ? ", " : "",
                         page->grid->axes[i].path, vary_value(&page->grid->axes[i], combination));
    return text;
}

/* The first few, and among them always that of the cheapest plan. */
static void choose_lines(struct sweep_page *page)
{
    const struct sweep_row *cheapest = page->table->cheapest;
    page->line_count = min_u64(page->stride, CHART_STYLES);
    for (size_t i = 0; i < page->line_count; i++) {
        bool is_last = i + 1 == page->line_count;
        page->lines[i] = is_last && cheapest ? max_u64(i, cheapest->combination % page->stride) : i;
        page->line_names[i] = settings_text(page, page->lines[i], 1);
    }
}

static void mark_point(struct sweep_page *page, struct chart_point *point,
                       const struct sweep_row *row, enum axis_unit unit)
{
    bool is_cheapest = row == page->table->cheapest;
    if (page->line_count * page->stop_count > MOST_MARKS && !is_cheapest)
        return;
    point->mark = is_cheapest ? MARK_RINGED_DOT : sweep_row_passes(row) ? MARK_DOT : MARK_CROSS;
    const char *settings = settings_text(page, row->combination, 0);
    point->tip = arena_format(&page->html.arena, "%s: mean %s, from %s to %s; %zu of %zu pass",
                              settings ? settings : "", axis_text(unit, point->y).text,
                              axis_text(unit, point->low).text, axis_text(unit, point->high).text,
                              row->pass_count, row->case_count);
}

static struct chart_line trace(struct sweep_page *page, size_t index, size_t column,
                               enum axis_unit unit)
{
    struct chart_line line = {page->line_names[index], (uint32_t)index,
                              arena_alloc(&page->html.arena, page->stop_count, sizeof *line.points),
                              0};
    bool follows_gap = false;
    for (size_t i = 0; line.points && i < page->stop_count; i++) {
        const struct stop *stop = &page->stops[i];
        const struct sweep_row *row = page->rows[stop->index * page->stride + page->lines[index]];
        const struct sweep_cell *cell = row ? &row->cells[column] : NULL;
        if (!cell || !cell->count) {
            follows_gap = true;
            continue;
        }
        struct chart_point *point = &line.points[line.count++];
        *point = (struct chart_point){.x = stop->tick.value,
                                      .y = cell->mean,
                                      .low = cell->min,
                                      .high = cell->max,
                                      .follows_gap = follows_gap};
        mark_point(page, point, row, unit);
        follows_gap = false;
    }
    return line;
}

static size_t find_rules(struct sweep_page *page, const struct sweep_column *column,
                         enum axis_unit unit, struct chart_rule *rules)
{
    const struct sweep_results *results = page->table->results;
    size_t count = 0;
    for (size_t i = 0; i < results->requirement_count; i++) {
        const struct requirement *required = &results->requirements[i];
        if (!cJSON_IsNumber(required->value) || !is_drawable(required->value->valuedouble) ||
            !sweep_column_is_at(column, &required->path))
            continue;
        const char *relation = required->allows_less   ? (required->allows_equal ? "≤" : "<")
                               : required->allows_more ? (required->allows_equal ? "≥" : ">")
                                                       : "=";
        double value = required->value->valuedouble;
        rules[count++] =
            (struct chart_rule){value, arena_format(&page->html.arena, "required: %s %s", relation,
                                                    axis_text(unit, value).text)};
    }
    return count;
}

static void write_chart(struct sweep_page *page, size_t index)
{
    const struct sweep_results *results = page->table->results;
    const struct sweep_column *column = &page->table->columns[index];
    const char *name = column->path.names[column->path.count - 1];
    enum axis_unit unit = sweep_column_is_time(column) ? UNIT_NS : UNIT_PLAIN;
    struct chart_line lines[CHART_STYLES];
    for (size_t i = 0; i < page->line_count; i++)
        lines[i] = trace(page, i, index, unit);
    struct chart_rule *rules =
        arena_alloc(&page->html.arena, results->requirement_count, sizeof *rules);
    chart_write(&page->html,
                &(struct chart){.title = column->path_text,
                                .note = "",
                                .x = page->x,
                                .y = {.title = strstr(name, "gbps")          ? "Gb/s"
                                               : strcmp(name, "end_ns") == 0 ? "length of the run"
                                                                             : name,
                                      .unit = unit,
                                      .scale = SCALE_FITTING},
                                .has_spread = true,
                                .lines = lines,
                                .line_count = page->line_count,
                                .rules = rules,
                                .rule_count = rules ? find_rules(page, column, unit, rules) : 0});
}

/* What is required comes first, then the rest by prominence. */
static uint32_t urgency_of(const struct sweep_table *table, size_t index)
{
    bool has_numbers = false;
    for (size_t i = 0; i < table->row_count; i++)
        has_numbers |= table->rows[i].cells[index].count > 0;
    for (size_t i = 0; has_numbers && i < table->results->requirement_count; i++)
        if (sweep_column_is_at(&table->columns[index], &table->results->requirements[i].path))
            return PROMINENCE_ESSENTIAL + 1;
    return has_numbers ? table->columns[index].prominence : PROMINENCE_DETAIL;
}

static void write_curves(struct sweep_page *page)
{
    const struct sweep_table *table = page->table;
    FILE *stream = page->html.stream;
    html_begin_section(&page->html, "curves", "Curves");
    fprintf(stream, "<p class=\"note\">● %s &nbsp; ✕ %s%s%s</p>\n<div class=\"charts\">\n",
            table->results->requirement_count ? "passes" : "ended ok",
            table->results->requirement_count ? "fails" : "did not",
            table->cheapest ? " &nbsp; ◉ the cheapest that passes" : "",
            table->results->case_count > table->row_count
                ? ". A line is the mean over the seeds, in a band from the least to the most."
                : "");
    size_t count = 0;
    for (uint32_t turn = PROMINENCE_ESSENTIAL + 1; turn > PROMINENCE_DETAIL; turn--)
        for (size_t i = 0; i < table->column_count; i++)
            if (urgency_of(table, i) == turn && count++ < MOST_CHARTS)
                write_chart(page, i);
    fputs("</div>\n", stream);
    if (count > MOST_CHARTS || page->line_count < page->stride)
        fprintf(
            stream,
            "<p class=\"note\">These are %zu of %zu figures, and %zu of %zu lines; sweep.csv has "
            "all.</p>\n",
            (size_t)min_u64(count, MOST_CHARTS), count, page->line_count, page->stride);
    html_end_section(&page->html);
}

static void write_table_line(FILE *stream, const struct text_column *columns, size_t count,
                             size_t line)
{
    for (const struct text_column *at = columns; at < columns + count; at++) {
        if (!at->is_shown)
            continue;
        if (line < SWEEP_HEADING_LINES)
            markup_format(stream, "<th class=\"%s\">%s<br>%s</th>", at->is_numeric ? "n" : "",
                          at->lines[0], at->lines[1]);
        else
            markup_format(stream, "<td class=\"%s\">%s</td>", at->is_numeric ? "n" : "",
                          at->lines[line]);
    }
    fputs("</tr>\n", stream);
}

static void write_table(struct sweep_page *page)
{
    const struct sweep_table *table = page->table;
    FILE *stream = page->html.stream;
    size_t count = 0;
    const struct text_column *columns =
        sweep_text_columns(table, TABLE_WIDTH, &count, &page->html.arena);
    if (page->html.arena.failed)
        return;
    html_begin_section(&page->html, "cases", "Every combination");
    fputs("<div class=\"table\"><table>\n<thead><tr>", stream);
    write_table_line(stream, columns, count, 0);
    fputs("</thead>\n<tbody>\n", stream);
    for (size_t i = 0; i < table->row_count; i++) {
        const struct sweep_row *row = &table->rows[i];
        fprintf(stream, "<tr class=\"%s\">",
                row == table->cheapest  ? "cheapest"
                : sweep_row_passes(row) ? "passes"
                                        : "fails");
        write_table_line(stream, columns, count, SWEEP_HEADING_LINES + i);
    }
    html_end_table(&page->html);
    if (table->results->case_count > table->row_count)
        fputs("<p class=\"note\">Over the seeds: mean (least..most) or ~mean, or one figure where "
              "they agree.</p>\n",
              stream);
    html_end_section(&page->html);
}

static void print_answer(FILE *stream, const void *table)
{
    sweep_print_answer(stream, table);
}

static void print_problems(FILE *stream, const void *table)
{
    sweep_print_errors(stream, table);
    sweep_print_warnings(stream, table);
}

static void write_answer(struct sweep_page *page)
{
    const struct sweep_table *table = page->table;
    const struct sweep_results *results = table->results;
    fprintf(page->html.stream,
            "<header id=\"verdict\" class=\"%s\">\n<h1>A sweep of %zu combination%s, in %zu run%s"
            "</h1>\n",
            table->passing_row_count ? "good" : "bad", table->row_count,
            plural(table->row_count, "s"), results->case_count, plural(results->case_count, "s"));
    if (results->requirement_count)
        html_quote(&page->html, "<p class=\"answer\">", print_answer, table, "</p>\n");
    html_quote(&page->html, "<pre class=\"failed\">", print_problems, table, "</pre>\n");
    fputs("</header>\n", page->html.stream);
}

bool page_write_sweep(FILE *stream, const struct sweep_table *table)
{
    const struct vary_grid *grid = &table->results->grid;
    struct sweep_page page = {
        .html = html_begin(stream, "sweep", grid->axis_count ? grid->axes->path : ""),
        .table = table,
        .grid = grid};
    page.rows = arena_alloc(&page.html.arena, grid->combination_count, sizeof *page.rows);
    find_stops(&page);
    if (page.html.arena.failed)
        return html_end(&page.html);
    for (size_t i = 0; i < table->row_count; i++)
        page.rows[table->rows[i].combination] = &table->rows[i];
    choose_lines(&page);
    write_answer(&page);
    write_curves(&page);
    write_table(&page);
    return html_end(&page.html);
}

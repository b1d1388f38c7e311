/* A sweep's table on the terminal. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runner/report/plain_text.h"
#include "runner/report/sweep_table.h"

enum {
    GAP = 2,
    WIDEST_SETTING = 40, /* a longer value pushes only its own row aside */
};

struct layout {
    const struct sweep_table *table;
    struct arena *arena;
    struct text_column *columns;
    size_t count, width, hidden_count;
    bool is_tight; /* it saves room on what is not essential */
};

struct unit {
    const char *name;
    double scale;
};

static struct text_column *add_column(struct layout *layout, const char *owner, const char *name)
{
    struct text_column *column = &layout->columns[layout->count++];
    column->lines = arena_alloc(layout->arena, SWEEP_HEADING_LINES + layout->table->row_count,
                                sizeof *column->lines);
    if (!column->lines)
        return NULL;
    column->lines[0] = owner;
    column->lines[1] = name;
    return column;
}

static void measure(const struct layout *layout, struct text_column *column)
{
    for (size_t i = 0; !layout->arena->failed && i < SWEEP_HEADING_LINES + layout->table->row_count;
         i++)
        column->width =
            max_u64(column->width, min_u64(plain_text_width(column->lines[i]), WIDEST_SETTING));
}

static void show(struct layout *layout, struct text_column *column)
{
    column->is_shown = true;
    layout->width += column->width + GAP;
}

static bool is_told_by_last_name(const struct vary_grid *grid, const char *path)
{
    const char *ending = strrchr(path, '.');
    size_t count = 0;
    for (size_t i = 0; ending && i < grid->axis_count; i++) {
        const char *other = strrchr(grid->axes[i].path, '.');
        count += other && strcmp(other, ending) == 0;
    }
    return count == 1;
}

static void add_setting(struct layout *layout, const struct vary_axis *axis)
{
    struct path path;
    if (!path_parse(&path, axis->path, '\0', layout->arena))
        return;
    bool has_owner =
        path.count > 1 &&
        !(layout->is_tight && is_told_by_last_name(&layout->table->results->grid, axis->path));
    struct text_column *column =
        add_column(layout, has_owner ? path.names[path.count - 2] : "", path.names[path.count - 1]);
    if (!column)
        return;
    for (size_t i = 0; i < layout->table->row_count; i++)
        column->lines[SWEEP_HEADING_LINES + i] =
            vary_value(axis, layout->table->rows[i].combination);
    measure(layout, column);
    show(layout, column);
}

/* One unit for a whole column of times, so that its rows can be compared at a glance. */
static struct unit unit_of(const struct sweep_table *table, size_t column)
{
    static const struct unit times[] = {{" ns", 1}, {" us", 1e3}, {" ms", 1e6}, {" s", 1e9}};
    if (!sweep_column_is_time(&table->columns[column]))
        return (struct unit){"", 1};
    double least_ns = INFINITY;
    for (size_t i = 0; i < table->row_count; i++)
        if (table->rows[i].cells[column].max > 0)
            least_ns = fmin(least_ns, table->rows[i].cells[column].max);
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(times) && isfinite(least_ns) && least_ns >= times[unit + 1].scale)
        unit++;
    return times[unit];
}

static struct json_text number_text(double number)
{
    struct json_text result;
    snprintf(result.text, sizeof result.text, fabs(number) < 1000 ? "%.4g" : "%.0f", number);
    return result;
}

static const char *cell_text(const struct sweep_cell *cell, double scale, bool has_spread,
                             struct arena *arena)
{
    if (!cell->count)
        return cell->words ? cell->words : "-";
    struct json_text min = number_text(cell->min / scale);
    struct json_text max = number_text(cell->max / scale);
    if (strcmp(min.text, max.text) == 0)
        return arena_copy_text(arena, min.text);
    if (!has_spread)
        return arena_format(arena, "~%s", number_text(cell->mean / scale).text);
    return arena_format(arena, "%s (%s..%s)", number_text(cell->mean / scale).text, min.text,
                        max.text);
}

static void add_figure(struct layout *layout, size_t index)
{
    const struct sweep_table *table = layout->table;
    const struct path *path = &table->columns[index].path;
    const char *name = path->names[path->count - 1];
    struct unit unit = unit_of(table, index);
    size_t length = strlen(name);
    if (*unit.name && length > 3 && strcmp(name + length - 3, "_ns") == 0)
        length -= 3;
    bool is_flow_figure = path->count == 4 && strcmp(path->names[2], "latency_ns") != 0;
    struct text_column *column =
        add_column(layout, path->count > 2 ? path->names[1] : "",
                   arena_format(layout->arena, "%s%s%.*s%s", is_flow_figure ? path->names[2] : "",
                                is_flow_figure ? "." : "", (int)length, name, unit.name));
    if (!column)
        return;
    column->prominence = table->columns[index].prominence;
    bool is_essential = column->prominence == PROMINENCE_ESSENTIAL;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct sweep_cell *cell = &table->rows[i].cells[index];
        column->lines[SWEEP_HEADING_LINES + i] =
            cell_text(cell, unit.scale, is_essential || !layout->is_tight, layout->arena);
        column->is_numeric |= cell->count > 0;
    }
    measure(layout, column);
    if (is_essential)
        show(layout, column);
}

static const char *outcome_text(const struct sweep_table *table, const struct sweep_row *row,
                                struct arena *arena)
{
    if (sweep_row_passes(row))
        return row == table->cheapest              ? "pass *"
               : table->results->requirement_count ? "pass"
                                                   : "ok";
    const char *word = row->error_count ? "not run" : row->verdicts ? row->verdicts : "fail";
    if (!row->pass_count)
        return word;
    return arena_format(arena, "%s %zu/%zu", word, row->case_count - row->pass_count,
                        row->case_count);
}

static void add_outcomes(struct layout *layout)
{
    const struct sweep_table *table = layout->table;
    struct text_column *column = add_column(layout, "", "result");
    if (!column)
        return;
    for (size_t i = 0; i < table->row_count; i++)
        column->lines[SWEEP_HEADING_LINES + i] =
            outcome_text(table, &table->rows[i], layout->arena);
    measure(layout, column);
    show(layout, column);
}

static void print_line(FILE *stream, const struct layout *layout, size_t line)
{
    size_t spaces = 0;
    bool has_begun = false;
    for (const struct text_column *at = layout->columns; at < layout->columns + layout->count;
         at++) {
        if (!at->is_shown)
            continue;
        const char *text = at->lines[line];
        size_t padding = at->width - min_u64(at->width, plain_text_width(text));
        spaces += at->is_numeric ? padding : 0;
        if (*text) {
            fprintf(stream, "%*s", (int)spaces, "");
            plain_text_print(stream, text);
            spaces = 0;
            has_begun = true;
        }
        spaces += GAP + (at->is_numeric ? 0 : padding);
    }
    if (has_begun)
        fputc('\n', stream);
}

static void print_settings(FILE *stream, const struct vary_grid *grid, size_t combination)
{
    if (!grid->axis_count)
        fputs("the scenario", stream);
    for (size_t i = 0; i < grid->axis_count; i++) {
        fputs(i ? " " : "", stream);
        plain_text_print(stream, grid->axes[i].path);
        fputc('=', stream);
        plain_text_print(stream, vary_value(&grid->axes[i], combination));
    }
}

void sweep_print_errors(FILE *stream, const struct sweep_table *table)
{
    const char *latest = "";
    for (const struct sweep_row *row = table->rows; row < table->rows + table->row_count; row++) {
        const char *told = "";
        for (const struct sweep_case *one = row->cases; one < row->cases + row->case_count; one++) {
            if (one->summary || strcmp(one->error, told) == 0)
                continue;
            told = one->error;
            fputs("Not run: ", stream);
            print_settings(stream, &table->results->grid, row->combination);
            if (row->error_count < row->case_count)
                fprintf(stream, ", seed %" PRIu64, one->seed);
            bool is_repeated = strcmp(told, latest) == 0;
            latest = told;
            fputs(is_repeated ? ", " : "\n  ", stream);
            plain_text_print(stream, is_repeated ? "likewise" : told);
            fputc('\n', stream);
        }
    }
}

void sweep_print_answer(FILE *stream, const struct sweep_table *table)
{
    const struct sweep_results *results = table->results;
    fprintf(stream, "%zu of %zu meet ", table->passing_row_count, table->row_count);
    for (size_t i = 0; i < results->requirement_count; i++) {
        fputs(i ? " and " : "", stream);
        plain_text_print(stream, results->requirements[i].text);
    }
    fputc('\n', stream);
    const struct sweep_row *best = table->cheapest;
    if (!best)
        return;
    fprintf(stream, "* The cheapest, with %.0f switch%s and %.0f cable%s: ", best->switches,
            plural((uint64_t)best->switches, "es"), best->cables,
            plural((uint64_t)best->cables, "s"));
    print_settings(stream, &results->grid, best->combination);
    fputc('\n', stream);
}

static void show_what_fits(struct layout *layout, size_t width)
{
    for (enum prominence turn = PROMINENCE_RATE; turn > PROMINENCE_DETAIL; turn--) {
        for (struct text_column *at = layout->columns; at < layout->columns + layout->count; at++) {
            if (at->prominence != turn)
                continue;
            if (layout->width + at->width <= width)
                show(layout, at);
            else
                layout->hidden_count++;
        }
    }
}

static struct layout lay_out(const struct sweep_table *table, size_t width, bool is_tight,
                             struct arena *arena)
{
    const struct vary_grid *grid = &table->results->grid;
    size_t most = grid->axis_count + table->column_count + 1;
    struct layout layout = {.table = table,
                            .arena = arena,
                            .columns = arena_alloc(arena, most, sizeof *layout.columns),
                            .is_tight = is_tight};
    if (!layout.columns)
        return layout;
    for (size_t i = 0; i < grid->axis_count; i++)
        add_setting(&layout, &grid->axes[i]);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].prominence != PROMINENCE_DETAIL)
            add_figure(&layout, i);
    add_outcomes(&layout);
    show_what_fits(&layout, width);
    return layout;
}

static bool hides_a_rate(const struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].prominence == PROMINENCE_RATE && !layout->columns[i].is_shown)
            return true;
    return false;
}

static struct layout fit(const struct sweep_table *table, size_t width, struct arena *arena)
{
    struct layout layout = lay_out(table, width, false, arena);
    return hides_a_rate(&layout) ? lay_out(table, width, true, arena) : layout;
}

const struct text_column *sweep_text_columns(const struct sweep_table *table, size_t width,
                                             size_t *count, struct arena *arena)
{
    struct layout layout = fit(table, width, arena);
    *count = layout.count;
    return layout.columns;
}

bool sweep_print(FILE *stream, const struct sweep_table *table, size_t width, struct arena *arena)
{
    const struct sweep_results *results = table->results;
    struct layout layout = fit(table, width, arena);
    if (arena->failed)
        return false;
    size_t hidden = layout.hidden_count;
    for (size_t line = 0; line < SWEEP_HEADING_LINES + table->row_count; line++)
        print_line(stream, &layout, line);
    fputc('\n', stream);
    if (results->case_count > table->row_count)
        fprintf(stream, "Over %zu seeds: mean (least..most)%s, or one figure where they agree\n",
                table->rows->case_count, layout.is_tight ? " or ~mean" : "");
    if (hidden)
        fprintf(stream, "No room for %zu more column%s; sweep.csv has all\n", hidden,
                plural(hidden, "s"));
    sweep_print_errors(stream, table);
    sweep_print_warnings(stream, table);
    if (results->requirement_count)
        sweep_print_answer(stream, table);
    return true;
}

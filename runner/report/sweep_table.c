#include "runner/report/sweep_table.h"

#include <math.h>
#include <string.h>

/* The parts of a summary whose size does not grow with the fabric. */
static const char *const tabulated[] = {"fabric", "traffic", "measures", "end_ns", "totals"};

/* What stands for an entry of `traffic` or `measures`. */
static const char *const headlines[] = {"gbps", "bus_gbps", "per_second", "latency_ns.p99"};

struct builder {
    struct sweep_table *table;
    struct arena *arena;
    size_t room, next_guess;
};

static bool starts_alike(const struct path *a, const struct path *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i >= a->count || i >= b->count || strcmp(a->names[i], b->names[i]) != 0)
            return false;
    return true;
}

static const char *spell(const struct path *path, size_t first, struct arena *arena)
{
    const char *text = "";
    for (size_t i = first; text && i < path->count; i++)
        text = arena_format(arena, "%s%s%s", text, i > first ? "." : "",
                            path_name_text(path->names[i]).text);
    return text ? text : "";
}

bool sweep_column_is_at(const struct sweep_column *column, const struct path *path)
{
    return column->path.count == path->count && starts_alike(&column->path, path, path->count);
}

bool sweep_column_is_time(const struct sweep_column *column)
{
    const char *suffix = strstr(column->path_text, "_ns");
    return suffix && (!suffix[3] || suffix[3] == '.');
}

/* Finds or adds it. NULL when memory is out. */
static struct sweep_column *column_at(struct builder *builder, const struct path *path)
{
    struct sweep_table *table = builder->table;
    for (size_t tried = 0; tried < table->column_count; tried++) {
        struct sweep_column *column = &table->columns[builder->next_guess++ % table->column_count];
        if (sweep_column_is_at(column, path))
            return column;
    }
    if (table->column_count == builder->room) {
        size_t room = 2 * builder->room + 64;
        struct sweep_column *larger = arena_alloc(builder->arena, room, sizeof *larger);
        if (!larger)
            return NULL;
        if (table->column_count)
            memcpy(larger, table->columns, table->column_count * sizeof *larger);
        table->columns = larger;
        builder->room = room;
    }
    struct sweep_column *column = &table->columns[table->column_count++];
    *column = (struct sweep_column){.path_text = spell(path, 0, builder->arena), .path = *path};
    return column;
}

static void add_columns(struct builder *builder, const cJSON *value, struct path *path)
{
    if (!value || cJSON_IsArray(value))
        return;
    if (!cJSON_IsObject(value))
        column_at(builder, path);
    for (const cJSON *child = value->child; child && path->count < JSON_MAX_DEPTH;
         child = child->next) {
        path->names[path->count++] = child->string;
        add_columns(builder, child, path);
        path->count--;
    }
}

static void find_columns(struct builder *builder, const struct sweep_results *results)
{
    for (size_t part = 0; part < COUNT_OF(tabulated); part++) {
        struct path path = {{tabulated[part]}, 1};
        for (size_t i = 0; i < results->case_count; i++)
            if (results->cases[i].summary)
                add_columns(builder, json_member(results->cases[i].summary, tabulated[part]),
                            &path);
    }
    for (size_t i = 0; i < results->requirement_count; i++) {
        if (strcmp(results->requirements[i].path.names[0], "verdict") == 0)
            continue;
        struct sweep_column *column = column_at(builder, &results->requirements[i].path);
        if (column)
            column->prominence = PROMINENCE_ESSENTIAL;
    }
}

const cJSON *sweep_case_value(const struct sweep_case *one, const struct sweep_column *column)
{
    static const cJSON zero = {.type = cJSON_Number};
    const cJSON *value = one->summary;
    for (size_t i = 0; value && i < column->path.count; i++)
        value = path_child(value, column->path.names[i]);
    if (!value && one->summary && strcmp(column->path.names[0], "finding_counts") == 0)
        return &zero;
    return value;
}

static bool differs_between_rows(const struct sweep_table *table, size_t column)
{
    const struct sweep_cell *first = NULL;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct sweep_cell *cell = &table->rows[i].cells[column];
        if (cell->count && first && cell->mean != first->mean)
            return true;
        if (cell->count)
            first = cell;
    }
    return false;
}

static bool is_empty(const struct sweep_table *table, size_t column)
{
    for (size_t i = 0; i < table->row_count; i++)
        if (table->rows[i].cells[column].count || table->rows[i].cells[column].words)
            return false;
    return true;
}

static enum prominence prominence_of(const struct sweep_table *table, size_t index,
                                     struct arena *arena)
{
    const struct sweep_results *results = table->results;
    const struct sweep_column *column = &table->columns[index];
    if (is_empty(table, index))
        return PROMINENCE_DETAIL;
    if (strcmp(column->path_text, "fabric.switches") == 0 ||
        strcmp(column->path_text, "fabric.cables") == 0)
        return differs_between_rows(table, index) ? PROMINENCE_ESSENTIAL : PROMINENCE_DETAIL;
    if (strcmp(column->path_text, "end_ns") == 0)
        return PROMINENCE_HEADLINE;
    const char *within_entry = spell(&column->path, 2, arena);
    bool has_requirement = false;
    for (size_t i = 0; i < results->requirement_count; i++) {
        const struct path *required = &results->requirements[i].path;
        if (!starts_alike(&column->path, required, 2))
            continue;
        has_requirement = true;
        bool is_latency = required->count > 2 && strcmp(required->names[2], "latency_ns") == 0;
        if (strcmp(within_entry, "limit") == 0)
            return PROMINENCE_ESSENTIAL;
        if (is_latency && strcmp(within_entry, "tail.limit") == 0)
            return PROMINENCE_CAUSE;
        /* The places of several seeds would not fit in a cell. */
        if (results->case_count == table->row_count &&
            strcmp(within_entry, is_latency ? "tail.limit_at" : "limit_at") == 0)
            return PROMINENCE_CAUSE;
    }
    if (strcmp(within_entry, "gbps") == 0 && !has_requirement)
        return PROMINENCE_RATE;
    if (strcmp(within_entry, "limit") == 0)
        return PROMINENCE_LIMIT;
    for (size_t i = 0; i < COUNT_OF(headlines); i++)
        if (strcmp(within_entry, headlines[i]) == 0)
            return PROMINENCE_HEADLINE;
    return PROMINENCE_DETAIL;
}

static const char *add_word(const char *words, const char *word, struct arena *arena)
{
    if (!words || !word)
        return words ? words : word;
    size_t length = strlen(word);
    for (const char *at = strstr(words, word); at && length; at = strstr(at + 1, word))
        if ((at == words || at[-1] == '/') && (!at[length] || at[length] == '/'))
            return words;
    return arena_format(arena, "%s/%s", words, word);
}

static void add_to_cell(struct sweep_cell *cell, const cJSON *value, struct arena *arena)
{
    if (!value)
        return;
    if (cJSON_IsString(value))
        cell->words = add_word(cell->words, value->valuestring, arena);
    if (cJSON_IsBool(value))
        cell->words = add_word(cell->words, cJSON_IsTrue(value) ? "true" : "false", arena);
    if (!cJSON_IsNumber(value))
        return;
    double number = value->valuedouble;
    cell->min = cell->count ? fmin(cell->min, number) : number;
    cell->max = cell->count ? fmax(cell->max, number) : number;
    cell->mean += (number - cell->mean) / (double)++cell->count;
}

/* The verdict must be ok, unless a requirement names another. */
static bool case_passes(const struct sweep_results *results, const cJSON *summary, bool is_ok,
                        struct arena *arena)
{
    for (size_t i = 0; i < results->requirement_count; i++) {
        if (!requirement_holds(&results->requirements[i], summary, arena))
            return false;
        is_ok |= strcmp(results->requirements[i].path.names[0], "verdict") == 0;
    }
    return is_ok;
}

static void add_to_row(const struct sweep_table *table, struct sweep_row *row,
                       struct sweep_case *one, struct arena *arena)
{
    row->case_count++;
    if (!one->summary) {
        row->error_count++;
        return;
    }
    const char *verdict = json_member(one->summary, "verdict")->valuestring;
    bool is_ok = strcmp(verdict, "ok") == 0;
    if (!is_ok)
        row->verdicts = add_word(row->verdicts, verdict, arena);
    one->passes = case_passes(table->results, one->summary, is_ok, arena);
    row->pass_count += one->passes;
    const cJSON *fabric = json_member(one->summary, "fabric");
    row->switches = fmax(row->switches, cJSON_GetNumberValue(json_member(fabric, "switches")));
    row->cables = fmax(row->cables, cJSON_GetNumberValue(json_member(fabric, "cables")));
    for (size_t i = 0; i < table->column_count; i++)
        add_to_cell(&row->cells[i], sweep_case_value(one, &table->columns[i]), arena);
}

static void find_cheapest(struct sweep_table *table)
{
    for (const struct sweep_row *row = table->rows; row < table->rows + table->row_count; row++) {
        const struct sweep_row *best = table->cheapest;
        if (!sweep_row_passes(row))
            continue;
        table->passing_row_count++;
        if (!best || row->switches < best->switches ||
            (row->switches == best->switches && row->cables < best->cables))
            table->cheapest = row;
    }
    if (!table->results->requirement_count || table->results->is_shard)
        table->cheapest = NULL;
}

bool sweep_table_build(struct sweep_table *table, struct sweep_results *results,
                       struct arena *arena)
{
    *table = (struct sweep_table){
        .results = results,
        .rows = arena_alloc(arena, results->grid.combination_count, sizeof *table->rows)};
    find_columns(&(struct builder){.table = table, .arena = arena}, results);
    struct sweep_row *row = NULL;
    for (size_t i = 0; !arena->failed && i < results->case_count; i++) {
        struct sweep_case *one = &results->cases[i];
        if (!row || row->combination != one->combination) {
            row = &table->rows[table->row_count++];
            *row = (struct sweep_row){
                .combination = one->combination,
                .cases = one,
                .cells = arena_alloc(arena, table->column_count, sizeof *row->cells)};
        }
        if (row->cells)
            add_to_row(table, row, one, arena);
    }
    if (arena->failed)
        return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].prominence == PROMINENCE_DETAIL)
            table->columns[i].prominence = prominence_of(table, i, arena);
    find_cheapest(table);
    return !arena->failed;
}

/* sweep.csv, and what sweep --json prints. */
#include <string.h>

#include "runner/report/csv.h"
#include "runner/report/page/page.h"
#include "runner/report/sweep_table.h"

static const char *const file_names[] = {PAGE_FILE_NAME, "sweep.csv"};

static cJSON *case_entry(const struct sweep_results *results, const struct sweep_case *one,
                         struct arena *arena)
{
    cJSON *entry = json_new(arena, cJSON_Object);
    json_append(entry, "set", vary_settings(&results->grid, one->combination, arena));
    json_append(entry, "seed", json_integer(arena, one->seed));
    if (results->requirement_count)
        json_append(entry, "passes", json_new(arena, one->passes ? cJSON_True : cJSON_False));
    if (one->summary)
        json_append(entry, "summary", one->summary);
    else
        json_append(entry, "error", json_string(arena, one->error));
    return entry;
}

static cJSON *cheapest_entry(const struct sweep_table *table, struct arena *arena)
{
    const struct sweep_row *row = table->cheapest;
    if (!row)
        return json_new(arena, cJSON_NULL);
    cJSON *entry = json_new(arena, cJSON_Object);
    json_append(entry, "set", vary_settings(&table->results->grid, row->combination, arena));
    json_append(entry, "switches", json_number(arena, row->switches));
    json_append(entry, "cables", json_number(arena, row->cables));
    return entry;
}

cJSON *sweep_summary(const struct sweep_table *table, struct arena *arena)
{
    const struct sweep_results *results = table->results;
    cJSON *summary = json_new(arena, cJSON_Object);
    cJSON *cases = json_new(arena, cJSON_Array);
    for (size_t i = 0; i < results->case_count; i++)
        json_append(cases, NULL, case_entry(results, &results->cases[i], arena));
    json_append(summary, "cases", cases);
    if (results->requirement_count && !results->is_shard)
        json_append(summary, "cheapest", cheapest_entry(table, arena));
    return arena->failed ? NULL : summary;
}

static bool is_varied(const struct vary_grid *grid, const char *path)
{
    for (size_t i = 0; i < grid->axis_count; i++)
        if (strcmp(grid->axes[i].path, path) == 0)
            return true;
    return false;
}

static void write_header(struct csv *csv, const struct sweep_table *table, struct arena *arena)
{
    const struct vary_grid *grid = &table->results->grid;
    for (size_t i = 0; i < grid->axis_count; i++)
        csv_text(csv, grid->axes[i].path);
    if (!is_varied(grid, "seed"))
        csv_text(csv, "seed");
    csv_text(csv, "verdict");
    if (table->results->requirement_count)
        csv_text(csv, "passes");
    for (size_t i = 0; i < table->column_count; i++) {
        /* A setting and a result can share a path, as fabric.routing does. */
        const char *path = table->columns[i].path_text;
        const char *name = is_varied(grid, path) ? arena_format(arena, "summary.%s", path) : path;
        csv_text(csv, name ? name : "");
    }
    csv_text(csv, "error");
    csv_end_row(csv);
}

static void write_value(struct csv *csv, const cJSON *value)
{
    if (!value || cJSON_IsNull(value))
        csv_empty(csv);
    else if (cJSON_IsNumber(value) && value->valuedouble < 0)
        csv_figure(csv, value->valuedouble);
    else
        csv_text(csv, cJSON_IsString(value) ? value->valuestring : json_describe(value).text);
}

static void write_case(struct csv *csv, const struct sweep_table *table,
                       const struct sweep_case *one)
{
    const struct vary_grid *grid = &table->results->grid;
    for (size_t i = 0; i < grid->axis_count; i++)
        csv_text(csv, vary_value(&grid->axes[i], one->combination));
    if (!is_varied(grid, "seed"))
        csv_integer(csv, one->seed);
    write_value(csv, one->summary ? json_member(one->summary, "verdict") : NULL);
    if (table->results->requirement_count)
        csv_text(csv, one->passes ? "true" : "false");
    for (size_t i = 0; i < table->column_count; i++)
        write_value(csv, sweep_case_value(one, &table->columns[i]));
    csv_text(csv, one->summary ? "" : one->error);
    csv_end_row(csv);
}

static struct result_folder *begin_folder(const char *path, bool has_page, struct error *error)
{
    return result_folder_begin(path, file_names + !has_page, COUNT_OF(file_names) - !has_page,
                               error);
}

bool sweep_check_folder(const char *path, bool has_page, struct error *error)
{
    struct result_folder *trial = begin_folder(path, has_page, error);
    if (!trial)
        return false;
    result_folder_free(trial);
    return true;
}

static bool save_page(struct result_folder *folder, const struct sweep_table *table,
                      struct error *error)
{
    struct result_file file;
    if (!result_file_open(folder, PAGE_FILE_NAME, &file, error))
        return false;
    bool is_whole = page_write_sweep(file.stream, table);
    return result_file_close(folder, &file, error) && (is_whole || error_out_of_memory(error));
}

bool sweep_save(const struct sweep_table *table, const char *path, bool has_page,
                struct arena *arena, struct error *error)
{
    struct result_folder *folder = begin_folder(path, has_page, error);
    struct result_file file;
    bool ok = folder && (!has_page || save_page(folder, table, error)) &&
              result_file_open(folder, file_names[1], &file, error);
    if (ok) {
        struct csv csv = {.file = &file};
        write_header(&csv, table, arena);
        for (size_t i = 0; i < table->results->case_count; i++)
            write_case(&csv, table, &table->results->cases[i]);
        csv_flush(&csv);
        ok = result_file_close(folder, &file, error) &&
             (!arena->failed || error_out_of_memory(error)) && result_folder_commit(folder, error);
    }
    result_folder_free(folder);
    return ok;
}

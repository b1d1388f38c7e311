#include "runner/scenario/vary.h"

#include <string.h>

#include "runner/scenario/edit.h"
#include "runner/scenario/json_parse.h"
#include "runner/scenario/sections.h"

/* The first `wanted` outside brackets and quotes, or else the end. NULL if those do not pair up. */
static char *find_outside(char *text, char wanted)
{
    size_t depth = 0;
    bool is_quoted = false;
    for (; *text && (*text != wanted || depth || is_quoted); text++) {
        if (*text == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            text += *text == '\\' && text[1];
        else if (strchr("[{(", *text))
            depth++;
        else if (strchr("]})", *text) && depth-- == 0)
            return NULL;
    }
    return depth || is_quoted ? NULL : text;
}

static bool refuse(const char *word, const char *remedy, struct error *error)
{
    return error_input(error, "--vary: got %s; %s", json_quote(word).text, remedy);
}

static bool parse_axis(struct vary_axis *axis, const char *word, struct arena *arena,
                       struct error *error)
{
    char *copy = arena_copy_text(arena, word);
    axis->values = arena_alloc(arena, strlen(word), sizeof *axis->values);
    if (!copy || !axis->values)
        return error_out_of_memory(error);
    axis->path = copy;
    char *end = find_outside(copy, '=');
    if (!end || !*end || end == copy)
        return refuse(word, "write PATH=V1,V2", error);
    while (*end) {
        *end = '\0';
        char *value = end + 1 + strspn(end + 1, " ");
        end = find_outside(value, ',');
        if (!end)
            return refuse(word, "close every bracket and quote", error);
        if (end == value)
            return refuse(word, "a value is empty; write PATH=V1,V2", error);
        axis->values[axis->value_count++] = value;
    }
    return true;
}

bool vary_parse(struct vary_grid *grid, const char *const *words, size_t count, struct arena *arena,
                struct error *error)
{
    *grid = (struct vary_grid){arena_alloc(arena, count, sizeof *grid->axes), count, 1};
    if (!grid->axes)
        return error_out_of_memory(error);
    for (size_t i = count; i-- > 0;) {
        struct vary_axis *axis = &grid->axes[i];
        if (!parse_axis(axis, words[i], arena, error))
            return false;
        for (size_t later = i + 1; later < count; later++)
            if (strcmp(axis->path, grid->axes[later].path) == 0)
                return refuse(words[later], "that path is varied twice; join the values", error);
        axis->stride = grid->combination_count;
        grid->combination_count *= axis->value_count;
        if (grid->combination_count > MAX_COMBINATIONS)
            return error_input(error, "--vary: got more than %d combinations; give fewer values",
                               MAX_COMBINATIONS);
    }
    return true;
}

const char *vary_value(const struct vary_axis *axis, size_t combination)
{
    return axis->values[combination / axis->stride % axis->value_count];
}

bool vary_check_paths(const struct vary_grid *grid, struct arena *arena, struct error *error)
{
    struct reader reader = {.arena = arena, .error = error, .file_name = "--vary"};
    for (const struct vary_axis *axis = grid->axes; axis < grid->axes + grid->axis_count; axis++) {
        struct path path;
        bool is_path = path_parse(&path, axis->path, '\0', arena) != NULL;
        if (is_path && edit_check_path(&reader, &scenario_section, &(struct item){0}, &path))
            continue;
        if (arena->failed)
            return error_out_of_memory(error);
        return !is_path && refuse(axis->path, "use " PATH_SYNTAX, error);
    }
    return true;
}

cJSON *vary_settings(const struct vary_grid *grid, size_t combination, struct arena *arena)
{
    cJSON *settings = json_new(arena, cJSON_Object);
    for (const struct vary_axis *axis = grid->axes; axis < grid->axes + grid->axis_count; axis++) {
        struct reader reader = {.arena = arena, .error = &(struct error){0}, .file_name = ""};
        const char *text = vary_value(axis, combination);
        cJSON *value = json_parse(&reader, text);
        json_append(settings, axis->path, value ? value : json_string(arena, text));
    }
    return settings;
}

bool vary_add_values(struct scenario_changes *changes, const struct vary_grid *grid,
                     size_t combination, struct arena *arena, struct error *error)
{
    const char **sets = arena_alloc(arena, changes->set_count + grid->axis_count, sizeof *sets);
    if (!sets)
        return error_out_of_memory(error);
    for (size_t i = 0; i < changes->set_count; i++)
        sets[i] = changes->sets[i];
    changes->sets = sets;
    for (const struct vary_axis *axis = grid->axes; axis < grid->axes + grid->axis_count; axis++) {
        if (changes->seed && strcmp(axis->path, "seed") == 0)
            return error_input(error, "--vary: the seed is also given by --seed; keep one");
        sets[changes->set_count++] =
            arena_format(arena, "%s=%s", axis->path, vary_value(axis, combination));
    }
    return !arena->failed || error_out_of_memory(error);
}

struct scenario *vary_load(const struct vary_grid *grid, size_t combination, const char *path,
                           const struct scenario_changes *changes, struct error *error)
{
    struct arena arena = {0};
    struct scenario_changes all = *changes;
    struct scenario *scenario = NULL;
    if (vary_add_values(&all, grid, combination, &arena, error)) {
        scenario = scenario_load(path, &all, error);
        if (!scenario && grid->axis_count)
            error_at(error, "combination %zu of --vary", combination + 1);
    }
    arena_free(&arena);
    return scenario;
}

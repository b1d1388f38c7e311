/* The combinations that several "PATH=V1,V2..." make. */
#ifndef IBTWIN_RUNNER_SCENARIO_VARY_H
#define IBTWIN_RUNNER_SCENARIO_VARY_H

#include "runner/scenario/scenario.h"

enum {
    MAX_COMBINATIONS = 10000
};

struct vary_axis {
    const char *path;
    const char **values;
    size_t value_count;
    size_t stride; /* how many combinations in a row share a value */
};

struct vary_grid {
    struct vary_axis *axes;
    size_t axis_count;
    size_t combination_count; /* 1 without axes */
};

/* Values are split at commas outside brackets and quotes. The first axis changes slowest. */
bool vary_parse(struct vary_grid *grid, const char *const *words, size_t count, struct arena *arena,
                struct error *error);

const char *vary_value(const struct vary_axis *axis, size_t combination);

/* Refuses a path that no scenario can have, whatever its value. */
bool vary_check_paths(const struct vary_grid *grid, struct arena *arena, struct error *error);

/* An object with each path's value, which is JSON if it parses and otherwise a string. */
struct cJSON *vary_settings(const struct vary_grid *grid, size_t combination, struct arena *arena);

/* Puts the values of one combination after the `sets` of `changes`. */
bool vary_add_values(struct scenario_changes *changes, const struct vary_grid *grid,
                     size_t combination, struct arena *arena, struct error *error);

/* The scenario with `changes`, and then the values of one combination. */
struct scenario *vary_load(const struct vary_grid *grid, size_t combination, const char *path,
                           const struct scenario_changes *changes, struct error *error);

#endif

/* Puts the values of `params` in place of "$NAME". */
#ifndef IBTWIN_RUNNER_SCENARIO_PARAMS_H
#define IBTWIN_RUNNER_SCENARIO_PARAMS_H

#include "runner/scenario/reader.h"

struct params {
    struct name_index names;
    bool *used;         /* by position */
    size_t added_bytes; /* by all that has been put in */
};

/* A letter or _, then letters, digits or _. */
bool is_identifier(const char *name);

/* The NAME of a "$NAME", or NULL for any other value. */
const char *param_reference(const cJSON *value);

bool params_index(struct params *params, struct reader *reader, const struct item *root);

bool params_is_used(const struct params *params, const struct name_entry *param);

/* Changes `value` in place. `item` is its place, `depth` levels down. */
bool params_expand(struct params *params, struct reader *reader, cJSON *value,
                   const struct item *item, size_t depth);

#endif

/* The tables of keys as a JSON Schema (draft 7), for editors. */
#ifndef IBTWIN_RUNNER_SCENARIO_SCHEMA_H
#define IBTWIN_RUNNER_SCENARIO_SCHEMA_H

#include "model/arena.h"

struct cJSON;

/* It allows whatever the reader takes, and knows no rule that spans keys. NULL without memory. */
const struct cJSON *scenario_schema(struct arena *arena);

#endif

/* Writes down one run of a scenario as a scenario of its own. */
#ifndef IBTWIN_RUNNER_SCENARIO_REPLAY_H
#define IBTWIN_RUNNER_SCENARIO_REPLAY_H

#include "runner/scenario/json.h"
#include "runner/scenario/scenario.h"

/* The script as the key `choices` takes it. These give NULL when memory is out. */
cJSON *replay_choices(const struct choice_plan *plan, struct arena *arena);

/*
 * The resolved scenario with the seed and script that it has now, and without `expect`. Its
 * attachments go by `attachment_names`: ATTACHED_COUNT of them, NULL for one that it lacks.
 */
cJSON *replay_document(const struct scenario *scenario, const char *const *attachment_names,
                       struct arena *arena);

#endif

/* Turns a document as written into the one to read: its variant, --set and params applied. */
#ifndef IBTWIN_RUNNER_SCENARIO_CHANGES_H
#define IBTWIN_RUNNER_SCENARIO_CHANGES_H

#include "runner/scenario/reader.h"
#include "runner/scenario/scenario.h"

/* `expect_text` is what changes->expect_file holds. The document loses its `variants`. */
bool changes_apply(struct reader *reader, cJSON *document, const struct scenario_changes *changes,
                   const char *expect_text);

/* Once the scenario has been read: refuses a change to a param that nothing uses. */
bool changes_check_params(struct reader *reader);

#endif

/* Sets one value in a document by its path, as --set and variants do. */
#ifndef IBTWIN_RUNNER_SCENARIO_EDIT_H
#define IBTWIN_RUNNER_SCENARIO_EDIT_H

#include "runner/scenario/keys.h"
#include "runner/scenario/path.h"

/* Refuses a path that the tables do not know. Errors continue the path from `root`. */
bool edit_check_path(struct reader *reader, const struct section *section, const struct item *root,
                     const struct path *path);

/*
 * Creates what is absent on the way, as the tables describe it. The index after a list's last item
 * adds one. A null removes the value.
 */
bool edit_set(struct reader *reader, const struct section *section, cJSON *document,
              const struct path *path, const cJSON *value);

#endif

/* Dotted paths, such as traffic."a.b".pairs.0. */
#ifndef IBTWIN_RUNNER_SCENARIO_PATH_H
#define IBTWIN_RUNNER_SCENARIO_PATH_H

#include "runner/scenario/json.h"

#define PATH_SYNTAX "names and list indexes joined by dots, with quotes round a name that has dots"

struct path {
    const char *names[JSON_MAX_DEPTH];
    size_t count;
};

/*
 * Reads up to the first `stop` outside quotes and returns its address. NULL if the path is
 * malformed or memory is out.
 */
const char *path_parse(struct path *path, const char *text, char stop, struct arena *arena);

/* One name as a path spells it. */
struct json_text path_name_text(const char *name);

bool path_index(const char *name, size_t *index);
/* The member or list item that `name` stands for, or NULL. */
cJSON *path_child(const cJSON *parent, const char *name);

#endif

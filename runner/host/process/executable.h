/* Finds a program, and refuses one into which the library cannot be preloaded. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_EXECUTABLE_H
#define IBTWIN_RUNNER_HOST_PROCESS_EXECUTABLE_H

#include "model/arena.h"
#include "model/error.h"

/* Its path, or NULL with an error. `folders` is a value of PATH, or NULL. */
const char *executable_find(const char *name, const char *folders, struct arena *arena,
                            struct error *error);

#endif

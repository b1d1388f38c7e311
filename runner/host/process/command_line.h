/* A command that the user gave: its words, and the program that they name. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_COMMAND_LINE_H
#define IBTWIN_RUNNER_HOST_PROCESS_COMMAND_LINE_H

#include "model/arena.h"
#include "model/error.h"
#include "runner/host/launcher.h"

/* Splits `text` as a shell would, expanding nothing, and checks that the program can be run. */
bool command_line_read(struct command_line *line, const char *text, struct arena *arena,
                       struct error *error);

/* Our own, with the command's variables and what the library needs. NULL when memory is out. */
char **command_line_environment(const struct command_line *line, const char *library,
                                const char *mapping_path, struct arena *arena);

#endif

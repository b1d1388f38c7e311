/* What `explore` does, which `exec --explore` does too. */
#ifndef IBTWIN_RUNNER_CLI_EXPLORE_H
#define IBTWIN_RUNNER_CLI_EXPLORE_H

#include "runner/cli/command.h"
#include "runner/host/process/command_line.h"
#include "runner/scenario/description.h"

/* Explores the scenario, which it frees, with a line for each --on. Both are NULL for `explore`. */
enum exit_status explore_with_commands(const struct arguments *arguments, struct scenario *scenario,
                                       const struct command_line *lines, struct arena *arena,
                                       struct error *error);

#endif

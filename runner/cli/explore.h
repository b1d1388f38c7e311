/* What `explore` does, which `exec --explore` does too. */
#ifndef IBTWIN_RUNNER_CLI_EXPLORE_H
#define IBTWIN_RUNNER_CLI_EXPLORE_H

#include "runner/cli/command.h"
#include "runner/host/launcher.h"
#include "runner/scenario/description.h"

/* Explores the scenario, which it frees, with the commands of --on. Both are NULL for `explore`. */
enum exit_status explore_with_commands(const struct arguments *arguments, struct scenario *scenario,
                                       const struct commands *commands, struct arena *arena,
                                       struct error *error);

#endif

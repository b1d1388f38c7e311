/* What `run` does with its options, which `exec` does too. */
#ifndef IBTWIN_RUNNER_CLI_RUN_H
#define IBTWIN_RUNNER_CLI_RUN_H

#include "runner/cli/command.h"
#include "runner/host/launcher.h"
#include "runner/scenario/description.h"

#define RUN_OPTIONS                                                                                \
    (OPTION_BIT(OPTION_SET) | OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_EXPECT) |             \
     OPTION_BIT(OPTION_SEED) | OPTION_BIT(OPTION_TRACE) | OPTION_BIT(OPTION_CONNECTION) |          \
     OPTION_BIT(OPTION_HOST) | OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_UNTIL) |                \
     OPTION_BIT(OPTION_STEPS) | OPTION_BIT(OPTION_OUT) | OPTION_BIT(OPTION_NO_REPORT) |            \
     OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_QUIET))

/* Runs the scenario, which it frees, with the commands of --on. Both are NULL for `run`. */
enum exit_status run_with_commands(const struct arguments *arguments, struct scenario *scenario,
                                   const struct commands *commands, struct arena *arena,
                                   struct error *error);

#endif

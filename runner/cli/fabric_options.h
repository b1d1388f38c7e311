/* How the commands that only look at a fabric load it. */
#ifndef IBTWIN_RUNNER_CLI_FABRIC_OPTIONS_H
#define IBTWIN_RUNNER_CLI_FABRIC_OPTIONS_H

#include "runner/cli/command.h"
#include "runner/scenario/scenario.h"

#define FABRIC_OPTIONS                                                                             \
    (OPTION_BIT(OPTION_SET) | OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_ROUTING) |            \
     OPTION_BIT(OPTION_TABLES))

struct scenario_changes fabric_changes_of(const struct arguments *arguments);

/* The operand is a scenario, a topology file or a result folder. NULL on an error. */
struct scenario *load_fabric(const struct arguments *arguments, struct arena *arena,
                             struct error *error);

#endif

#include "runner/cli/command.h"

const struct command sweep_command = {
    .name = "sweep", .operand = "FILE", .summary = "", .details = ""};

#include "runner/cli/command.h"

const struct command estimate_command = {
    .name = "estimate", .operand = "FILE", .summary = "", .details = ""};

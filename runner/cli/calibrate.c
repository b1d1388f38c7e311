#include "runner/cli/command.h"

const struct command calibrate_command = {
    .name = "calibrate", .operand = "FILE", .summary = "", .details = ""};

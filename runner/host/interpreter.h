/* Runs a scenario's step programs, through the same API as C functions use. */
#ifndef IBTWIN_RUNNER_HOST_INTERPRETER_H
#define IBTWIN_RUNNER_HOST_INTERPRETER_H

#include "runner/host/program.h"

/* Adds each of the scenario's programs, once its resources exist. False when memory is out. */
bool interpreter_add_programs(struct cluster *cluster);

#endif

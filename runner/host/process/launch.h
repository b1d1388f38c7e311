/* What the command needs to run real processes. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_LAUNCH_H
#define IBTWIN_RUNNER_HOST_PROCESS_LAUNCH_H

#include "runner/host/launcher.h"
#include "runner/host/process/command_line.h"

/* Whether this machine and this installation can run processes at all. */
bool launch_is_possible(struct error *error);

extern const struct launcher process_launcher;

#endif

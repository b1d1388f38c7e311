/* The real processes of one run, as the rest of the simulator sees them. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_LAUNCH_H
#define IBTWIN_RUNNER_HOST_PROCESS_LAUNCH_H

#include "runner/host/process/command_line.h"
#include "runner/host/program.h"

struct launch;

/* Whether this machine and this installation can run processes at all. */
bool launch_is_possible(struct error *error);

/*
 * No command starts yet. It forks, so it is best called before the world takes up memory. The lines
 * must outlive it.
 */
struct launch *launch_create(const struct command_line *lines, uint32_t count, struct error *error);
/* One for each command, for world_create_with(). */
const struct program_spec *launch_programs(const struct launch *launch);
/* Then, before the run. False when memory is out. */
bool launch_join(struct launch *launch, struct cluster *cluster);

/* After the run: kills what is left, and passes on the last output. False if the machine failed. */
bool launch_finish(struct launch *launch, struct error *error);
void launch_free(struct launch *launch);

/* Its programs have been killed, and so are its processes. */
void launch_kill_host(struct launch *launch, const struct host *host);

/* Such as "SIGSEGV". */
struct signal_name {
    char text[24];
};
struct signal_name signal_name(int32_t number);

#endif

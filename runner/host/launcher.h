/*
 * Real processes, as the rest of the simulator sees them. Their code forks, signals and exits, so
 * only the command links it (runner/host/process/), and it hands these functions down.
 */
#ifndef IBTWIN_RUNNER_HOST_LAUNCHER_H
#define IBTWIN_RUNNER_HOST_LAUNCHER_H

#include "runner/host/program.h"

/* A command that the user gave. */
struct command_line {
    const char *text;
    uint32_t host;
    const char *host_name;
    char **variables, **words; /* each list ends with NULL */
    const char *path;
    uint64_t watchdog_ms; /* how long a thread may keep its turn, running or blocked; 0 for ever */
};

struct launch; /* the processes of one run */
struct process_thread;

struct launcher {
    /* No command starts yet. It forks, so it is best called before the world takes up memory. */
    struct launch *(*create)(const struct command_line *lines, uint32_t count, struct error *error);
    /* One for each command, for world_create_with(). */
    const struct program_spec *(*programs)(const struct launch *launch);
    /* Then, before the run. False when memory is out. */
    bool (*join)(struct launch *launch, struct cluster *cluster);
    /* Its programs have been killed, and so are its processes. */
    void (*kill_host)(struct launch *launch, const struct host *host);
    /* The function that the thread called last, and what it waits for there. */
    const char *(*call_of)(const struct process_thread *thread);
    const char *(*awaited_by)(const struct process_thread *thread);
    /* Kills what is left, and passes on the last output. False if the machine failed. */
    bool (*finish)(struct launch *launch, struct error *error);
    void (*release)(struct launch *launch);
};

/* Zeroed for a run without real processes. The lines must outlive it. */
struct commands {
    const struct launcher *launcher;
    const struct command_line *lines;
    uint32_t count;
    struct launch *launch; /* while they have a world */
};

/* After the run. */
static inline bool commands_finish(const struct commands *commands, struct error *error)
{
    return !commands->launch || commands->launcher->finish(commands->launch, error);
}

/* After the world is freed. They can then be run again. */
static inline void commands_release(struct commands *commands)
{
    if (commands->launch)
        commands->launcher->release(commands->launch);
    commands->launch = NULL;
}

#endif

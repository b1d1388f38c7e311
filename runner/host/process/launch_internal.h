/* What the files that start, serve and end processes share. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_LAUNCH_INTERNAL_H
#define IBTWIN_RUNNER_HOST_PROCESS_LAUNCH_INTERNAL_H

#include "runner/host/process/keeper.h"
#include "runner/host/process/launch.h"
#include "runner/host/process/process.h"

/* A command, with all the processes that come of it. */
struct launched {
    struct launch *launch;
    const struct command_line *line;
    uint32_t index;
    int outputs[2];                 /* the reading ends of its pipes */
    struct ibtwin_program *program; /* that starts it */
    struct process *process;        /* NULL until then */
    struct process_result *result;
};

struct refusal {
    struct refusal *next;
    const char *what;
};

struct launch {
    struct arena arena;
    struct cluster *cluster;
    struct launched *commands;
    struct program_spec *programs;
    struct keeper_job *jobs;
    uint32_t count;
    struct keeper keeper;
    int mapping_fd, library_fd;
    struct mapping *mapping;
    bool is_slot_taken[THREAD_SLOTS];
    struct process *first, *last;
    struct refusal *refusals;
    struct error failure; /* of the machine, during the run */
};

/* For one of the families; NULL for any other number. */
const struct call_family *call_family_of(uint32_t family);

/* These give NULL when memory or slots are out. */
struct process *process_create(struct launched *command, struct process *parent);
/* `program` is NULL for a new one. */
struct process_thread *thread_create(struct process *process, struct ibtwin_program *program);

/* A thread's whole life, from the turn that it has. It returns when the thread has ended. */
void thread_serve(struct process_thread *thread);
/* The same as a program's function, for a real thread that waits for its first turn. */
void thread_run(struct ibtwin_program *program, void *thread);
/* Takes it off its process, which ends with its last. */
void thread_end(struct process_thread *thread);
/* The real process has gone. */
void process_lose(struct process *process, int32_t wait_status);

void launch_kill_host(struct launch *launch, const struct host *host);
/* Ends the run, once `failure` has been set. */
void launch_abandon(struct ibtwin_program *program);
/* The function of a command's program. */
void launched_run(struct ibtwin_program *program, void *argument);
/* One of its threads is about to block, or has ended. */
void launched_may_rest(const struct launched *command);
/* Its first process has ended. */
void launched_end(struct launched *command);
/* Passes on what it has written. In mid-turn, standard error waits unless its pipe fills up. */
void launched_drain(const struct launched *command, bool is_mid_turn);
/* The same, and it marks the end of its output. */
void launched_flush(const struct launched *command);

#endif

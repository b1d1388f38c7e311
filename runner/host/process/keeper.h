/*
 * The keeper is a process of ours that starts the commands, and inherits every orphan below them.
 * When ibtwin ends, however it does, the keeper kills them all. Until then it reaps none, so their
 * IDs stay theirs and their statuses can be read.
 */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_KEEPER_H
#define IBTWIN_RUNNER_HOST_PROCESS_KEEPER_H

#include <sys/types.h>

#include "model/base.h"
#include "runner/preload/hand_over.h"

struct keeper_job {
    const char *path;
    char *const *words, *const *environment;
    int outputs[2]; /* for its standard output and error */
};

struct keeper {
    pid_t pid; /* 0 unless it runs */
    int orders, answers;
};

/* These give false, or -1, with errno. */
bool keeper_start(struct keeper *keeper, const struct keeper_job *jobs, size_t job_count,
                  struct mapping *mapping);
/* The job becomes the mapping's `running_pid`. */
pid_t keeper_spawn(const struct keeper *keeper, uint32_t job);
/* Returns once no process is left. */
void keeper_stop(struct keeper *keeper);

#endif

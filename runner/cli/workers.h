/* Shares numbered tasks among child processes, none of which outlives the call. */
#ifndef IBTWIN_RUNNER_CLI_WORKERS_H
#define IBTWIN_RUNNER_CLI_WORKERS_H

#include "model/arena.h"
#include "model/error.h"

enum {
    MAX_WORKERS = 256
};

struct task_set {
    uint64_t count;
    size_t result_bytes;
    void *context;
    /* In a child. */
    bool (*perform)(void *context, uint64_t task, void *result, struct error *error);
    /* These two in the parent. Results come in any order. */
    bool (*collect)(void *context, uint64_t task, const void *result, struct error *error);
    bool (*may_go_on)(void *context); /* false abandons the work, with no error */
    /*
     * Optional, in the parent. It isolates the tasks: each gets a new process as soon as a worker
     * is free, and if that dies, this is called in place of `collect`.
     */
    bool (*collect_death)(void *context, uint64_t task, const struct error *cause,
                          struct error *error);
};

/* How many processors this process may use. */
uint32_t workers_usual_count(void);

/*
 * For a process that has run no programs, since SimGrid does not survive a fork. If a task fails or
 * its worker dies, `failed_task` says which; otherwise it is left alone.
 */
bool workers_run(const struct task_set *tasks, uint32_t worker_count, uint64_t *failed_task,
                 struct arena *arena, struct error *error);

#endif

/* A real process on a simulated host. Each of its threads is a program, which serves its calls. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_PROCESS_H
#define IBTWIN_RUNNER_HOST_PROCESS_PROCESS_H

#include <sys/types.h>

#include "runner/host/program.h"
#include "runner/preload/message.h"

struct process {
    struct host *host;
    const char *name;     /* for people, and unique in the run */
    pid_t real_pid;       /* 0 once it has gone */
    uint32_t index;       /* in the order of starting */
    uint64_t memory_base; /* where its address 0 lies in its host's memory; 0 until it needs one */
    struct process *parent;
    struct process_thread *threads;
    void *families[FAMILY_COUNT]; /* each family's own state, made on first use */
};

struct process_thread {
    struct ibtwin_program *program;
    struct process *process;
    struct process_thread *next; /* in its process */
    char call[MESSAGE_CALL_BYTES];
    const char *awaited; /* while it waits: for what, such as "a connection on port 18515" */
    uint64_t pending_signals;
};

/* The thread's own copy of a message's body, which the reply replaces. */
struct call_body {
    uint32_t request_bytes; /* the rest of what a handler reads is stale, but safe to read */
    uint32_t reply_bytes;   /* 0 at first */
    void *bytes;            /* MESSAGE_BODY_BYTES of them, aligned for anything */
};

struct call_family {
    /* Gives the result, or a negated errno. It may block. */
    int64_t (*serve)(struct process_thread *thread, uint32_t operation, struct call_body *body);
    /* The rest are optional. */
    bool (*forked)(struct process *parent, struct process *child); /* false without memory */
    void (*replaced)(struct process_thread *thread);               /* by execve() */
    /* The process has ended while the run goes on: release what a kernel would. It may block. */
    void (*ended)(struct process_thread *last);
};

extern const struct call_family system_calls, descriptor_calls, socket_calls, verbs_calls, cm_calls;

/* Zeroed, and freed with the world. NULL when memory is out, and the run then ends. */
void *process_alloc(struct process *process, size_t count, size_t bytes);

/*
 * Blocks until `wait` is over, and gives 0; or -ETIMEDOUT, -EINTR for a signal, or -ECANCELED when
 * the process or the run has ended. The condition is tried again at each host_changed() or change
 * to memory or CQs on its host. `awaited` must outlast the wait, and is copied into reports.
 */
int64_t thread_wait(struct process_thread *thread, struct wait wait, const char *awaited);

/* One warning for each name, for a call or a use of one that is not supported. Gives -EOPNOTSUPP.
 */
int64_t process_refuse(struct process_thread *thread, const char *what);

/* The process's own memory. False if any of the range cannot be reached. */
bool process_read(const struct process *process, uint64_t address, void *into, size_t bytes);
bool process_write(const struct process *process, uint64_t address, const void *from, size_t bytes);

#endif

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
    pid_t real_survivor;  /* one of its threads, once the first has ended; until then 0 */
    uint32_t index;       /* in the order of starting */
    uint64_t memory_base; /* where its address 0 lies in its host's memory; 0 until it needs one */
    struct process *parent;
    struct process_thread *threads;
    void *families[FAMILY_COUNT]; /* each family's own state, made on first use */
    struct process *next;         /* in the run: see process_first() */
    struct launched *command;     /* that it is, or descends from */
    uint64_t calls;               /* of all its threads, but for polls of CQs */
    uint32_t threads_made;
    uint64_t busy_ps;    /* of all the threads that it has had */
    int32_t wait_status; /* as waitpid() gives it, once `real_pid` is 0 */
    bool has_ended;      /* it has gone, and so have its threads; host_changed() tells of it */
    bool is_attached;    /* a program in it has sent its first message */
};

struct process_thread {
    struct ibtwin_program *program;
    struct process *process;
    struct process_thread *next; /* in its process */
    char call[MESSAGE_CALL_BYTES];
    const char *awaited; /* while it waits: for what, such as "a connection on port 18515" */
    /* Bit 0 is signal 1. A reply takes along those that are pending, even if blocked. */
    uint64_t pending_signals, blocked_signals;
    uint32_t slot;    /* in the mapping */
    bool is_ending;   /* it gets no more turns */
    bool has_ended;   /* it is off its process's list; host_changed() tells of it */
    struct wait wait; /* as thread_wait() was given it */
    bool is_wait_over;
    struct idling *idling;        /* for its polls of CQs */
    bool is_first;                /* of its process, or of its program after execve() */
    uint64_t busy_ps, counted_ps; /* its time other than asleep, up to when it was counted */
    void *system;                 /* for the family of system calls */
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
 * WAIT_COMPLETION and WAIT_VALUE count as spinning, and need the subjects that program.h names.
 */
int64_t thread_wait(struct process_thread *thread, struct wait wait, const char *awaited);

/* One warning for each name, for a call or a use of one that is not supported. Gives -EOPNOTSUPP.
 */
int64_t process_refuse(struct process_thread *thread, const char *what);

/* The ID by which Linux gives its memory: its own no longer does once its first thread has ended.
 */
pid_t process_memory_id(const struct process *process);
/* The process's own memory. False if any of the range cannot be reached. */
bool process_read(const struct process *process, uint64_t address, void *into, size_t bytes);
bool process_write(const struct process *process, uint64_t address, const void *from, size_t bytes);

/*
 * Something that may end a wait is due at that time, and is no packet of a QP and no deadline of a
 * wait. Until then the run is not taken to hang.
 */
void process_expect_change(const struct process *process, uint64_t at_ps);

/* Threads, children and signals. */

/* The first of all that the run has had, in the order of starting. */
struct process *process_first(const struct cluster *cluster);

/*
 * A thread whose first turn comes once those that can run now have blocked. The real one gives its
 * `slot` to thread_attach(). NULL when slots or memory are out.
 */
struct process_thread *thread_add(struct process *process);
/*
 * Before fork(): the one thread of a new process, likewise. process_adopt() must follow before the
 * parent blocks or spends time, or else the child is discarded.
 */
struct process_thread *process_add_child(struct process_thread *parent);
/* After fork(). It calls each family's `forked`. False if that is no real child of the parent. */
bool process_adopt(struct process *child, pid_t real_pid);
/* For either kind, if the real call failed. */
void thread_discard(struct process_thread *thread);

/* Makes it pending. Unless it is blocked, the thread's wait gives -EINTR. */
void thread_signal(struct process_thread *thread, int number);
/* Brings its `busy_ps`, and its process's, up to date. */
void thread_count_time(struct process_thread *thread);
/* Has a waiting thread try its condition again. */
void thread_wake(struct process_thread *thread);
/* Ends the real process at once, with the status of one that this signal has killed. */
void process_kill(struct process *process, int number);

#endif

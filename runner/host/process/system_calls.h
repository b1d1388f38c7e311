/* What the files that serve FAMILY_SYSTEM share. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_SYSTEM_CALLS_H
#define IBTWIN_RUNNER_HOST_PROCESS_SYSTEM_CALLS_H

#include "runner/host/process/process.h"
#include "runner/preload/message_system.h"

enum {
    SIGNAL_COUNT = 64
};

struct system_process {
    pid_t real_pid; /* kept after its end, for its parent to reap it by */
    bool is_reaped;
    int32_t group;
    uint32_t ended_children;
    uint32_t queues_made;
    bool has_warned[DENIAL_COUNT]; /* the first process keeps these for the run */
    uint64_t draws;
    struct process_timer *timers;
    struct signal_origin origins[SIGNAL_COUNT];
};

struct system_thread {
    uint64_t handle; /* its pthread_t */
    uint64_t queue;  /* that it waits in, or else the address of its futex; 0 for neither */
    uint64_t place;  /* in that queue */
    bool is_in_futex;
    bool watches_memory;
    uint64_t awaited_signals;
    char awaited[120];
};

/* Both exist for every process and thread that is not being discarded. */
static inline struct system_process *system_process(const struct process *process)
{
    return process->families[FAMILY_SYSTEM];
}

static inline struct system_thread *system_thread(const struct process_thread *thread)
{
    return thread->system;
}

static inline int32_t virtual_pid(const struct process *process)
{
    return FIRST_VIRTUAL_ID + 1 + (int32_t)process->index;
}

int32_t virtual_thread_id(const struct process_thread *thread);
/* NULL unless it is on that host, and has been started. */
struct process *process_with_pid(const struct host *host, int32_t pid);
/* NULL unless the process has one, by its pthread_t or, if that is 0, by its ID. */
struct process_thread *thread_named(const struct process *process, uint64_t handle, int32_t id);

/* A deadline from a process, which may be any number. */
static inline uint64_t checked_deadline_ps(uint64_t time_ps)
{
    return time_ps > TIME_MAX_PS ? TIME_NEVER : time_ps;
}

int64_t system_reply(struct call_body *body, const void *reply, size_t bytes);

/* system_waits.c */

int64_t serve_await_word(struct process_thread *thread, const struct system_request *request);
int64_t serve_park(struct process_thread *thread, const struct call_body *body);
int64_t serve_queue_wait(struct process_thread *thread, const struct system_request *request);
int64_t serve_futex_wait(struct process_thread *thread, const struct system_request *request);
int64_t wake_queue(const struct process_thread *waker, bool is_futex, uint64_t queue,
                   uint32_t count);
/* The thread has had a turn, in which it may have stored to what others on its host wait for. */
void system_note_turn(const struct process_thread *thread);

/* system_signals.c */

/* `target` is NULL for whichever thread will take it. `sender` may be NULL. */
void signal_send(struct process *process, struct process_thread *target, int32_t number,
                 struct signal_origin origin, struct process_thread *sender);
void signal_end_of_child(struct process *child);
int64_t serve_kill(struct process_thread *thread, const struct system_request *request);
int64_t serve_signal_thread(struct process_thread *thread, const struct system_request *request);
int64_t serve_await_signal(struct process_thread *thread, const struct system_request *request);

/* system_timers.c */

int64_t serve_timer(struct process_thread *thread, enum system_operation operation,
                    const struct system_request *request, struct call_body *body);
uint64_t timers_next_ps(const struct process *process);
void timers_delete(struct process *process, bool keeps_alarm);

/* watchdog.c */

/* For one turn, and zero at its start. */
struct watchdog {
    uint64_t sampled_ms, used_ms; /* the turn's length and the processor time at the last sample */
    uint64_t ran_ms, blocked_ms;
};

void watchdog_look(struct watchdog *watchdog, struct process_thread *thread, uint64_t waited_ms);

#endif

/* A process's timers, which send signals in virtual time. */
#include <errno.h>
#include <signal.h>

#include "runner/host/process/system_calls.h"

struct process_timer {
    struct alarm alarm;
    struct process_timer *next;
    struct process *process;
    uint64_t interval_ps, value;
    int32_t id, signal;
    int32_t thread_id; /* 0 for any */
    bool is_deleted;
};

static void set(struct process_timer *timer, uint64_t due_ps)
{
    struct kernel *kernel = timer->process->host->cluster->kernel;
    due_ps = max_u64(checked_deadline_ps(due_ps), kernel->now_ps);
    alarm_set(&timer->alarm, kernel, due_ps);
    if (due_ps != TIME_NEVER)
        process_expect_change(timer->process, due_ps);
}

static void expire(struct action *action)
{
    struct process_timer *timer = CONTAINER_OF(action, struct process_timer, alarm.action);
    struct process *process = timer->process;
    if (timer->interval_ps && process->real_pid)
        set(timer, process->host->cluster->kernel->now_ps + timer->interval_ps);
    struct process_thread *target = thread_named(process, 0, timer->thread_id);
    if (target || !timer->thread_id)
        signal_send(process, target, timer->signal, (struct signal_origin){timer->value, 0}, NULL);
}

static struct process_timer *add(struct process *process)
{
    static const struct action_type type = {.run = expire};
    struct system_process *own = system_process(process);
    for (struct process_timer *timer = own->timers; timer; timer = timer->next)
        if (timer->is_deleted) {
            timer->is_deleted = false;
            return timer;
        }
    struct process_timer *timer = process_alloc(process, 1, sizeof *timer);
    if (!timer)
        return NULL;
    *timer = (struct process_timer){.next = own->timers,
                                    .process = process,
                                    .id = own->timers ? own->timers->id + 1 : ALARM_TIMER,
                                    .signal = SIGALRM};
    alarm_init(&timer->alarm, process->host->cluster->kernel, PHASE_TIMER, &type);
    return own->timers = timer;
}

static int64_t create(struct process *process, const struct system_request *request)
{
    if (request->signal < 0 || request->signal > SIGNAL_COUNT ||
        (request->id && !thread_named(process, 0, request->id)))
        return -EINVAL;
    struct process_timer *timer = add(process);
    if (!timer)
        return -EAGAIN;
    timer->signal = request->signal;
    timer->thread_id = request->id;
    timer->value = request->value;
    return timer->id;
}

static void delete_timer(struct process_timer *timer)
{
    set(timer, TIME_NEVER);
    timer->interval_ps = 0;
    timer->is_deleted = timer->id != ALARM_TIMER;
}

int64_t serve_timer(struct process_thread *thread, enum system_operation operation,
                    const struct system_request *request, struct call_body *body)
{
    struct process *process = thread->process;
    if (!system_process(process)->timers && !add(process))
        return -ENOMEM;
    if (operation == SYSTEM_NEW_TIMER)
        return create(process, request);
    struct process_timer *timer = system_process(process)->timers;
    while (timer && (timer->id != request->id || timer->is_deleted))
        timer = timer->next;
    if (!timer)
        return -EINVAL;
    uint64_t due_ps = timer->alarm.due_ps, now_ps = process->host->cluster->kernel->now_ps;
    struct system_timer before = {due_ps == TIME_NEVER ? 0 : due_ps - now_ps, timer->interval_ps};
    if (operation == SYSTEM_SET_TIMER) {
        timer->interval_ps = min_u64(request->value, TIME_MAX_PS);
        set(timer, request->time_ps);
    } else if (operation == SYSTEM_DELETE_TIMER) {
        delete_timer(timer);
    }
    return system_reply(body, &before, sizeof before);
}

uint64_t timers_next_ps(const struct process *process)
{
    uint64_t next_ps = TIME_NEVER;
    for (const struct process_timer *timer = system_process(process)->timers; timer;
         timer = timer->next)
        next_ps = min_u64(next_ps, timer->alarm.due_ps);
    return next_ps;
}

void timers_delete(struct process *process, bool keeps_alarm)
{
    for (struct process_timer *timer = system_process(process)->timers; timer; timer = timer->next)
        if (!keeps_alarm || timer->id != ALARM_TIMER)
            delete_timer(timer);
}

/* Which thread takes a signal. It is woken, and sends the real one to itself. */
#include <errno.h>
#include <signal.h>

#include "runner/host/process/real_process.h"
#include "runner/host/process/system_calls.h"

/* One that has no effect must not cut a wait short. */
static bool is_ignored(const struct process *process, int32_t number)
{
    struct real_signals signals = real_signals_of(process->real_pid);
    bool is_idle_by_default =
        number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
    return signals.ignored & signal_bit(number) ||
           (is_idle_by_default && !(signals.caught & signal_bit(number)));
}

static bool awaits(const struct process_thread *thread, int32_t number)
{
    return thread->system && system_thread(thread)->awaited_signals & signal_bit(number);
}

static bool can_take(const struct process_thread *thread, int32_t number)
{
    return !thread->is_ending &&
           (!(thread->blocked_signals & signal_bit(number)) || awaits(thread, number));
}

static struct process_thread *taker(const struct process *process, int32_t number,
                                    struct process_thread *sender)
{
    if (sender && sender->process == process && can_take(sender, number))
        return sender;
    struct process_thread *thread = process->threads;
    while (thread && !can_take(thread, number))
        thread = thread->next;
    return thread;
}

void signal_send(struct process *process, struct process_thread *target, int32_t number,
                 struct signal_origin origin, struct process_thread *sender)
{
    if (!number || !process->real_pid)
        return;
    system_process(process)->origins[number - 1] = origin;
    target = target ? target : taker(process, number, sender);
    if (!target) {
        /* The kernel holds it for the first thread that unblocks it, or for a signalfd. */
        kill(process->real_pid, number);
        host_changed(process->host);
    } else if (target->blocked_signals & signal_bit(number) || number == CANCELLING_SIGNAL ||
               !is_ignored(process, number)) {
        thread_signal(target, number);
    }
}

void signal_end_of_child(struct process *child)
{
    /* A parent that ignores the signal is left no zombie. */
    if (child->parent->real_pid &&
        real_signals_of(child->parent->real_pid).ignored & signal_bit(SIGCHLD))
        system_process(child)->is_reaped = true;
    signal_send(child->parent, NULL, SIGCHLD, (struct signal_origin){.pid = virtual_pid(child)},
                NULL);
    host_changed(child->host);
}

static int64_t check_signal(struct process_thread *thread, int32_t number)
{
    if (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        return process_refuse(thread, "a signal that stops a process");
    return number < 0 || number > SIGNAL_COUNT ? -EINVAL : 0;
}

static bool is_meant(const struct process *process, const struct process *sender, int32_t id)
{
    if (process->host != sender->host || !system_process(process))
        return false;
    bool is_zombie =
        process->parent && process->parent->real_pid && !system_process(process)->is_reaped;
    if (id > 0)
        return virtual_pid(process) == id && (process->real_pid || is_zombie);
    if (!process->real_pid)
        return false;
    if (id == -1)
        return process != sender;
    return system_process(process)->group == (id ? -(int64_t)id : system_process(sender)->group);
}

int64_t serve_kill(struct process_thread *thread, const struct system_request *request)
{
    int64_t result = check_signal(thread, request->signal);
    if (result)
        return result;
    result = -ESRCH;
    struct signal_origin origin = {request->value, virtual_pid(thread->process)};
    for (struct process *process = process_first(thread->process->host->cluster); process;
         process = process->next)
        if (is_meant(process, thread->process, request->id)) {
            signal_send(process, NULL, request->signal, origin, thread);
            result = 0;
        }
    return result;
}

int64_t serve_signal_thread(struct process_thread *thread, const struct system_request *request)
{
    struct process *process = thread->process;
    struct process_thread *target = thread_named(process, request->value, request->id);
    int64_t result = target ? check_signal(thread, request->signal) : -ESRCH;
    if (result == 0)
        signal_send(process, target, request->signal,
                    (struct signal_origin){.pid = virtual_pid(process)}, thread);
    return result;
}

static bool has_awaited_signal(struct ibtwin_program *program, void *subject)
{
    (void)subject;
    return program->thread->pending_signals & system_thread(program->thread)->awaited_signals;
}

int64_t serve_await_signal(struct process_thread *thread, const struct system_request *request)
{
    system_thread(thread)->awaited_signals = request->value;
    struct wait wait = {WAIT_CONDITION, has_awaited_signal, NULL,
                        checked_deadline_ps(request->time_ps)};
    int64_t result = thread_wait(thread, wait, "a signal");
    system_thread(thread)->awaited_signals = 0;
    return result;
}

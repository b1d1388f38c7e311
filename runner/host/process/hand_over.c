/* The simulator's side of the hand-over. Whatever is in the mapping may be nonsense. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "runner/host/process/cycle_trap.h"
#include "runner/host/process/launch_internal.h"
#include "runner/host/process/real_process.h"
#include "runner/host/process/system_calls.h"
#include "runner/host/process/verbs_state.h"

enum {
    /* Longer than a tick of the kernel, so that setting the timer is cheap. */
    LOOK_EVERY_US = 5000,
    LOOK_FOR_THREAD_END_US = 20,
    LONGEST_REFUSAL_BYTES = 200,
};

struct call {
    uint32_t family, operation;
    uint64_t spent_ps;
    struct call_body body;
    alignas(16) uint8_t bytes[MESSAGE_BODY_BYTES];
};

static uint64_t wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool can_take_turn(const struct process_thread *thread)
{
    return !thread->is_ending && thread->process->real_pid && !thread->program->is_cancelled;
}

/* For a thread that keeps its turn: it may have died, filled a pipe, or be stuck. */
static void look_after(struct process_thread *thread, struct watchdog *watchdog, uint64_t waited_ms)
{
    struct process *process = thread->process;
    int32_t status;
    if (real_process_has_ended(process->real_pid, &status)) {
        process_lose(process, status);
        return;
    }
    launched_drain(process->command, true);
    if (trace_is_interrupted(process->host->cluster->hooks))
        program_end_run(thread->program);
    if (can_take_turn(thread))
        watchdog_look(watchdog, thread, waited_ms);
}

static bool await_message(struct process_thread *thread)
{
    struct mapping *mapping = thread->process->command->launch->mapping;
    uint64_t start_ms = 0;
    struct watchdog watchdog = {0};
    while (can_take_turn(thread)) {
        if (!mapping->bell)
            futex_wait(&mapping->bell, LOOK_EVERY_US);
        if (atomic_exchange(&mapping->bell, 0) & BELL_MESSAGE)
            break;
        start_ms = start_ms ? start_ms : wall_ms();
        look_after(thread, &watchdog, wall_ms() - start_ms);
    }
    /* A process that died may have rung first, and that is not for the next thread to answer. */
    if (!can_take_turn(thread))
        mapping->bell = 0;
    launched_drain(thread->process->command, false);
    return can_take_turn(thread);
}

static void take_call(struct process_thread *thread, struct call *call)
{
    const struct message *message = &thread->process->command->launch->mapping->message;
    call->family = message->family;
    call->operation = message->operation;
    call->spent_ps = message->spent_ps;
    thread->blocked_signals = message->blocked_signals;
    uint32_t bytes = *(const volatile uint32_t *)&message->body_bytes;
    call->body = (struct call_body){.request_bytes = (uint32_t)min_u64(bytes, sizeof call->bytes),
                                    .bytes = call->bytes};
    memcpy(call->bytes, message->body, call->body.request_bytes);
    memcpy(thread->call, message->call, sizeof thread->call - 1);
}

static void give_turn(struct process_thread *thread, int64_t result, const struct call_body *body,
                      bool takes_signals)
{
    struct mapping *mapping = thread->process->command->launch->mapping;
    struct message *message = &mapping->message;
    uint32_t bytes = body ? (uint32_t)min_u64(body->reply_bytes, sizeof message->body) : 0;
    uint64_t signals = takes_signals ? thread->pending_signals : 0;
    thread->pending_signals &= ~signals;
    message->result = result;
    message->now_ps = thread->program->cluster->kernel->now_ps;
    message->signals = signals;
    message->body_bytes = bytes;
    if (bytes)
        memcpy(message->body, body->bytes, bytes);
    process_memory_settle(thread->process->host);
    cycle_trap_set();
    mapping->running_pid = thread->process->real_pid;
    mapping->running_slot = thread->slot;
    mapping->turns[thread->slot] = 1;
    futex_wake(&mapping->turns[thread->slot]);
}

/* Nothing is at address 0, so any other error means that no address will do. */
static void check_reach(struct process_thread *thread)
{
    char byte;
    if (process_read(thread->process, 0, &byte, 1) || (errno != EPERM && errno != ENOSYS))
        return;
    error_machine(&thread->process->command->launch->failure,
                  "cannot reach the memory of %s: process_vm_readv: %s; set "
                  "kernel.yama.ptrace_scope to 0 or 1, or give the container SYS_PTRACE",
                  thread->process->name, strerror(errno));
    launch_abandon(thread->program);
}

/* execve() has ended every other thread. */
static void attach(struct process_thread *thread)
{
    struct process *process = thread->process;
    if (!process->is_attached) {
        process->is_attached = true;
        check_reach(thread);
        return;
    }
    for (struct process_thread *other = process->threads; other; other = other->next)
        if (other != thread)
            thread_discard(other);
    for (uint32_t i = FAMILY_COUNT; i-- > 0;)
        if (call_family_of(i)->replaced)
            call_family_of(i)->replaced(thread);
}

static bool is_last(const struct process_thread *thread)
{
    for (const struct process_thread *other = thread->process->threads; other; other = other->next)
        if (other != thread && !other->is_ending)
            return false;
    return true;
}

/* On its way out it frees its stack and its memory, which decides what later threads get. */
static void see_off(struct process_thread *thread, pid_t real_id)
{
    give_turn(thread, 0, NULL, false);
    uint64_t start_ms = wall_ms();
    struct watchdog watchdog = {0};
    while (can_take_turn(thread) && !real_thread_has_ended(thread->process->real_pid, real_id)) {
        usleep(LOOK_FOR_THREAD_END_US);
        if (wall_ms() - start_ms > LOOK_EVERY_US / 1000)
            look_after(thread, &watchdog, wall_ms() - start_ms);
    }
    struct process *process = thread->process;
    if (real_id == process->real_pid || real_id == process->real_survivor)
        process->real_survivor = real_live_thread(process->real_pid);
    launched_drain(process->command, false);
    thread->is_ending = true;
}

static int64_t serve_hand_over(struct process_thread *thread, struct call *call)
{
    int32_t real_id;
    switch (call->operation) {
    case HAND_OVER_ATTACH:
        attach(thread);
        return 0;
    case HAND_OVER_REFUSE:
        call->bytes[min_u64(call->body.request_bytes, LONGEST_REFUSAL_BYTES)] = '\0';
        return process_refuse(thread, (const char *)call->bytes);
    case HAND_OVER_LEAVE:
        if (is_last(thread))
            return 1;
        memcpy(&real_id, call->bytes, sizeof real_id);
        see_off(thread, real_id);
        return 0;
    default:
        return -ENOSYS;
    }
}

static int64_t serve(struct process_thread *thread, struct call *call)
{
    if (program_step(thread->program) == IBTWIN_OK && call->spent_ps)
        program_compute(thread->program, call->spent_ps);
    if (!can_take_turn(thread))
        return -ECANCELED;
    system_note_turn(thread);
    if (call->family == FAMILY_HAND_OVER)
        return serve_hand_over(thread, call);
    const struct call_family *family = call_family_of(call->family);
    return family ? family->serve(thread, call->operation, &call->body) : -ENOSYS;
}

void thread_serve(struct process_thread *thread)
{
    struct call call = {0};
    while (await_message(thread)) {
        take_call(thread, &call);
        verbs_rouse_pollers(thread, call.family, call.operation);
        int64_t result = serve(thread, &call);
        /* A program that is only attaching has no handlers yet. */
        if (can_take_turn(thread))
            give_turn(thread, result, &call.body, call.family != FAMILY_HAND_OVER);
    }
    if (!thread->program->is_cancelled)
        thread_end(thread);
}

void thread_run(struct ibtwin_program *program, void *thread)
{
    (void)program;
    if (can_take_turn(thread))
        give_turn(thread, 0, NULL, true);
    else
        thread_discard(thread);
    thread_serve(thread);
}

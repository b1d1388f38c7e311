/* Processes and their threads: how they come to be, wait and end. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/host/process/launch_internal.h"
#include "runner/host/process/process_memory.h"
#include "runner/host/process/real_process.h"

enum {
    LOOK_FOR_END_US = 50
};

const struct call_family *call_family_of(uint32_t family)
{
    static const struct call_family *const families[FAMILY_COUNT] = {
        [FAMILY_SYSTEM] = &system_calls,  [FAMILY_DESCRIPTORS] = &descriptor_calls,
        [FAMILY_SOCKETS] = &socket_calls, [FAMILY_VERBS] = &verbs_calls,
        [FAMILY_CM] = &cm_calls,
    };
    return family < FAMILY_COUNT ? families[family] : NULL;
}

static void *or_end_run(struct kernel *kernel, void *allocated)
{
    if (!allocated)
        kernel_run_out_of_memory(kernel);
    return allocated;
}

void *process_alloc(struct process *process, size_t count, size_t bytes)
{
    struct kernel *kernel = process->host->cluster->kernel;
    return or_end_run(kernel, arena_alloc(&kernel->arena, count, bytes));
}

struct process *process_first(const struct cluster *cluster)
{
    return cluster->launch ? cluster->launch->first : NULL;
}

struct process *process_create(struct launched *command, struct process *parent)
{
    struct launch *launch = command->launch;
    struct kernel *kernel = launch->cluster->kernel;
    uint32_t index = launch->last ? launch->last->index + 1 : 0;
    const char *name = command->result->name;
    if (parent)
        name = or_end_run(kernel, arena_format(&kernel->arena, "%s process %u", name, index + 1));
    struct process *process = or_end_run(kernel, arena_alloc(&kernel->arena, 1, sizeof *process));
    if (!process || !name)
        return NULL;
    *process = (struct process){.host = command->program->host,
                                .name = name,
                                .index = index,
                                .parent = parent,
                                .command = command};
    *(launch->last ? &launch->last->next : &launch->first) = process;
    launch->last = process;
    return process;
}

static struct ibtwin_program *spawn_program(struct process_thread *thread)
{
    struct process *process = thread->process;
    struct cluster *cluster = process->host->cluster;
    struct program_spec spec = {.name = process->name,
                                .host = process->host->index,
                                .allow_errors = true,
                                .function = thread_run,
                                .argument = thread};
    if (process->threads_made)
        spec.name = arena_format(&cluster->kernel->arena, "%s thread %u", process->name,
                                 process->threads_made + 1);
    return or_end_run(cluster->kernel, spec.name ? program_spawn(cluster, &spec) : NULL);
}

struct process_thread *thread_create(struct process *process, struct ibtwin_program *program)
{
    struct launch *launch = process->command->launch;
    uint32_t slot = 0;
    while (slot < THREAD_SLOTS && launch->is_slot_taken[slot])
        slot++;
    struct process_thread *thread =
        slot < THREAD_SLOTS ? process_alloc(process, 1, sizeof *thread) : NULL;
    if (!thread)
        return NULL;
    *thread = (struct process_thread){.process = process,
                                      .slot = slot,
                                      .is_first = !process->threads_made,
                                      .counted_ps = launch->cluster->kernel->now_ps};
    thread->program = program ? program : spawn_program(thread);
    if (!thread->program)
        return NULL;
    thread->program->thread = thread;
    launch->is_slot_taken[slot] = true;
    launch->mapping->turns[slot] = 0;
    process->threads_made++;
    struct process_thread **link = &process->threads;
    while (*link)
        link = &(*link)->next;
    *link = thread;
    return thread;
}

struct process_thread *thread_add(struct process *process)
{
    return thread_create(process, NULL);
}

struct process_thread *process_add_child(struct process_thread *parent)
{
    struct process *child = process_create(parent->process->command, parent->process);
    struct process_thread *thread = child ? thread_create(child, NULL) : NULL;
    if (thread) {
        child->is_attached = true;
        thread->blocked_signals = parent->blocked_signals;
    } else if (child) {
        child->parent = NULL;
        child->has_ended = true;
    }
    return thread;
}

bool process_adopt(struct process *child, pid_t real_pid)
{
    struct process *parent = child->parent;
    if (!parent || !parent->real_pid || child->real_pid || !child->threads ||
        child->threads->is_ending || real_pid <= 0 || real_parent_of(real_pid) != parent->real_pid)
        return false;
    child->real_pid = real_pid;
    for (uint32_t i = 0; i < FAMILY_COUNT; i++)
        if (call_family_of(i)->forked && !call_family_of(i)->forked(parent, child))
            kernel_run_out_of_memory(child->host->cluster->kernel);
    return true;
}

void thread_count_time(struct process_thread *thread)
{
    uint64_t now_ps = thread->program->cluster->kernel->now_ps;
    enum wait_kind kind = thread->wait.kind;
    if (!thread->awaited || kind == WAIT_COMPUTE || kind == WAIT_COMPLETION || kind == WAIT_VALUE) {
        thread->busy_ps += now_ps - thread->counted_ps;
        thread->process->busy_ps += now_ps - thread->counted_ps;
    }
    thread->counted_ps = now_ps;
}

void thread_wake(struct process_thread *thread)
{
    struct ibtwin_program *program = thread->program;
    struct kernel *kernel = program->cluster->kernel;
    if (thread->awaited && program->is_waiting && !program->is_cancelled)
        alarm_hasten(&program->alarm, kernel, kernel->now_ps);
}

void thread_discard(struct process_thread *thread)
{
    /* A child that never was is nobody's to wait for. */
    if (!thread->process->real_pid && !thread->is_ending)
        thread->process->parent = NULL;
    thread->is_ending = true;
    thread_wake(thread);
}

void thread_signal(struct process_thread *thread, int number)
{
    if (number < 1 || number > 64)
        return;
    thread->pending_signals |= UINT64_C(1) << (number - 1);
    thread_wake(thread);
}

void process_lose(struct process *process, int32_t wait_status)
{
    process->real_pid = 0;
    process->wait_status = wait_status;
    for (struct process_thread *thread = process->threads; thread; thread = thread->next) {
        thread->is_ending = true;
        thread_wake(thread);
    }
}

void process_kill(struct process *process, int number)
{
    if (!process->real_pid)
        return;
    int32_t status;
    if (!real_process_has_ended(process->real_pid, &status) &&
        kill(process->real_pid, SIGKILL) == 0)
        while (!real_process_has_ended(process->real_pid, &status))
            usleep(LOOK_FOR_END_US);
    process_lose(process, W_EXITCODE(0, number));
}

static void end_process(struct process_thread *last)
{
    struct process *process = last->process;
    process_kill(process, SIGKILL);
    if (process == process->command->process)
        launched_end(process->command);
    /* In the order in which the families stand on each other. */
    last->is_ending = false;
    for (uint32_t i = FAMILY_COUNT; i-- > 0 && !last->program->is_cancelled;)
        if (call_family_of(i)->ended)
            call_family_of(i)->ended(last);
    last->is_ending = process->has_ended = true;
}

void thread_end(struct process_thread *thread)
{
    struct process *process = thread->process;
    thread_count_time(thread);
    if (process->threads == thread && !thread->next)
        end_process(thread);
    struct process_thread **link = &process->threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    thread->has_ended = true;
    process->command->launch->is_slot_taken[thread->slot] = false;
    host_changed(process->host);
    launched_may_rest(process->command);
}

static bool has_signal(const struct process_thread *thread)
{
    return thread->process->real_pid && thread->pending_signals & ~thread->blocked_signals;
}

static bool may_go_on(struct ibtwin_program *program, void *subject)
{
    struct process_thread *thread = program->thread;
    if (!thread->wait.is_over)
        program->watch = (struct watch){WATCH_CQ, extent_of((uintptr_t)thread, 1)};
    if (thread->wait.kind == WAIT_VALUE)
        process_memory_settle(program->host);
    thread->is_wait_over =
        !thread->is_ending && thread->wait.is_over && thread->wait.is_over(program, subject);
    return thread->is_wait_over || thread->is_ending || has_signal(thread);
}

int64_t thread_wait(struct process_thread *thread, struct wait wait, const char *awaited)
{
    thread_count_time(thread);
    thread->wait = wait;
    thread->awaited = awaited ? awaited : "time to pass";
    wait.is_over = may_go_on;
    if (wait.kind == WAIT_CONDITION)
        wait.kind = WAIT_IN_CALL;
    launched_may_rest(thread->process->command);
    enum ibtwin_status status = program_wait(thread->program, wait);
    thread_count_time(thread);
    thread->awaited = NULL;
    if (status == IBTWIN_ECANCELED || thread->is_ending)
        return -ECANCELED;
    if (thread->is_wait_over)
        return 0;
    return status == IBTWIN_OK ? -EINTR : -ETIMEDOUT;
}

void process_expect_change(const struct process *process, uint64_t at_ps)
{
    struct cluster *cluster = process->host->cluster;
    cluster->change_expected_ps = max_u64(cluster->change_expected_ps, at_ps);
}

int64_t process_refuse(struct process_thread *thread, const char *what)
{
    static const struct finding_kind unsupported_call = {
        "unsupported_call", SEVERITY_WARNING,
        "If the program cannot do without it, look for an option that avoids it. docs/exec.md "
        "lists what is supported."};
    struct process *process = thread->process;
    struct launch *launch = process->command->launch;
    for (const struct refusal *refusal = launch->refusals; refusal; refusal = refusal->next)
        if (strcmp(refusal->what, what) == 0)
            return -EOPNOTSUPP;
    size_t bytes = strlen(what) + 1;
    struct refusal *refusal = process_alloc(process, 1, sizeof *refusal);
    char *copy = process_alloc(process, bytes, 1);
    if (refusal && copy) {
        *refusal = (struct refusal){launch->refusals, memcpy(copy, what, bytes)};
        launch->refusals = refusal;
        findings_add(launch->cluster->findings, &unsupported_call,
                     "%s: %s is not supported, so the call failed.", process->name, what);
    }
    return -EOPNOTSUPP;
}

pid_t process_memory_id(const struct process *process)
{
    /* A thread's ID is free for another's use as soon as it is killed, or execve() ends it. */
    bool has_survivor = process->real_pid && process->real_survivor &&
                        tgkill(process->real_pid, process->real_survivor, 0) == 0;
    return has_survivor ? process->real_survivor : process->real_pid;
}

typedef ssize_t copy_function(pid_t pid, const struct iovec *local, unsigned long local_count,
                              const struct iovec *remote, unsigned long remote_count,
                              unsigned long flags);

/* One call moves 2 GiB at most. */
static bool copy(copy_function *function, pid_t pid, uint64_t address, uintptr_t own, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        /* NOLINTBEGIN(performance-no-int-to-ptr) */
        struct iovec local = {(void *)(own + done), bytes - done};
        struct iovec remote = {(void *)(uintptr_t)(address + done), bytes - done};
        /* NOLINTEND(performance-no-int-to-ptr) */
        ssize_t count = pid ? function(pid, &local, 1, &remote, 1, 0) : -1;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool process_read(const struct process *process, uint64_t address, void *into, size_t bytes)
{
    process_memory_settle(process->host);
    return copy(process_vm_readv, process_memory_id(process), address, (uintptr_t)into, bytes);
}

bool process_write(const struct process *process, uint64_t address, const void *from, size_t bytes)
{
    process_memory_settle(process->host);
    return copy(process_vm_writev, process_memory_id(process), address, (uintptr_t)from, bytes);
}

/* The family of system calls: time, identity, chance, threads and children. */
#include "runner/host/process/system_calls.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "model/random.h"
#include "runner/host/process/descriptor.h"

int64_t system_reply(struct call_body *body, const void *reply, size_t bytes)
{
    memcpy(body->bytes, reply, bytes);
    body->reply_bytes = (uint32_t)bytes;
    return 0;
}

static bool prepare(struct process_thread *thread)
{
    struct process *process = thread->process;
    if (!system_process(process)) {
        struct system_process *made = process_alloc(process, 1, sizeof *made);
        if (!made)
            return false;
        made->group =
            process->parent ? system_process(process->parent)->group : virtual_pid(process);
        process->families[FAMILY_SYSTEM] = made;
    }
    if (!thread->system)
        thread->system = process_alloc(process, 1, sizeof(struct system_thread));
    return thread->system != NULL;
}

int32_t virtual_thread_id(const struct process_thread *thread)
{
    return thread->is_first ? virtual_pid(thread->process)
                            : 2 * FIRST_VIRTUAL_ID + (int32_t)thread->program->index;
}

struct process *process_with_pid(const struct host *host, int32_t pid)
{
    for (struct process *process = process_first(host->cluster); process; process = process->next)
        if (virtual_pid(process) == pid && process->host == host && system_process(process))
            return process;
    return NULL;
}

struct process_thread *thread_named(const struct process *process, uint64_t handle, int32_t id)
{
    for (struct process_thread *thread = process->threads; thread; thread = thread->next)
        if (thread->system &&
            (handle ? system_thread(thread)->handle == handle : virtual_thread_id(thread) == id))
            return thread;
    return NULL;
}

static int64_t tell_usage(struct process_thread *thread, struct call_body *body)
{
    const struct host *host = thread->process->host;
    for (struct process_thread *each = thread->process->threads; each; each = each->next)
        thread_count_time(each);
    double share = cores_busy_share(&host->cores) + cores_spinning_share(&host->cores);
    struct system_usage usage = {
        thread->busy_ps, thread->process->busy_ps,
        (uint64_t)fmin(share * (double)host->cluster->kernel->now_ps * host->cores.count, 0x1p63)};
    return system_reply(body, &usage, sizeof usage);
}

static int64_t tell_identity(const struct process_thread *thread, struct call_body *body)
{
    const struct process *process = thread->process, *parent = process->parent;
    struct system_identity identity = {virtual_pid(process), FIRST_VIRTUAL_ID,
                                       virtual_thread_id(thread), process->host->cores.count, ""};
    if (parent)
        identity.parent_pid = parent->real_pid ? virtual_pid(parent) : 1;
    snprintf(identity.host, sizeof identity.host, "%s", host_name(process->host));
    return system_reply(body, &identity, sizeof identity);
}

static void draw(struct process *process, uint8_t *into, size_t bytes)
{
    uint64_t key = random_key_with_text(process->host->cluster->scenario->seed, process->name);
    for (size_t done = 0; done < bytes; done += sizeof key) {
        uint64_t value = random_key_with_number(key, system_process(process)->draws++);
        memcpy(into + done, &value, min_u64(sizeof value, bytes - done));
    }
}

static uint32_t is_always_ready(const struct open_file *file)
{
    (void)file;
    return POLLIN;
}

static int64_t read_noise(struct process_thread *thread, struct open_file *file, uint64_t address,
                          uint64_t bytes, bool may_block)
{
    (void)file;
    (void)may_block;
    uint8_t block[4096];
    bytes = min_u64(bytes, INT32_MAX);
    for (uint64_t done = 0; done < bytes; done += sizeof block) {
        size_t count = min_u64(sizeof block, bytes - done);
        draw(thread->process, block, count);
        if (!process_write(thread->process, address + done, block, count))
            return -EFAULT;
    }
    return (int64_t)bytes;
}

static int64_t open_noise(struct process *process, int32_t fd)
{
    static const struct file_type type = {"source of random bytes", is_always_ready,
                                          .read = read_noise};
    struct open_file *file = process_alloc(process, 1, sizeof *file);
    if (!file)
        return -ENOMEM;
    file->type = &type;
    return descriptor_install(process, fd, file);
}

static int64_t slot_of(struct process_thread *made, const struct process_thread *maker)
{
    if (!made || !prepare(made))
        return -EAGAIN;
    made->blocked_signals = maker->blocked_signals;
    return made->slot;
}

static struct process_thread *thread_in_slot(const struct process *process, int32_t slot)
{
    struct process_thread *thread = process->threads;
    while (thread && (thread->slot != (uint32_t)slot || !thread->system))
        thread = thread->next;
    return thread;
}

static int64_t name_thread(struct process_thread *caller, const struct system_request *request)
{
    struct process_thread *thread =
        request->id < 0 ? caller : thread_in_slot(caller->process, request->id);
    if (!thread)
        return -ESRCH;
    system_thread(thread)->handle = request->value;
    if (!request->value && thread != caller)
        thread_discard(thread);
    return 0;
}

static bool has_ended(struct ibtwin_program *program, void *thread)
{
    (void)program;
    return ((const struct process_thread *)thread)->has_ended;
}

static int64_t join(struct process_thread *thread, const struct system_request *request)
{
    struct process_thread *other = thread_named(thread->process, request->value, 0);
    if (!other || other == thread)
        return other ? -EDEADLK : 0;
    struct system_thread *own = system_thread(thread);
    snprintf(own->awaited, sizeof own->awaited, "the end of %s", other->program->spec.name);
    struct wait wait = {WAIT_CONDITION, has_ended, other, checked_deadline_ps(request->time_ps)};
    return thread_wait(thread, wait, own->awaited);
}

static int64_t adopt_child(struct process_thread *parent, const struct system_request *request)
{
    for (struct process *child = parent->process->next; child; child = child->next) {
        struct process_thread *thread = child->parent == parent->process && !child->real_pid
                                            ? thread_in_slot(child, request->id)
                                            : NULL;
        if (!thread)
            continue;
        if (!process_adopt(child, (pid_t)request->value)) {
            thread_discard(thread);
            break;
        }
        system_process(child)->real_pid = child->real_pid;
        system_thread(thread)->handle = system_thread(parent)->handle;
        thread->blocked_signals = request->address;
        return virtual_pid(child);
    }
    return -EAGAIN;
}

static int64_t real_pid_of_child(const struct process *parent, int32_t pid)
{
    const struct process *child = process_with_pid(parent->host, pid);
    return child && child->parent == parent ? system_process(child)->real_pid : -ECHILD;
}

/* Linux may use a number again, so it is the latest that has it. */
static int64_t reap_child(const struct process *parent, pid_t real_pid)
{
    int64_t pid = -ECHILD;
    for (const struct process *child = parent->next; child; child = child->next)
        if (child->parent == parent && system_process(child) &&
            system_process(child)->real_pid == real_pid) {
            system_process(child)->is_reaped = true;
            pid = virtual_pid(child);
        }
    return pid;
}

static bool has_lost_child(struct ibtwin_program *program, void *count)
{
    return system_process(program->thread->process)->ended_children != *(const uint32_t *)count;
}

static int64_t await_child(struct process_thread *thread)
{
    uint32_t count = system_process(thread->process)->ended_children;
    return thread_wait(thread, (struct wait){WAIT_CONDITION, has_lost_child, &count, TIME_NEVER},
                       "the end of a child");
}

static int64_t serve_group(struct process *caller, bool sets, const struct system_request *request)
{
    struct process *process = request->id ? process_with_pid(caller->host, request->id) : caller;
    if (!process || (sets && process != caller && process->parent != caller))
        return -ESRCH;
    if (!sets)
        return system_process(process)->group;
    system_process(process)->group =
        request->value ? (int32_t)request->value : virtual_pid(process);
    return 0;
}

static int64_t warn_of_denial(const struct process *process, uint32_t denial)
{
    static const struct finding_kind machine_denies = {
        "machine_denies", SEVERITY_WARNING,
        "If the program needs it, allow that call in the container's seccomp profile. For "
        "timer_create, also raise ulimit -i."};
    static const char *const effects[DENIAL_COUNT] = {
        [DENIED_CYCLE_TRAP] = "prctl(PR_SET_TSC), so rdtsc gives real time: figures that rest on "
                              "it, such as perftest's, are wrong and differ between runs",
        [DENIED_TIMER] = "timer_create, so a thread that spins on memory cannot be parked"};
    struct system_process *first = system_process(process_first(process->host->cluster));
    first = first ? first : system_process(process);
    if (denial >= DENIAL_COUNT)
        return -EINVAL;
    if (!first->has_warned[denial])
        findings_add(process->host->cluster->findings, &machine_denies, "This machine refuses %s.",
                     effects[denial]);
    first->has_warned[denial] = true;
    return 0;
}

static int64_t serve(struct process_thread *thread, uint32_t operation, struct call_body *body)
{
    if (!prepare(thread))
        return -ENOMEM;
    struct process *process = thread->process;
    struct system_request request;
    memcpy(&request, body->bytes, sizeof request);
    switch (operation) {
    case SYSTEM_YIELD:
    case SYSTEM_CATCH_UP:
        if (operation == SYSTEM_YIELD)
            program_compute(thread->program, 1);
        return system_reply(body, &(uint64_t){timers_next_ps(process)}, sizeof(uint64_t));
    case SYSTEM_SLEEP:
        request.time_ps = checked_deadline_ps(request.time_ps);
        return thread_wait(thread, (struct wait){WAIT_SLEEP, .deadline_ps = request.time_ps},
                           request.time_ps == TIME_NEVER ? "a signal" : NULL);
    case SYSTEM_USAGE:
        return tell_usage(thread, body);
    case SYSTEM_IDENTIFY:
        return tell_identity(thread, body);
    case SYSTEM_RANDOM:
        body->reply_bytes = (uint32_t)min_u64(request.count, MESSAGE_BODY_BYTES);
        draw(process, body->bytes, body->reply_bytes);
        return 0;
    case SYSTEM_OPEN_RANDOM:
        return open_noise(process, request.id);
    case SYSTEM_AWAIT_WORD:
        return serve_await_word(thread, &request);
    case SYSTEM_PARK:
        return serve_park(thread, body);
    case SYSTEM_NEW_QUEUE:
        return (int64_t)(process->index + 1) << 32 | system_process(process)->queues_made++;
    case SYSTEM_QUEUE_WAIT:
        return serve_queue_wait(thread, &request);
    case SYSTEM_QUEUE_WAKE:
        return wake_queue(thread, false, request.value, request.count);
    case SYSTEM_FUTEX_WAIT:
        return serve_futex_wait(thread, &request);
    case SYSTEM_FUTEX_WAKE:
        return wake_queue(thread, true, request.address, request.count);
    case SYSTEM_NEW_THREAD:
        return slot_of(thread_add(process), thread);
    case SYSTEM_NAME_THREAD:
        return name_thread(thread, &request);
    case SYSTEM_JOIN:
        return join(thread, &request);
    case SYSTEM_SIGNAL_THREAD:
        return serve_signal_thread(thread, &request);
    case SYSTEM_KILL:
        return serve_kill(thread, &request);
    case SYSTEM_AWAIT_SIGNAL:
        return serve_await_signal(thread, &request);
    case SYSTEM_SIGNAL_ORIGIN:
        return system_reply(
            body, &system_process(process)->origins[((uint32_t)request.signal - 1) % SIGNAL_COUNT],
            sizeof(struct signal_origin));
    case SYSTEM_NEW_TIMER:
    case SYSTEM_SET_TIMER:
    case SYSTEM_GET_TIMER:
    case SYSTEM_DELETE_TIMER:
        return serve_timer(thread, operation, &request, body);
    case SYSTEM_FORK:
        return slot_of(process_add_child(thread), thread);
    case SYSTEM_FORKED:
        return adopt_child(thread, &request);
    case SYSTEM_REAL_PID:
        return real_pid_of_child(process, request.id);
    case SYSTEM_VIRTUAL_PID:
        return reap_child(process, request.id);
    case SYSTEM_AWAIT_CHILD:
        return await_child(thread);
    case SYSTEM_SET_GROUP:
    case SYSTEM_GET_GROUP:
        return serve_group(process, operation == SYSTEM_SET_GROUP, &request);
    case SYSTEM_DENIED:
        return warn_of_denial(process, (uint32_t)request.id);
    default:
        return -ENOSYS;
    }
}

static void replaced(struct process_thread *thread)
{
    thread->is_first = true;
    if (system_process(thread->process))
        timers_delete(thread->process, true);
}

static void ended(struct process_thread *last)
{
    struct process *process = last->process;
    if (!system_process(process))
        return;
    timers_delete(process, false);
    if (process->parent) {
        system_process(process->parent)->ended_children++;
        signal_end_of_child(process);
    }
}

const struct call_family system_calls = {.serve = serve, .replaced = replaced, .ended = ended};

/* Threads that wait for memory to change, or in a queue for another to wake them. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "runner/host/process/system_calls.h"

void system_note_turn(const struct process_thread *thread)
{
    for (struct ibtwin_program *program = thread->process->host->programs; program;
         program = program->next_on_host)
        if (program->thread && program->thread->system &&
            system_thread(program->thread)->watches_memory)
            thread_wake(program->thread);
}

static int64_t watch_memory(struct process_thread *thread, struct wait wait, const char *awaited)
{
    system_thread(thread)->watches_memory = true;
    int64_t result = thread_wait(thread, wait, awaited);
    system_thread(thread)->watches_memory = false;
    return result;
}

static bool word_differs(struct ibtwin_program *program, void *subject)
{
    const struct system_request *request = subject;
    uint32_t word;
    return !process_read(program->thread->process, request->address, &word, sizeof word) ||
           word != (uint32_t)request->value;
}

static const char *describe(struct process_thread *thread, uint64_t address)
{
    struct system_thread *own = system_thread(thread);
    const char *what = strstr(thread->call, "lock")   ? "the lock"
                       : strstr(thread->call, "cond") ? "the mutex"
                       : strstr(thread->call, "sem_") ? "the semaphore"
                                                      : "the word";
    snprintf(own->awaited, sizeof own->awaited, "%s at 0x%" PRIx64, what, address);
    return own->awaited;
}

int64_t serve_await_word(struct process_thread *thread, const struct system_request *request)
{
    struct system_request subject = *request;
    struct wait wait = {WAIT_CONDITION, word_differs, &subject,
                        checked_deadline_ps(request->time_ps)};
    return watch_memory(thread, wait, describe(thread, request->address));
}

struct parking {
    struct awaited_value first; /* as WAIT_VALUE needs */
    size_t count;
    struct iovec places[MAX_WATCHED_WORDS];
    uint64_t values[MAX_WATCHED_WORDS];
};

static bool read_words(const struct process *process, const struct parking *parking, void *values)
{
    struct iovec into = {values, parking->count * sizeof *parking->values};
    return process_vm_readv(process_memory_id(process), &into, 1, parking->places, parking->count,
                            0) == (ssize_t)into.iov_len;
}

static bool words_differ(struct ibtwin_program *program, void *subject)
{
    const struct parking *parking = subject;
    uint64_t values[MAX_WATCHED_WORDS];
    return !read_words(program->thread->process, parking, values) ||
           memcmp(values, parking->values, parking->count * sizeof *values) != 0;
}

/* The thread took its values in its own turn, and others may have run since. */
int64_t serve_park(struct process_thread *thread, const struct call_body *body)
{
    const struct watched_word *words = body->bytes;
    struct parking parking;
    parking.count = min_u64(body->request_bytes / sizeof *words, MAX_WATCHED_WORDS);
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < parking.count; i++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        parking.places[i] = (struct iovec){(void *)(uintptr_t)words[i].address, sizeof(uint64_t)};
        parking.values[i] = words[i].value;
        lowest = min_u64(lowest, words[i].address);
    }
    parking.first = (struct awaited_value){thread->process->memory_base + lowest, 0};
    struct system_thread *own = system_thread(thread);
    if (parking.count == 1)
        snprintf(own->awaited, sizeof own->awaited, "a change, spinning on memory at 0x%" PRIx64,
                 lowest);
    else if (parking.count)
        snprintf(own->awaited, sizeof own->awaited,
                 "a change, spinning on memory at 0x%" PRIx64 " and %zu more words", lowest,
                 parking.count - 1);
    struct wait wait = {WAIT_VALUE, words_differ, &parking, TIME_NEVER};
    return watch_memory(thread, wait,
                        parking.count ? own->awaited : "a signal, spinning in an empty loop");
}

/* The next of the host's threads that wait in that queue, after `program`'s. */
static struct system_thread *next_waiter(struct ibtwin_program **program,
                                         const struct process *process, bool is_futex,
                                         uint64_t queue)
{
    for (*program = *program ? (*program)->next_on_host : process->host->programs; *program;
         *program = (*program)->next_on_host) {
        const struct process_thread *thread = (*program)->thread;
        struct system_thread *waiter = thread ? system_thread(thread) : NULL;
        if (waiter && queue && waiter->queue == queue && waiter->is_in_futex == is_futex &&
            (!is_futex || thread->process == process))
            return waiter;
    }
    return NULL;
}

static void enter_queue(struct process_thread *thread, bool is_futex, uint64_t queue)
{
    uint64_t place = 0;
    struct ibtwin_program *program = NULL;
    for (const struct system_thread *waiter;
         (waiter = next_waiter(&program, thread->process, is_futex, queue));)
        place = max_u64(place, waiter->place + 1);
    struct system_thread *own = system_thread(thread);
    own->queue = queue;
    own->place = place;
    own->is_in_futex = is_futex;
}

int64_t wake_queue(const struct process_thread *waker, bool is_futex, uint64_t queue,
                   uint32_t count)
{
    uint32_t woken = 0;
    for (; woken < count; woken++) {
        struct process_thread *first = NULL;
        struct ibtwin_program *program = NULL;
        for (const struct system_thread *waiter;
             (waiter = next_waiter(&program, waker->process, is_futex, queue));)
            if (!first || waiter->place < system_thread(first)->place)
                first = program->thread;
        if (!first)
            break;
        system_thread(first)->queue = 0;
        thread_wake(first);
    }
    return woken;
}

static bool is_woken(struct ibtwin_program *program, void *shared_word)
{
    return !system_thread(program->thread)->queue ||
           (shared_word && word_differs(program, shared_word));
}

int64_t serve_queue_wait(struct process_thread *thread, const struct system_request *request)
{
    enter_queue(thread, false, request->value);
    struct wait wait = {WAIT_CONDITION, is_woken, NULL, checked_deadline_ps(request->time_ps)};
    int64_t result = thread_wait(thread, wait,
                                 strstr(thread->call, "barrier") ? "the other threads"
                                                                 : "a signal of its condition");
    system_thread(thread)->queue = 0;
    return result;
}

/* Another process may have the word at another address, so its change must do for a waking. */
int64_t serve_futex_wait(struct process_thread *thread, const struct system_request *request)
{
    struct system_request word = *request;
    if (word_differs(thread->program, &word))
        return -EAGAIN;
    enter_queue(thread, true, request->address);
    struct wait wait = {WAIT_CONDITION, is_woken, request->count ? &word : NULL,
                        checked_deadline_ps(request->time_ps)};
    int64_t result = watch_memory(thread, wait, describe(thread, request->address));
    system_thread(thread)->queue = 0;
    return result;
}

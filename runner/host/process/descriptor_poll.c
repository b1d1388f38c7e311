/* Waiting for one file, or for any of several. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "runner/host/process/descriptor_waits.h"

int64_t descriptor_wait(struct process_thread *thread,
                        bool (*is_over)(struct ibtwin_program *program, void *subject),
                        void *subject, uint64_t deadline_ps, const char *awaited)
{
    return thread_wait(thread, (struct wait){WAIT_CONDITION, is_over, subject, deadline_ps},
                       awaited);
}

void file_describe(const struct open_file *file, uint32_t events, char *text, size_t text_bytes)
{
    if (file->type->describe)
        file->type->describe(file, events, text, text_bytes);
    else
        snprintf(text, text_bytes, "an event on its %s", file->type->name);
}

static uint32_t ready_events(const struct open_file *file, uint32_t events)
{
    uint32_t ready = file->type->readiness(file);
    ready |= (ready & POLLIN ? POLLRDNORM : 0U) | (ready & POLLOUT ? POLLWRNORM : 0U);
    return ready & (events | POLLERR | POLLHUP);
}

struct file_wait {
    const struct open_file *file;
    uint32_t events;
    uint64_t described_change;
    char awaited[AWAITED_BYTES];
};

static bool is_file_ready(struct ibtwin_program *program, void *subject)
{
    (void)program;
    struct file_wait *wait = subject;
    if (!wait->file->descriptor_count || ready_events(wait->file, wait->events))
        return true;
    if (!wait->awaited[0] || wait->described_change != wait->file->change_count)
        file_describe(wait->file, wait->events, wait->awaited, sizeof wait->awaited);
    wait->described_change = wait->file->change_count;
    return false;
}

int64_t file_await(struct process_thread *thread, const struct open_file *file, uint32_t events,
                   uint64_t deadline_ps)
{
    struct file_wait wait = {.file = file, .events = events};
    int64_t result = descriptor_wait(thread, is_file_ready, &wait, deadline_ps, wait.awaited);
    return result == 0 && !file->descriptor_count ? -EBADF : result;
}

struct poll_wait {
    const struct process *process;
    struct poll_request *request;
};

static int64_t mark_ready(const struct poll_wait *wait)
{
    int64_t count = 0;
    for (uint32_t i = 0; i < wait->request->count; i++) {
        struct pollfd *entry = &wait->request->simulated[i];
        const struct open_file *file = descriptor_find(wait->process, entry->fd, NULL);
        entry->revents = (short)(file ? ready_events(file, (uint16_t)entry->events) : POLLNVAL);
        count += entry->revents != 0;
    }
    return count;
}

static bool is_poll_over(struct ibtwin_program *program, void *subject)
{
    const struct poll_wait *wait = subject;
    return mark_ready(wait) ||
           (wait->request->real_count && wait->request->stir_count != program->host->stir_count);
}

static void describe_poll(const struct poll_wait *wait, char *text, size_t text_bytes)
{
    const struct poll_request *request = wait->request;
    const struct open_file *file =
        request->count ? descriptor_find(wait->process, request->simulated->fd, NULL) : NULL;
    if (file)
        file_describe(file, (uint16_t)request->simulated->events, text, text_bytes);
    else if (request->real_count)
        snprintf(text, text_bytes, "%s descriptor %d, a pipe or the like",
                 request->first_real.events & POLLIN ? "data on" : "room in",
                 request->first_real.fd);
    else
        snprintf(text, text_bytes, "a signal");
    uint64_t total = (uint64_t)request->count + request->real_count;
    size_t used = strlen(text);
    if (total > 1)
        snprintf(text + used, text_bytes - used, ", or an event on %u more", (unsigned)(total - 1));
}

int64_t serve_poll(struct process_thread *thread, struct call_body *body)
{
    struct poll_request *request = body->bytes;
    _Static_assert(sizeof *request + POLL_MAX_SIMULATED * sizeof(struct pollfd) <=
                       MESSAGE_BODY_BYTES,
                   "a poll must fit in a message");
    if (request->count > POLL_MAX_SIMULATED)
        return -EINVAL;
    struct poll_wait wait = {thread->process, request};
    int64_t result = 0;
    if (request->deadline_ps > ibtwin_now_ps(thread->program)) {
        char awaited[AWAITED_BYTES];
        describe_poll(&wait, awaited, sizeof awaited);
        result = descriptor_wait(thread, is_poll_over, &wait, request->deadline_ps, awaited);
    }
    request->stir_count = thread->process->host->stir_count;
    body->reply_bytes = (uint32_t)(sizeof *request + request->count * sizeof(struct pollfd));
    return result == 0 || result == -ETIMEDOUT ? mark_ready(&wait) : result;
}

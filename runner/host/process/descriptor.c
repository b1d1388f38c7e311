#include "runner/host/process/descriptor.h"

#include <errno.h>
#include <string.h>

#include "runner/host/process/descriptor_waits.h"

struct descriptor_table {
    struct open_file **files;
    uint32_t capacity;
};

static struct descriptor_table *table_with_room(struct process *process, uint32_t capacity)
{
    void **state = &process->families[FAMILY_DESCRIPTORS];
    if (!*state)
        *state = process_alloc(process, 1, sizeof(struct descriptor_table));
    struct descriptor_table *table = *state;
    if (!table || capacity <= table->capacity)
        return table;
    capacity = (uint32_t)max_u64(capacity, 2 * table->capacity + 16);
    struct open_file **files = process_alloc(process, capacity, sizeof *files);
    if (!files)
        return NULL;
    if (table->capacity)
        memcpy(files, table->files, table->capacity * sizeof *files);
    *table = (struct descriptor_table){files, capacity};
    return table;
}

int64_t descriptor_install(struct process *process, int32_t fd, struct open_file *file)
{
    if (fd < 0 || fd >= DESCRIPTOR_LIMIT || descriptor_find(process, fd, NULL))
        return -EBADF;
    struct descriptor_table *table = table_with_room(process, (uint32_t)fd + 1);
    if (!table)
        return -ENOMEM;
    table->files[fd] = file;
    file->descriptor_count++;
    return 0;
}

struct open_file *descriptor_find(const struct process *process, int32_t fd,
                                  const struct file_type *type)
{
    const struct descriptor_table *table = process->families[FAMILY_DESCRIPTORS];
    struct open_file *file = table && (uint32_t)fd < table->capacity ? table->files[fd] : NULL;
    return file && (!type || file->type == type) ? file : NULL;
}

/* The first that is open from `fd` on, or -ENOENT. */
static int32_t next_open(const struct process *process, int32_t fd)
{
    const struct descriptor_table *table = process->families[FAMILY_DESCRIPTORS];
    for (; table && (uint32_t)fd < table->capacity; fd++)
        if (table->files[fd])
            return fd;
    return -ENOENT;
}

static int64_t close_descriptor(struct process_thread *thread, int32_t fd)
{
    struct open_file *file = descriptor_find(thread->process, fd, NULL);
    if (!file)
        return -EBADF;
    struct descriptor_table *table = thread->process->families[FAMILY_DESCRIPTORS];
    table->files[fd] = NULL;
    if (--file->descriptor_count == 0) {
        epoll_forget(file);
        if (file->type->closed)
            file->type->closed(thread, file);
    }
    host_changed(thread->process->host);
    return 0;
}

static void stir(struct process_thread *thread)
{
    thread->process->host->stir_count++;
    host_changed(thread->process->host);
}

static int64_t tell_next(const struct process *process, int32_t fd, struct call_body *body)
{
    fd = next_open(process, fd);
    uint8_t *kind = body->bytes;
    *kind = descriptor_find(process, fd, &epoll_type) ? DESCRIPTOR_EPOLL : DESCRIPTOR_SIMULATED;
    body->reply_bytes = sizeof *kind;
    return fd;
}

static int64_t use_file(struct process_thread *thread, uint32_t operation,
                        struct descriptor_request request)
{
    struct open_file *file = descriptor_find(thread->process, request.fd, NULL);
    if (!file)
        return -EBADF;
    if (operation == DESCRIPTOR_DUPLICATE)
        return descriptor_install(thread->process, request.other_fd, file);
    if (operation == DESCRIPTOR_READ && file->type->read)
        return file->type->read(thread, file, request.address, request.bytes, request.may_block);
    if (operation == DESCRIPTOR_WRITE && file->type->write)
        return file->type->write(thread, file, request.address, request.bytes, request.may_block);
    return -EINVAL;
}

static int64_t serve(struct process_thread *thread, uint32_t operation, struct call_body *body)
{
    const struct descriptor_request *request = body->bytes;
    switch (operation) {
    case DESCRIPTOR_CLOSE:
        return close_descriptor(thread, request->fd);
    case DESCRIPTOR_DUPLICATE:
    case DESCRIPTOR_READ:
    case DESCRIPTOR_WRITE:
        return use_file(thread, operation, *request);
    case DESCRIPTOR_NEXT:
        return tell_next(thread->process, request->fd, body);
    case DESCRIPTOR_STIR:
        stir(thread);
        return 0;
    case DESCRIPTOR_POLL:
        return serve_poll(thread, body);
    case DESCRIPTOR_EPOLL_CREATE:
        return serve_epoll_create(thread, request->fd);
    case DESCRIPTOR_EPOLL_CONTROL:
        return serve_epoll_control(thread, body->bytes);
    case DESCRIPTOR_EPOLL_TAKE:
        return serve_epoll_take(thread, request);
    case DESCRIPTOR_TIMER_CREATE:
        return serve_timer_create(thread, request->fd);
    case DESCRIPTOR_TIMER_SET:
        body->reply_bytes = sizeof(struct timer_request);
        return serve_timer_set(thread, body->bytes);
    default:
        return -ENOSYS;
    }
}

static bool inherit(struct process *parent, struct process *child)
{
    for (int32_t fd = next_open(parent, 0); fd >= 0; fd = next_open(parent, fd + 1))
        if (descriptor_install(child, fd, descriptor_find(parent, fd, NULL)) != 0)
            return false;
    return true;
}

static void close_all(struct process_thread *last)
{
    for (int32_t fd = next_open(last->process, 0); fd >= 0; fd = next_open(last->process, fd + 1))
        close_descriptor(last, fd);
    stir(last);
}

/* After execve() the new library closes those whose placeholders have gone. */
const struct call_family descriptor_calls = {
    .serve = serve, .forked = inherit, .replaced = stir, .ended = close_all};

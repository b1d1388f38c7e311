/* The simulated files in an epoll set. Its placeholder is a real set, which has the others. */
#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "runner/host/process/descriptor_waits.h"

struct epoll_item {
    struct epoll_set *set;
    struct open_file *file;
    struct epoll_item *next_in_set, *next_of_file;
    int32_t fd;
    uint32_t events; /* 0 once a one-shot item has fired */
    uint64_t data;
    uint64_t reported_change; /* the file's `change_count` when it was last reported */
};

struct epoll_set {
    struct open_file file;
    struct epoll_item *items, *spare_items;
};

static uint32_t due_events(const struct epoll_item *item)
{
    const struct open_file *file = item->file;
    bool is_old_news =
        item->events & EPOLLET && file->change_count && file->change_count == item->reported_change;
    return is_old_news ? 0 : file->type->readiness(file) & item->events;
}

static uint32_t readiness(const struct open_file *file)
{
    const struct epoll_set *set = CONST_CONTAINER_OF(file, struct epoll_set, file);
    for (const struct epoll_item *item = set->items; item; item = item->next_in_set)
        if (due_events(item))
            return POLLIN;
    return 0;
}

static void describe(const struct open_file *file, uint32_t events, char *text, size_t text_bytes)
{
    (void)events;
    const struct epoll_item *first = CONST_CONTAINER_OF(file, struct epoll_set, file)->items;
    if (first)
        file_describe(first->file, first->events, text, text_bytes);
    else
        snprintf(text, text_bytes, "an event in its epoll set");
}

/* The link that leads to `item`, or with NULL the one at the end. */
static struct epoll_item **link_in_set(struct epoll_set *set, const struct epoll_item *item)
{
    struct epoll_item **link = &set->items;
    while (*link != item)
        link = &(*link)->next_in_set;
    return link;
}

static void remove_item(struct epoll_item *item)
{
    struct epoll_item **link = &item->file->watchers;
    while (*link != item)
        link = &(*link)->next_of_file;
    *link = item->next_of_file;
    *link_in_set(item->set, item) = item->next_in_set;
    item->next_in_set = item->set->spare_items;
    item->set->spare_items = item;
}

void epoll_forget(struct open_file *file)
{
    while (file->watchers)
        remove_item(file->watchers);
}

static void closed(struct process_thread *thread, struct open_file *file)
{
    (void)thread;
    struct epoll_set *set = CONTAINER_OF(file, struct epoll_set, file);
    while (set->items)
        remove_item(set->items);
}

const struct file_type epoll_type = {
    .name = "epoll set", .readiness = readiness, .closed = closed, .describe = describe};

int64_t serve_epoll_create(struct process_thread *thread, int32_t fd)
{
    struct epoll_set *set = process_alloc(thread->process, 1, sizeof *set);
    if (!set)
        return -ENOMEM;
    set->file.type = &epoll_type;
    return descriptor_install(thread->process, fd, &set->file);
}

static struct epoll_set *find_set(const struct process *process, int32_t fd)
{
    struct open_file *file = descriptor_find(process, fd, &epoll_type);
    return file ? CONTAINER_OF(file, struct epoll_set, file) : NULL;
}

static struct epoll_item *add_item(struct process *process, struct epoll_set *set,
                                   struct open_file *file, int32_t fd)
{
    struct epoll_item *item =
        set->spare_items ? set->spare_items : process_alloc(process, 1, sizeof *item);
    if (!item)
        return NULL;
    set->spare_items = item->next_in_set;
    *item = (struct epoll_item){.set = set, .file = file, .next_of_file = file->watchers, .fd = fd};
    *link_in_set(set, NULL) = file->watchers = item;
    return item;
}

int64_t serve_epoll_control(struct process_thread *thread,
                            const struct epoll_control_request *request)
{
    struct epoll_set *set = find_set(thread->process, request->epoll_fd);
    struct open_file *file = descriptor_find(thread->process, request->fd, NULL);
    if (!set || !file || file == &set->file || request->operation < EPOLL_CTL_ADD ||
        request->operation > EPOLL_CTL_MOD)
        return -EINVAL;
    if (file->type == &epoll_type)
        return process_refuse(thread, "epoll_ctl of one epoll set into another");
    struct epoll_item *item = file->watchers;
    while (item && (item->set != set || item->fd != request->fd))
        item = item->next_of_file;
    if ((request->operation == EPOLL_CTL_ADD) != !item)
        return item ? -EEXIST : -ENOENT;
    if (request->operation == EPOLL_CTL_DEL) {
        remove_item(item);
        return 0;
    }
    item = item ? item : add_item(thread->process, set, file, request->fd);
    if (!item)
        return -ENOMEM;
    item->events = request->events | EPOLLERR | EPOLLHUP;
    item->data = request->data;
    item->reported_change = 0;
    host_changed(thread->process->host);
    return 0;
}

/* The next look starts after `item`, so that a short array starves nobody. */
static void rotate_past(struct epoll_set *set, struct epoll_item *item)
{
    *link_in_set(set, NULL) = set->items;
    set->items = item->next_in_set;
    item->next_in_set = NULL;
}

int64_t serve_epoll_take(struct process_thread *thread, const struct descriptor_request *request)
{
    struct epoll_set *set = find_set(thread->process, request->fd);
    if (!set || !request->bytes)
        return -EINVAL;
    uint64_t count = 0;
    for (struct epoll_item *item = set->items; item; item = item->next_in_set) {
        struct epoll_event event = {.events = due_events(item), .data.u64 = item->data};
        if (!event.events)
            continue;
        if (!process_write(thread->process, request->address + count * sizeof event, &event,
                           sizeof event))
            return -EFAULT;
        item->reported_change = item->file->change_count;
        if (item->events & EPOLLONESHOT)
            item->events = 0;
        if (++count == request->bytes) {
            rotate_past(set, item);
            break;
        }
    }
    return (int64_t)count;
}

/* timerfd. Expiries are counted when they are read, so a timer that nobody reads has one event. */
#include <errno.h>

#include "runner/host/process/descriptor_waits.h"

struct timer_file {
    struct open_file file;
    struct host *host;
    struct alarm alarm;
    uint64_t due_ps; /* of the first expiry that has not been read, or TIME_NEVER */
    uint64_t interval_ps;
};

static void arm(struct timer_file *timer, uint64_t due_ps)
{
    timer->due_ps = due_ps;
    alarm_set(&timer->alarm, timer->host->cluster->kernel, due_ps);
    if (due_ps != TIME_NEVER)
        process_expect_change(process_first(timer->host->cluster), due_ps);
}

static void expire(struct action *action)
{
    struct timer_file *timer = CONTAINER_OF(action, struct timer_file, alarm.action);
    timer->file.change_count++;
    host_changed(timer->host);
}

static uint64_t expiry_count(const struct timer_file *timer)
{
    uint64_t now_ps = timer->host->cluster->kernel->now_ps;
    if (now_ps < timer->due_ps)
        return 0;
    return timer->interval_ps ? 1 + (now_ps - timer->due_ps) / timer->interval_ps : 1;
}

static uint64_t next_expiry_ps(const struct timer_file *timer)
{
    uint64_t count = expiry_count(timer);
    return count && !timer->interval_ps ? TIME_NEVER : timer->due_ps + count * timer->interval_ps;
}

static uint32_t readiness(const struct open_file *file)
{
    return expiry_count(CONST_CONTAINER_OF(file, struct timer_file, file)) ? POLLIN : 0;
}

static int64_t read_count(struct process_thread *thread, struct open_file *file, uint64_t address,
                          uint64_t bytes, bool may_block)
{
    struct timer_file *timer = CONTAINER_OF(file, struct timer_file, file);
    if (bytes < sizeof(uint64_t))
        return -EINVAL;
    while (!expiry_count(timer)) {
        int64_t result = may_block ? file_await(thread, file, POLLIN, TIME_NEVER) : -EAGAIN;
        if (result < 0)
            return result;
    }
    uint64_t count = expiry_count(timer);
    arm(timer, next_expiry_ps(timer));
    return process_write(thread->process, address, &count, sizeof count) ? (int64_t)sizeof count
                                                                         : -EFAULT;
}

static void closed(struct process_thread *thread, struct open_file *file)
{
    (void)thread;
    arm(CONTAINER_OF(file, struct timer_file, file), TIME_NEVER);
}

static const struct file_type timer_type = {
    .name = "timerfd", .readiness = readiness, .closed = closed, .read = read_count};

int64_t serve_timer_create(struct process_thread *thread, int32_t fd)
{
    static const struct action_type expiry = {.run = expire};
    struct timer_file *timer = process_alloc(thread->process, 1, sizeof *timer);
    if (!timer)
        return -ENOMEM;
    *timer = (struct timer_file){
        .file.type = &timer_type, .host = thread->process->host, .due_ps = TIME_NEVER};
    alarm_init(&timer->alarm, timer->host->cluster->kernel, PHASE_TIMER, &expiry);
    return descriptor_install(thread->process, fd, &timer->file);
}

int64_t serve_timer_set(struct process_thread *thread, struct timer_request *request)
{
    struct open_file *file = descriptor_find(thread->process, request->fd, &timer_type);
    if (!file)
        return -EINVAL;
    struct timer_file *timer = CONTAINER_OF(file, struct timer_file, file);
    struct timer_request wanted = *request;
    uint64_t next_ps = next_expiry_ps(timer), now_ps = ibtwin_now_ps(thread->program);
    request->first_ps = next_ps == TIME_NEVER ? 0 : next_ps - now_ps;
    request->interval_ps = timer->interval_ps;
    if (!wanted.only_asks) {
        timer->interval_ps = min_u64(wanted.interval_ps, TIME_MAX_PS);
        arm(timer, wanted.first_ps ? now_ps + min_u64(wanted.first_ps, TIME_MAX_PS) : TIME_NEVER);
    }
    return 0;
}

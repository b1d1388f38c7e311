/* poll, select and epoll. The real thread only ever glances at real descriptors. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/fortified.h"
#include "runner/preload/system.h"

#define LEAST_NOTHING_PS UINT64_C(1000000)
#define MOST_NOTHING_PS UINT64_C(1000000000)

enum {
    NOTHING_SHARE = 64,
    FEW_ENTRIES = 16, /* need no malloc(), so that signal handlers can poll */
};

static uint64_t known_stir_count;

/* A long streak of such calls costs more for each, so that seconds of it are soon over. */
uint64_t pay_for_nothing_since(uint64_t call_ps)
{
    static _Thread_local uint64_t start_ps, end_ps;
    if (call_ps != end_ps)
        start_ps = virtual_now_ps();
    uint64_t cost_ps = (virtual_now_ps() - start_ps) / NOTHING_SHARE;
    cost_ps = cost_ps < LEAST_NOTHING_PS ? LEAST_NOTHING_PS : cost_ps;
    spend_ps(cost_ps < MOST_NOTHING_PS ? cost_ps : MOST_NOTHING_PS);
    end_ps = virtual_now_ps();
    return end_ps - start_ps;
}

void pay_for_nothing(void)
{
    pay_for_nothing_since(virtual_now_ps());
}

/* Placeholders are left out of the real poll, but for those of epoll sets. */
static int64_t glance(struct pollfd *entries, nfds_t count, struct poll_request *request)
{
    int64_t ready_count = 0;
    request->real_count = request->count = 0;
    request->stir_count = known_stir_count;
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        enum descriptor_kind kind = descriptor_kind(entry->fd);
        entry->revents = 0;
        if (kind != DESCRIPTOR_REAL)
            request->simulated[request->count++] = *entry;
        if (kind == DESCRIPTOR_SIMULATED || entry->fd < 0)
            continue;
        request->first_real = request->real_count++ ? request->first_real : *entry;
        while (REAL(poll)(entry, 1, 0) < 0 && errno == EINTR)
            continue;
        ready_count += entry->revents != 0;
    }
    return ready_count;
}

static int64_t merge(struct pollfd *entries, nfds_t count, const struct poll_request *reply)
{
    int64_t ready_count = 0;
    uint32_t next = 0;
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        if (next < reply->count && reply->simulated[next].fd == entry->fd)
            entry->revents = (short)(entry->revents | reply->simulated[next++].revents);
        ready_count += entry->revents != 0;
    }
    return ready_count;
}

static int64_t poll_with(const char *name, struct pollfd *entries, nfds_t count,
                         uint64_t deadline_ps, struct poll_request *request)
{
    for (;;) {
        bool is_last_look = virtual_now_ps() >= deadline_ps;
        int64_t ready_count = glance(entries, count, request);
        if (request->count > POLL_MAX_SIMULATED)
            return -EINVAL;
        request->deadline_ps = ready_count ? 0 : deadline_ps;
        size_t bytes = sizeof *request + request->count * sizeof *entries;
        int64_t result = simulator_call(name, FAMILY_DESCRIPTORS, DESCRIPTOR_POLL, request, bytes,
                                        request, bytes);
        if (result < 0)
            return result;
        known_stir_count = request->stir_count;
        ready_count = merge(entries, count, request);
        if (ready_count || is_last_look || !request->real_count)
            return ready_count;
    }
}

int64_t poll_until(const char *name, struct pollfd *entries, nfds_t count, uint64_t deadline_ps)
{
    if (count > DESCRIPTOR_LIMIT)
        return -EINVAL;
    alignas(
        struct poll_request) char room[sizeof(struct poll_request) + FEW_ENTRIES * sizeof *entries];
    void *request =
        count > FEW_ENTRIES ? malloc(sizeof(struct poll_request) + count * sizeof *entries) : room;
    if (!request)
        return -ENOMEM;
    uint64_t start_ps = virtual_now_ps();
    int64_t result = poll_with(name, entries, count, deadline_ps, request);
    if (request != room)
        free(request);
    /* A loop that waits for one descriptor while another is always ready must let time pass too. */
    if (result > 0 && virtual_now_ps() == start_ps)
        spend_ps(LEAST_NOTHING_PS);
    if (result == 0 && deadline_ps <= start_ps)
        pay_for_nothing();
    return result;
}

/* A pending signal that the mask lets in is handled at once, and ends the call. */
static int64_t poll_masked(const char *name, struct pollfd *entries, nfds_t count,
                           uint64_t deadline_ps, const sigset_t *mask)
{
    if (!mask)
        return poll_until(name, entries, count, deadline_ps);
    sigset_t pending, old_mask;
    sigpending(&pending);
    bool is_interrupted = false;
    for (int signal = 1; signal < NSIG; signal++)
        is_interrupted |= sigismember(&pending, signal) == 1 && sigismember(mask, signal) == 0;
    pthread_sigmask(SIG_SETMASK, mask, &old_mask);
    int64_t result = is_interrupted ? -EINTR : poll_until(name, entries, count, deadline_ps);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return result;
}

static uint64_t deadline_in_ms(int timeout_ms)
{
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    return deadline_in_ps(timeout_ms < 0 ? NULL : &timeout);
}

static bool is_timeout(const struct timespec *timeout)
{
    if (!timeout || (timespec_is_valid(timeout) && timeout->tv_sec >= 0))
        return true;
    errno = EINVAL;
    return false;
}

STAND_IN int poll(struct pollfd *entries, nfds_t count, int timeout_ms)
{
    UNLESS_SIMULATED(poll, entries, count, timeout_ms);
    return (int)with_errno(poll_until(__func__, entries, count, deadline_in_ms(timeout_ms)));
}

STAND_IN int ppoll(struct pollfd *entries, nfds_t count, const struct timespec *timeout,
                   const sigset_t *mask)
{
    UNLESS_SIMULATED(ppoll, entries, count, timeout, mask);
    if (!is_timeout(timeout))
        return -1;
    return (int)with_errno(poll_masked(__func__, entries, count, deadline_in_ps(timeout), mask));
}

STAND_IN int fortified_poll(struct pollfd *entries, nfds_t count, int timeout_ms, size_t room_bytes)
{
    fortified_check(count, room_bytes / sizeof *entries);
    return poll(entries, count, timeout_ms);
}

STAND_IN int fortified_ppoll(struct pollfd *entries, nfds_t count, const struct timespec *timeout,
                             const sigset_t *mask, size_t room_bytes)
{
    fortified_check(count, room_bytes / sizeof *entries);
    return ppoll(entries, count, timeout, mask);
}

enum {
    SELECT_SETS = 3
};

static const short asked_events[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short telling_events[SELECT_SETS] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR,
                                                  POLLPRI};

static nfds_t list_sets(int limit, fd_set *const sets[SELECT_SETS], struct pollfd *entries)
{
    nfds_t count = 0;
    for (int fd = 0; fd < limit; fd++) {
        int events = 0;
        for (size_t i = 0; i < SELECT_SETS; i++)
            events |= sets[i] && FD_ISSET(fd, sets[i]) ? asked_events[i] : 0;
        if (events)
            entries[count++] = (struct pollfd){.fd = fd, .events = (short)events};
    }
    return count;
}

/* An entry that has only a hang-up which nobody asked about is dropped, or it would spin. */
static int64_t count_selected(struct pollfd *entries, nfds_t count)
{
    int64_t total = 0;
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        if (entry->revents & POLLNVAL)
            return -EBADF;
        int selected = 0;
        for (size_t i = 0; i < SELECT_SETS; i++)
            selected |= entry->revents & telling_events[i] ? entry->events & asked_events[i] : 0;
        if (entry->revents && !selected)
            entry->fd = -1;
        entry->revents = (short)selected;
        total += __builtin_popcount((unsigned)selected);
    }
    return total;
}

static void fill_set(int limit, fd_set *set, short event, const struct pollfd *entries,
                     nfds_t count)
{
    for (int fd = 0; fd < limit; fd++)
        FD_CLR(fd, set);
    for (nfds_t i = 0; i < count; i++)
        if (entries[i].revents & event)
            FD_SET(entries[i].fd, set);
}

static int select_until(const char *name, int limit, fd_set *const sets[SELECT_SETS],
                        uint64_t deadline_ps, const sigset_t *mask)
{
    if (limit < 0)
        return (int)with_errno(-EINVAL);
    limit = limit < FD_SETSIZE ? limit : FD_SETSIZE;
    struct pollfd entries[FD_SETSIZE];
    nfds_t count = list_sets(limit, sets, entries);
    int64_t result;
    do
        result = poll_masked(name, entries, count, deadline_ps, mask);
    while (result > 0 && (result = count_selected(entries, count)) == 0);
    for (size_t i = 0; result >= 0 && i < SELECT_SETS; i++)
        if (sets[i])
            fill_set(limit, sets[i], asked_events[i], entries, result ? count : 0);
    return (int)with_errno(result);
}

STAND_IN int select(int limit, fd_set *reads, fd_set *writes, fd_set *exceptions,
                    struct timeval *timeout)
{
    UNLESS_SIMULATED(select, limit, reads, writes, exceptions, timeout);
    struct timespec duration = {0};
    if (timeout)
        duration = (struct timespec){timeout->tv_sec + timeout->tv_usec / 1000000,
                                     timeout->tv_usec % 1000000 * 1000};
    if (!is_timeout(&duration))
        return -1;
    uint64_t deadline_ps = deadline_in_ps(timeout ? &duration : NULL);
    int result =
        select_until(__func__, limit, (fd_set *[]){reads, writes, exceptions}, deadline_ps, NULL);
    uint64_t now_ps = virtual_now_ps();
    if (timeout)
        *timeout = timeval_of_ps(deadline_ps > now_ps ? deadline_ps - now_ps : 0);
    return result;
}

STAND_IN int pselect(int limit, fd_set *reads, fd_set *writes, fd_set *exceptions,
                     const struct timespec *timeout, const sigset_t *mask)
{
    UNLESS_SIMULATED(pselect, limit, reads, writes, exceptions, timeout, mask);
    if (!is_timeout(timeout))
        return -1;
    return select_until(__func__, limit, (fd_set *[]){reads, writes, exceptions},
                        deadline_in_ps(timeout), mask);
}

STAND_IN int epoll_create1(int flags)
{
    UNLESS_SIMULATED(epoll_create1, flags);
    int fd = descriptor_adopt(REAL(epoll_create1)(flags), DESCRIPTOR_EPOLL);
    struct descriptor_request request = {.fd = fd};
    return fd < 0
               ? -1
               : descriptor_made(fd, descriptor_call(__func__, DESCRIPTOR_EPOLL_CREATE, request));
}

STAND_IN int epoll_create(int size)
{
    return size > 0 ? epoll_create1(0) : (int)with_errno(-EINVAL);
}

STAND_IN int epoll_ctl(int epoll_fd, int operation, int fd, struct epoll_event *event)
{
    if (!descriptor_is_simulated(fd)) {
        int result = REAL(epoll_ctl)(epoll_fd, operation, fd, event);
        if (result == 0 && is_simulated())
            pipes_stir();
        return result;
    }
    if (!event && operation != EPOLL_CTL_DEL)
        return (int)with_errno(-EFAULT);
    struct epoll_control_request request = {epoll_fd, fd, operation, event ? event->events : 0,
                                            event ? event->data.u64 : 0};
    return (int)with_errno(simulator_call(__func__, FAMILY_DESCRIPTORS, DESCRIPTOR_EPOLL_CONTROL,
                                          &request, sizeof request, NULL, 0));
}

/* The real and the simulated take turns to go first, so that a short array starves neither. */
static int64_t take_events(const char *name, int fd, struct epoll_event *events, int room)
{
    static unsigned turn;
    int64_t count = 0;
    for (unsigned side = turn++, end = side + 2; side != end && count < room; side++) {
        struct descriptor_request request = {
            .fd = fd, .address = (uintptr_t)(events + count), .bytes = (uint64_t)(room - count)};
        int64_t result = side % 2 ? REAL(epoll_wait)(fd, events + count, (int)(room - count), 0)
                                  : descriptor_call(name, DESCRIPTOR_EPOLL_TAKE, request);
        if (result < 0)
            return side % 2 ? -errno : result;
        count += result;
    }
    return count;
}

static int epoll_until(const char *name, int fd, struct epoll_event *events, int room,
                       uint64_t deadline_ps, const sigset_t *mask)
{
    if (room <= 0)
        return (int)with_errno(-EINVAL);
    int64_t result;
    do
        result = poll_masked(name, &(struct pollfd){fd, POLLIN, 0}, 1, deadline_ps, mask);
    while (result > 0 && (result = take_events(name, fd, events, room)) == 0);
    return (int)with_errno(result);
}

STAND_IN int epoll_wait(int fd, struct epoll_event *events, int room, int timeout_ms)
{
    if (descriptor_kind(fd) != DESCRIPTOR_EPOLL)
        return REAL(epoll_wait)(fd, events, room, timeout_ms);
    return epoll_until(__func__, fd, events, room, deadline_in_ms(timeout_ms), NULL);
}

STAND_IN int epoll_pwait(int fd, struct epoll_event *events, int room, int timeout_ms,
                         const sigset_t *mask)
{
    if (descriptor_kind(fd) != DESCRIPTOR_EPOLL)
        return REAL(epoll_pwait)(fd, events, room, timeout_ms, mask);
    return epoll_until(__func__, fd, events, room, deadline_in_ms(timeout_ms), mask);
}

STAND_IN int epoll_pwait2(int fd, struct epoll_event *events, int room,
                          const struct timespec *timeout, const sigset_t *mask)
{
    if (descriptor_kind(fd) != DESCRIPTOR_EPOLL)
        return REAL(epoll_pwait2)(fd, events, room, timeout, mask);
    return is_timeout(timeout)
               ? epoll_until(__func__, fd, events, room, deadline_in_ps(timeout), mask)
               : -1;
}

/* timerfd, in virtual time. */
#include <errno.h>
#include <sys/timerfd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/system.h"

STAND_IN int timerfd_create(clockid_t clock, int flags)
{
    UNLESS_SIMULATED(timerfd_create, clock, flags);
    if ((clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME) ||
        flags & ~(TFD_NONBLOCK | TFD_CLOEXEC))
        return (int)with_errno(-EINVAL);
    int fd = descriptor_reserve(flags);
    struct descriptor_request request = {.fd = fd};
    return fd < 0
               ? -1
               : descriptor_made(fd, descriptor_call(__func__, DESCRIPTOR_TIMER_CREATE, request));
}

static int exchange(const char *name, struct timer_request request, struct itimerspec *old)
{
    int64_t result = simulator_call(name, FAMILY_DESCRIPTORS, DESCRIPTOR_TIMER_SET, &request,
                                    sizeof request, &request, sizeof request);
    if (result == 0 && old)
        *old = (struct itimerspec){.it_value = timespec_of_ps(request.first_ps),
                                   .it_interval = timespec_of_ps(request.interval_ps)};
    return (int)with_errno(result);
}

/* No run lasts until the date at which runs start, so a time tells which clock it is from. */
static uint64_t delay_until_ps(const struct timespec *time)
{
    uint64_t due_ps =
        deadline_at_ps(time->tv_sec >= REALTIME_START_S ? CLOCK_REALTIME : CLOCK_MONOTONIC, time);
    return due_ps > virtual_now_ps() ? due_ps - virtual_now_ps() : 1;
}

STAND_IN int timerfd_settime(int fd, int flags, const struct itimerspec *setting,
                             struct itimerspec *old)
{
    UNLESS_SIMULATED(timerfd_settime, fd, flags, setting, old);
    if (!timespec_is_valid(&setting->it_value) || !timespec_is_valid(&setting->it_interval))
        return (int)with_errno(-EINVAL);
    struct timer_request request = {.fd = fd,
                                    .first_ps = ps_of_timespec(&setting->it_value),
                                    .interval_ps = ps_of_timespec(&setting->it_interval)};
    if (request.first_ps && flags & TFD_TIMER_ABSTIME)
        request.first_ps = delay_until_ps(&setting->it_value);
    return exchange(__func__, request, old);
}

STAND_IN int timerfd_gettime(int fd, struct itimerspec *setting)
{
    UNLESS_SIMULATED(timerfd_gettime, fd, setting);
    return exchange(__func__, (struct timer_request){.fd = fd, .only_asks = true}, setting);
}

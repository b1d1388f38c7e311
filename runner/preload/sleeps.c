/* Sleeping, in virtual time. */
#include <errno.h>
#include <sched.h>
#include <threads.h>
#include <unistd.h>

#include "runner/preload/system.h"

/* Gives 0 or EINTR. A sleep of no length still takes a little, as loops rely on that. */
static int sleep_until(const char *name, uint64_t deadline_ps, struct timespec *left)
{
    if (deadline_ps <= virtual_now_ps()) {
        yield_turn(name);
        return 0;
    }
    if (system_call(name, SYSTEM_SLEEP, (struct system_request){.time_ps = deadline_ps}) != -EINTR)
        return 0;
    uint64_t now_ps = virtual_now_ps();
    if (left)
        *left = timespec_of_ps(deadline_ps > now_ps ? deadline_ps - now_ps : 0);
    return EINTR;
}

static int sleep_for(const char *name, const struct timespec *duration, struct timespec *left)
{
    if (!timespec_is_valid(duration) || duration->tv_sec < 0)
        return EINVAL;
    return sleep_until(name, deadline_in_ps(duration), left);
}

STAND_IN int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                             struct timespec *left)
{
    UNLESS_SIMULATED(clock_nanosleep, clock, flags, time, left);
    if (!(flags & TIMER_ABSTIME))
        return sleep_for(__func__, time, left);
    return timespec_is_valid(time) ? sleep_until(__func__, deadline_at_ps(clock, time), NULL)
                                   : EINVAL;
}

STAND_IN int nanosleep(const struct timespec *duration, struct timespec *left)
{
    UNLESS_SIMULATED(nanosleep, duration, left);
    return (int)with_errno(-sleep_for(__func__, duration, left));
}

STAND_IN int thrd_sleep(const struct timespec *duration, struct timespec *left)
{
    UNLESS_SIMULATED(thrd_sleep, duration, left);
    int error = sleep_for(__func__, duration, left);
    return error == EINVAL ? -2 : -(error != 0);
}

STAND_IN int usleep(useconds_t duration_us)
{
    UNLESS_SIMULATED(usleep, duration_us);
    struct timespec duration = {duration_us / 1000000, duration_us % 1000000 * 1000L};
    return (int)with_errno(-sleep_for(__func__, &duration, NULL));
}

STAND_IN unsigned sleep(unsigned duration_s)
{
    UNLESS_SIMULATED(sleep, duration_s);
    struct timespec left = {0};
    with_errno(-sleep_for(__func__, &(struct timespec){duration_s, 0}, &left));
    return (unsigned)left.tv_sec;
}

STAND_IN int pause(void)
{
    if (!is_simulated())
        return REAL(pause)();
    return (int)with_errno(-sleep_until(__func__, SYSTEM_NEVER, NULL));
}

STAND_IN int sched_yield(void)
{
    if (!is_simulated())
        return REAL(sched_yield)();
    yield_turn(__func__);
    return 0;
}

STAND_IN void thrd_yield(void)
{
    sched_yield();
}

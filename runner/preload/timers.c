/* alarm(), setitimer() and POSIX timers, which the simulator keeps. */
#include <errno.h>
#include <sys/time.h>
#include <unistd.h>

#include "runner/preload/system.h"

static bool is_zero(const struct timespec *time)
{
    return !time->tv_sec && !time->tv_nsec;
}

static struct itimerspec setting_of(struct system_timer timer)
{
    /* A timer that is set never reads as 0. */
    return (struct itimerspec){timespec_of_ps(timer.interval_ps),
                               timespec_of_ps(timer.left_ps + 999)};
}

static int get_timer(const char *name, int32_t id, struct system_timer *timer)
{
    struct system_request request = {.id = id};
    return (int)with_errno(system_ask(name, SYSTEM_GET_TIMER, request, timer, sizeof *timer));
}

/* The first time is counted from now, unless `clock` is given. */
static int set_timer(const char *name, int32_t id, const clockid_t *clock,
                     const struct itimerspec *setting, struct itimerspec *old)
{
    const struct timespec *first = &setting->it_value;
    if (!timespec_is_valid(first) || !timespec_is_valid(&setting->it_interval) ||
        first->tv_sec < 0 || setting->it_interval.tv_sec < 0)
        return (int)with_errno(-EINVAL);
    struct system_request request = {SYSTEM_NEVER, .id = id};
    if (!is_zero(first)) {
        request.time_ps = clock ? deadline_at_ps(*clock, first) : deadline_in_ps(first);
        request.value = ps_of_timespec(&setting->it_interval);
    }
    struct system_timer before = {0};
    int64_t result = system_ask(name, SYSTEM_SET_TIMER, request, &before, sizeof before);
    clock_note_timer(request.time_ps);
    if (old)
        *old = setting_of(before);
    return (int)with_errno(result);
}

static struct timeval round_up(struct timespec time)
{
    return timeval_of_ps(ps_of_timespec(&time) + 999999);
}

static struct itimerval coarse(struct itimerspec setting)
{
    return (struct itimerval){round_up(setting.it_interval), round_up(setting.it_value)};
}

static int refuse_processor_timer(void)
{
    refuse_unsupported("a timer of processor time");
    return -1;
}

STAND_IN int setitimer(__itimer_which_t which, const struct itimerval *restrict given,
                       struct itimerval *restrict old)
{
    UNLESS_SIMULATED(setitimer, which, given, old);
    if (which != ITIMER_REAL)
        return refuse_processor_timer();
    struct itimerspec setting = {0}, before = {0};
    if (given) {
        TIMEVAL_TO_TIMESPEC(&given->it_value, &setting.it_value);
        TIMEVAL_TO_TIMESPEC(&given->it_interval, &setting.it_interval);
    }
    int result = set_timer(__func__, ALARM_TIMER, NULL, &setting, &before);
    if (result == 0 && old)
        *old = coarse(before);
    return result;
}

STAND_IN int getitimer(__itimer_which_t which, struct itimerval *setting)
{
    UNLESS_SIMULATED(getitimer, which, setting);
    if (which != ITIMER_REAL)
        return refuse_processor_timer();
    struct system_timer timer = {0};
    int result = get_timer(__func__, ALARM_TIMER, &timer);
    *setting = coarse(setting_of(timer));
    return result;
}

STAND_IN unsigned alarm(unsigned delay_s)
{
    UNLESS_SIMULATED(alarm, delay_s);
    struct itimerspec old = {0};
    set_timer(__func__, ALARM_TIMER, NULL, &(struct itimerspec){.it_value.tv_sec = delay_s}, &old);
    struct timespec left = old.it_value;
    return (unsigned)left.tv_sec + (left.tv_nsec >= (left.tv_sec ? 500000000 : 1));
}

STAND_IN useconds_t ualarm(useconds_t delay_us, useconds_t interval_us)
{
    struct itimerval setting = {{0, interval_us}, {0, delay_us}}, old = {0};
    if (setitimer(ITIMER_REAL, &setting, &old) != 0)
        return (useconds_t)-1;
    return (useconds_t)(old.it_value.tv_sec * 1000000 + old.it_value.tv_usec);
}

/* A timer_t holds the timer's number, and below it the clock's. */
enum {
    CLOCK_BITS = 8
};

static int32_t number_of(timer_t timer)
{
    int32_t number = (int32_t)((uintptr_t)timer >> CLOCK_BITS);
    return number == ALARM_TIMER ? -1 : number;
}

STAND_IN int timer_create(clockid_t clock, struct sigevent *restrict event, timer_t *restrict timer)
{
    UNLESS_SIMULATED(timer_create, clock, event, timer);
    if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
        return refuse_processor_timer();
    if (event && event->sigev_notify == SIGEV_THREAD) {
        refuse_unsupported("timer_create with SIGEV_THREAD");
        return -1;
    }
    struct system_request request = {.signal = SIGALRM};
    if (event) {
        request.signal = event->sigev_notify == SIGEV_NONE ? 0 : event->sigev_signo;
        request.id = event->sigev_notify == SIGEV_THREAD_ID ? event->_sigev_un._tid : 0;
        request.value = (uintptr_t)event->sigev_value.sival_ptr;
    }
    int64_t number = clock > CLOCK_TAI ? -EINVAL : system_call(__func__, SYSTEM_NEW_TIMER, request);
    if (number < 0)
        return (int)with_errno(number);
    *timer = address_as_pointer((uint64_t)number << CLOCK_BITS | (uint64_t)clock);
    return 0;
}

STAND_IN int timer_settime(timer_t timer, int flags, const struct itimerspec *restrict setting,
                           struct itimerspec *restrict old)
{
    UNLESS_SIMULATED(timer_settime, timer, flags, setting, old);
    clockid_t clock = (clockid_t)((uintptr_t)timer % (1 << CLOCK_BITS));
    return set_timer(__func__, number_of(timer), flags & TIMER_ABSTIME ? &clock : NULL, setting,
                     old);
}

STAND_IN int timer_gettime(timer_t timer, struct itimerspec *setting)
{
    UNLESS_SIMULATED(timer_gettime, timer, setting);
    struct system_timer state = {0};
    int result = get_timer(__func__, number_of(timer), &state);
    *setting = setting_of(state);
    return result;
}

/* A thread takes a signal at the instant when it comes, so no timer overruns. */
STAND_IN int timer_getoverrun(timer_t timer)
{
    UNLESS_SIMULATED(timer_getoverrun, timer);
    return get_timer(__func__, number_of(timer), &(struct system_timer){0});
}

STAND_IN int timer_delete(timer_t timer)
{
    UNLESS_SIMULATED(timer_delete, timer);
    struct system_request request = {.id = number_of(timer)};
    return (int)with_errno(system_call(__func__, SYSTEM_DELETE_TIMER, request));
}

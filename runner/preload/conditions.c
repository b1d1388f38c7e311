/*
 * Condition variables, barriers and futexes, whose waiters queue in the simulator. The first two
 * hold the number of their queue, so they work between processes. A thread that has been woken
 * leaves them alone, since they may be gone by then.
 */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>

#include "runner/preload/system.h"

/* In place of the C library's counters, which start at 0. Its flags are kept. */
struct __attribute__((may_alias)) condition {
    uint64_t queue;
    uint32_t most_waiting; /* counts those that gave up, too */
};

struct __attribute__((may_alias)) barrier {
    uint64_t queue;
    uint32_t count, arrived, round;
};

enum {
    CONDITION_IS_MONOTONIC = 2
};

static void find_queue(const char *name, uint64_t *queue)
{
    if (*queue)
        return;
    int64_t made = system_call(name, SYSTEM_NEW_QUEUE, (struct system_request){0});
    if (!*queue)
        *queue = (uint64_t)made;
}

static int queue_wait(const char *name, uint64_t queue, uint64_t deadline_ps)
{
    struct system_request request = {deadline_ps, .value = queue};
    return (int)-system_call(name, SYSTEM_QUEUE_WAIT, request);
}

static void queue_wake(const char *name, uint64_t queue, uint32_t count)
{
    system_call(name, SYSTEM_QUEUE_WAKE, (struct system_request){.value = queue, .count = count});
}

static int condition_wait(const char *name, pthread_cond_t *variable, pthread_mutex_t *mutex,
                          uint64_t deadline_ps)
{
    struct condition *condition = (struct condition *)variable;
    find_queue(name, &condition->queue);
    /* No other thread may run between the unlocking and the wait. */
    settle_time(name);
    if (condition->most_waiting < UINT32_MAX)
        condition->most_waiting++;
    uint64_t queue = condition->queue;
    pthread_testcancel();
    int error = REAL(pthread_mutex_unlock)(mutex);
    if (error)
        return error;
    int outcome = queue_wait(name, queue, deadline_ps);
    error = mutex_lock_until(name, mutex, SYSTEM_NEVER);
    if (outcome == EINTR)
        pthread_testcancel();
    return error || outcome != ETIMEDOUT ? error : ETIMEDOUT;
}

STAND_IN int pthread_cond_wait(pthread_cond_t *restrict variable, pthread_mutex_t *restrict mutex)
{
    UNLESS_SIMULATED(pthread_cond_wait, variable, mutex);
    return condition_wait(__func__, variable, mutex, SYSTEM_NEVER);
}

STAND_IN int pthread_cond_clockwait(pthread_cond_t *restrict variable,
                                    pthread_mutex_t *restrict mutex, clockid_t clock,
                                    const struct timespec *restrict time)
{
    UNLESS_SIMULATED(pthread_cond_clockwait, variable, mutex, clock, time);
    if (!timespec_is_valid(time))
        return EINVAL;
    return condition_wait("pthread_cond_timedwait", variable, mutex, deadline_at_ps(clock, time));
}

STAND_IN int pthread_cond_timedwait(pthread_cond_t *restrict variable,
                                    pthread_mutex_t *restrict mutex,
                                    const struct timespec *restrict time)
{
    bool is_monotonic = variable->__data.__wrefs & CONDITION_IS_MONOTONIC;
    return pthread_cond_clockwait(variable, mutex, is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME,
                                  time);
}

static int condition_wake(const char *name, pthread_cond_t *variable, uint32_t count)
{
    struct condition *condition = (struct condition *)variable;
    if (count > condition->most_waiting)
        count = condition->most_waiting;
    condition->most_waiting -= count;
    if (count)
        queue_wake(name, condition->queue, count);
    return 0;
}

STAND_IN int pthread_cond_signal(pthread_cond_t *variable)
{
    UNLESS_SIMULATED(pthread_cond_signal, variable);
    return condition_wake(__func__, variable, 1);
}

STAND_IN int pthread_cond_broadcast(pthread_cond_t *variable)
{
    UNLESS_SIMULATED(pthread_cond_broadcast, variable);
    return condition_wake(__func__, variable, UINT32_MAX);
}

STAND_IN int pthread_barrier_init(pthread_barrier_t *restrict barrier,
                                  const pthread_barrierattr_t *restrict attributes, unsigned count)
{
    UNLESS_SIMULATED(pthread_barrier_init, barrier, attributes, count);
    if (!count)
        return EINVAL;
    struct barrier *own = (struct barrier *)barrier;
    *own = (struct barrier){.count = count};
    find_queue(__func__, &own->queue);
    return 0;
}

STAND_IN int pthread_barrier_destroy(pthread_barrier_t *barrier)
{
    UNLESS_SIMULATED(pthread_barrier_destroy, barrier);
    return ((struct barrier *)barrier)->arrived ? EBUSY : 0;
}

STAND_IN int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    UNLESS_SIMULATED(pthread_barrier_wait, barrier);
    struct barrier *own = (struct barrier *)barrier;
    settle_time(__func__);
    if (++own->arrived == own->count) {
        own->arrived = 0;
        own->round++;
        queue_wake(__func__, own->queue, UINT32_MAX);
        return PTHREAD_BARRIER_SERIAL_THREAD;
    }
    uint32_t round = own->round;
    while (queue_wait(__func__, own->queue, SYSTEM_NEVER) == EINTR) {
        settle_time(__func__); /* the last thread may come in the time that the handler took */
        if (own->round != round)
            break;
    }
    return 0;
}

/* Sets of bits are taken as full: that can only wake a thread early, which futexes allow. */
int64_t futex_call(const uint32_t *word, int operation, uint32_t value, const struct timespec *time)
{
    int command = operation & FUTEX_CMD_MASK;
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    struct system_request request = {.address = (uintptr_t)word, .value = value, .count = value};
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
        request.count = command == FUTEX_WAKE ? value : UINT32_MAX;
        return system_call("futex", SYSTEM_FUTEX_WAKE, request);
    }
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return -refuse_unsupported("futex operations other than waiting and waking");
    if (time && !timespec_is_valid(time))
        return -EINVAL;
    if (*word != value)
        return -EAGAIN;
    request.time_ps = command == FUTEX_WAIT ? deadline_in_ps(time) : deadline_at_ps(clock, time);
    request.count = !(operation & FUTEX_PRIVATE_FLAG);
    return system_call("futex", SYSTEM_FUTEX_WAIT, request);
}

/* Real threads, each of which waits for its turns. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "runner/preload/system.h"

static pthread_key_t leaving;

/* The program's own destructors may make calls, so this one puts itself off to the last round. */
static void leave(void *rounds_left)
{
    if ((uintptr_t)rounds_left > 1) {
        pthread_setspecific(leaving, address_as_pointer((uintptr_t)rounds_left - 1));
        return;
    }
    uint64_t mask = block_signals();
    thread_leave();
    if (is_simulated())
        restore_signals(mask);
    else
        spin_forget_thread();
}

static void adopt(void)
{
    pthread_setspecific(leaving, address_as_pointer(PTHREAD_DESTRUCTOR_ITERATIONS));
    spin_watch_thread();
}

void system_attached(void)
{
    traps_install();
    trap_cycle_counter(true);
    children_prepare();
    programs_note_environment();
    pthread_key_create(&leaving, leave);
    system_call("execve", SYSTEM_NAME_THREAD,
                (struct system_request){.id = -1, .value = pthread_self()});
    adopt();
}

struct start {
    void *(*function)(void *);
    void *argument;
    uint64_t mask;
    uint32_t slot;
};

static void *begin(void *given)
{
    struct start start = *(struct start *)given;
    thread_attach(start.slot);
    free(given);
    adopt();
    restore_signals(start.mask);
    return start.function(start.argument);
}

STAND_IN int pthread_create(pthread_t *restrict thread, const pthread_attr_t *restrict attributes,
                            void *(*function)(void *), void *restrict argument)
{
    UNLESS_SIMULATED(pthread_create, thread, attributes, function, argument);
    struct start *start = malloc(sizeof *start);
    int64_t slot =
        start ? system_call(__func__, SYSTEM_NEW_THREAD, (struct system_request){0}) : -EAGAIN;
    if (slot < 0) {
        free(start);
        return EAGAIN;
    }
    uint64_t mask = block_signals();
    *start = (struct start){function, argument, mask, (uint32_t)slot};
    int error = REAL(pthread_create)(thread, attributes, begin, start);
    if (error)
        free(start);
    system_call(__func__, SYSTEM_NAME_THREAD,
                (struct system_request){.id = (int32_t)slot, .value = error ? 0 : *thread});
    restore_signals(mask);
    return error;
}

static int join(pthread_t thread, void **result, uint64_t deadline_ps)
{
    struct system_request request = {deadline_ps, .value = thread};
    int64_t outcome;
    while ((outcome = system_call("pthread_join", SYSTEM_JOIN, request)) == -EINTR)
        continue;
    return outcome < 0 ? (int)-outcome : REAL(pthread_join)(thread, result);
}

STAND_IN int pthread_join(pthread_t thread, void **result)
{
    UNLESS_SIMULATED(pthread_join, thread, result);
    pthread_attr_t attributes;
    int state = PTHREAD_CREATE_JOINABLE;
    if (pthread_getattr_np(thread, &attributes) == 0) {
        pthread_attr_getdetachstate(&attributes, &state);
        pthread_attr_destroy(&attributes);
    }
    return state == PTHREAD_CREATE_DETACHED ? EINVAL : join(thread, result, SYSTEM_NEVER);
}

STAND_IN int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                                  const struct timespec *time)
{
    UNLESS_SIMULATED(pthread_clockjoin_np, thread, result, clock, time);
    return time && !timespec_is_valid(time) ? EINVAL
                                            : join(thread, result, deadline_at_ps(clock, time));
}

STAND_IN int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *time)
{
    return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, time);
}

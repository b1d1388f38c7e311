/* C11's threads, which the C library does not build on the public POSIX functions. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#include "runner/preload/system.h"

static int outcome(int error)
{
    if (error == ETIMEDOUT)
        return thrd_timedout;
    return error ? thrd_error : thrd_success;
}

struct start {
    thrd_start_t function;
    void *argument;
};

static void *begin(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    return address_as_pointer((uint64_t)start.function(start.argument));
}

STAND_IN int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return thrd_nomem;
    *start = (struct start){function, argument};
    int error = pthread_create(thread, NULL, begin, start);
    if (error)
        free(start);
    return outcome(error);
}

STAND_IN int thrd_join(thrd_t thread, int *result)
{
    void *value = NULL;
    int error = pthread_join(thread, &value);
    if (result)
        *result = (int)(intptr_t)value;
    return outcome(error);
}

STAND_IN int mtx_lock(mtx_t *mutex)
{
    return outcome(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

STAND_IN int mtx_timedlock(mtx_t *restrict mutex, const struct timespec *restrict time)
{
    return outcome(pthread_mutex_timedlock((pthread_mutex_t *)mutex, time));
}

STAND_IN int mtx_unlock(mtx_t *mutex)
{
    return outcome(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

STAND_IN int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return outcome(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

STAND_IN int cnd_timedwait(cnd_t *restrict condition, mtx_t *restrict mutex,
                           const struct timespec *restrict time)
{
    return outcome(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, time));
}

STAND_IN int cnd_signal(cnd_t *condition)
{
    return outcome(pthread_cond_signal((pthread_cond_t *)condition));
}

STAND_IN int cnd_broadcast(cnd_t *condition)
{
    return outcome(pthread_cond_broadcast((pthread_cond_t *)condition));
}

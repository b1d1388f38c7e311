/*
 * Mutexes, read-write locks, spin locks and semaphores. They stay the C library's own: a thread
 * tries one, and if that fails waits in the simulator for its first word to change. So they work
 * between processes too, and cost no hand-over unless contended. A waiter leaves a mark, and an
 * owner that finds one gives up its turn, or it could take the lock again for ever.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "runner/preload/system.h"

enum {
    FREE,
    TAKEN,
    CONTENDED,
    MUTEX_TYPE_BITS = 3,
};

int await_word(const char *name, const void *word, uint32_t value, uint64_t deadline_ps)
{
    struct system_request request = {deadline_ps, (uintptr_t)word, .value = value};
    return (int)-system_call(name, SYSTEM_AWAIT_WORD, request);
}

int mutex_lock_until(const char *name, pthread_mutex_t *mutex, uint64_t deadline_ps)
{
    int error, *word = &mutex->__data.__lock;
    while ((error = pthread_mutex_trylock(mutex)) == EBUSY) {
        if ((mutex->__data.__kind & MUTEX_TYPE_BITS) == PTHREAD_MUTEX_ERRORCHECK &&
            mutex->__data.__owner == kernel_thread_id())
            return EDEADLK;
        if (*word == TAKEN)
            *word = CONTENDED;
        if (await_word(name, word, (uint32_t)*word, deadline_ps) == ETIMEDOUT)
            return ETIMEDOUT;
    }
    return error;
}

STAND_IN int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    UNLESS_SIMULATED(pthread_mutex_lock, mutex);
    return mutex_lock_until(__func__, mutex, SYSTEM_NEVER);
}

STAND_IN int pthread_mutex_clocklock(pthread_mutex_t *restrict mutex, clockid_t clock,
                                     const struct timespec *restrict time)
{
    UNLESS_SIMULATED(pthread_mutex_clocklock, mutex, clock, time);
    return timespec_is_valid(time)
               ? mutex_lock_until("pthread_mutex_timedlock", mutex, deadline_at_ps(clock, time))
               : EINVAL;
}

STAND_IN int pthread_mutex_timedlock(pthread_mutex_t *restrict mutex,
                                     const struct timespec *restrict time)
{
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

STAND_IN int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    bool is_contended = mutex->__data.__lock == CONTENDED && mutex->__data.__count <= 1;
    int error = REAL(pthread_mutex_unlock)(mutex);
    if (is_contended && is_simulated())
        yield_turn(__func__);
    return error;
}

static int rwlock_take(const char *name, pthread_rwlock_t *lock, int (*try)(pthread_rwlock_t *),
                       clockid_t clock, const struct timespec *time)
{
    if (time && !timespec_is_valid(time))
        return EINVAL;
    int error;
    while ((error = try(lock)) == EBUSY) {
        if (lock->__data.__cur_writer == kernel_thread_id())
            return EDEADLK;
        lock->__data.__pad3 = CONTENDED;
        if (await_word(name, &lock->__data.__readers, lock->__data.__readers,
                       deadline_at_ps(clock, time)) == ETIMEDOUT)
            return ETIMEDOUT;
    }
    return error;
}

#define RWLOCK_STAND_INS(way)                                                                      \
    STAND_IN int pthread_rwlock_##way(pthread_rwlock_t *lock)                                      \
    {                                                                                              \
        UNLESS_SIMULATED(pthread_rwlock_##way, lock);                                              \
        return rwlock_take(__func__, lock, pthread_rwlock_try##way, CLOCK_REALTIME, NULL);         \
    }                                                                                              \
    STAND_IN int pthread_rwlock_clock##way(pthread_rwlock_t *restrict lock, clockid_t clock,       \
                                           const struct timespec *restrict time)                   \
    {                                                                                              \
        UNLESS_SIMULATED(pthread_rwlock_clock##way, lock, clock, time);                            \
        return rwlock_take("pthread_rwlock_timed" #way, lock, pthread_rwlock_try##way, clock,      \
                           time);                                                                  \
    }                                                                                              \
    STAND_IN int pthread_rwlock_timed##way(pthread_rwlock_t *restrict lock,                        \
                                           const struct timespec *restrict time)                   \
    {                                                                                              \
        return pthread_rwlock_clock##way(lock, CLOCK_REALTIME, time);                              \
    }

RWLOCK_STAND_INS(rdlock)
RWLOCK_STAND_INS(wrlock)

STAND_IN int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    bool is_contended = lock->__data.__pad3 == CONTENDED;
    lock->__data.__pad3 = FREE;
    int error = REAL(pthread_rwlock_unlock)(lock);
    if (is_contended && is_simulated())
        yield_turn(__func__);
    return error;
}

/* The C library's spin locks have no room for a mark, so these are whole. */
STAND_IN int pthread_spin_init(pthread_spinlock_t *lock, int is_shared)
{
    (void)is_shared;
    *lock = FREE;
    return 0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the built-ins store */
STAND_IN int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    return __sync_bool_compare_and_swap(lock, FREE, TAKEN) ? 0 : EBUSY;
}

STAND_IN int pthread_spin_lock(pthread_spinlock_t *lock)
{
    while (pthread_spin_trylock(lock) == EBUSY)
        if (is_simulated()) {
            *lock = CONTENDED;
            await_word(__func__, address_as_pointer((uintptr_t)lock), CONTENDED, SYSTEM_NEVER);
        }
    return 0;
}

STAND_IN int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    if (__atomic_exchange_n(lock, FREE, __ATOMIC_RELEASE) == CONTENDED && is_simulated())
        yield_turn(__func__);
    return 0;
}
/* NOLINTEND(readability-non-const-parameter) */

/* The C library keeps a semaphore's value in its first word, and has nothing in its last. */
static uint8_t *waiters_of(sem_t *semaphore)
{
    return (uint8_t *)&semaphore->__size[sizeof *semaphore - 1];
}

static int semaphore_take(const char *name, sem_t *semaphore, uint64_t deadline_ps)
{
    int saved_errno = errno;
    while (sem_trywait(semaphore) != 0) {
        ++*waiters_of(semaphore);
        int error = await_word(name, semaphore, 0, deadline_ps);
        --*waiters_of(semaphore);
        if (error)
            return (int)with_errno(-error);
    }
    errno = saved_errno;
    return 0;
}

STAND_IN int sem_init(sem_t *semaphore, int is_shared, unsigned value)
{
    *waiters_of(semaphore) = 0;
    return REAL(sem_init)(semaphore, is_shared, value);
}

STAND_IN int sem_wait(sem_t *semaphore)
{
    UNLESS_SIMULATED(sem_wait, semaphore);
    return semaphore_take(__func__, semaphore, SYSTEM_NEVER);
}

STAND_IN int sem_clockwait(sem_t *restrict semaphore, clockid_t clock,
                           const struct timespec *restrict time)
{
    UNLESS_SIMULATED(sem_clockwait, semaphore, clock, time);
    return timespec_is_valid(time)
               ? semaphore_take("sem_timedwait", semaphore, deadline_at_ps(clock, time))
               : (int)with_errno(-EINVAL);
}

STAND_IN int sem_timedwait(sem_t *restrict semaphore, const struct timespec *restrict time)
{
    return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}

STAND_IN int sem_post(sem_t *semaphore)
{
    bool is_contended = *waiters_of(semaphore) != 0;
    int result = REAL(sem_post)(semaphore);
    if (is_contended && is_simulated())
        yield_turn(__func__);
    return result;
}

/* What the stand-ins for descriptors and sockets share. */
#ifndef IBTWIN_RUNNER_PRELOAD_STAND_IN_H
#define IBTWIN_RUNNER_PRELOAD_STAND_IN_H

#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "runner/preload/call.h"

#define SYSTEM_NEVER UINT64_MAX
#define PER_THREAD _Thread_local
#define ALSO_NAMED(name, other) STAND_IN __typeof__(name) other __attribute__((alias(#name)))
#define UNLESS_SIMULATED(name, ...)                                                                \
    do {                                                                                           \
        if (!is_simulated())                                                                       \
            return REAL(name)(__VA_ARGS__);                                                        \
    } while (false)

static inline void *address_as_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline bool timespec_is_valid(const struct timespec *time)
{
    return time->tv_nsec >= 0 && time->tv_nsec < 1000000000;
}

static inline struct timeval timeval_of_ps(uint64_t time_ps)
{
    return (struct timeval){(time_t)(time_ps / 1000000000000), (long)(time_ps / 1000000 % 1000000)};
}

static inline uint64_t deadline_in_ps(const struct timespec *duration)
{
    if (!duration || duration->tv_sec > 8000000)
        return SYSTEM_NEVER;
    return virtual_now_ps() + (uint64_t)(duration->tv_sec * 1000000000 + duration->tv_nsec) * 1000;
}

#endif

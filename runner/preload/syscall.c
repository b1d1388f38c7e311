/* syscall(), by which run-time libraries reach what the C library has no function for. */
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/random.h>
#include <unistd.h>

#include "runner/preload/system.h"

static void *pointer(long argument)
{
    return address_as_pointer((uint64_t)argument);
}

STAND_IN long syscall(long number, ...)
{
    long given[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < 6; i++)
        given[i] = va_arg(list, long);
    va_end(list);
    switch (is_simulated() ? number : -1) {
    case SYS_futex:
        return with_errno(
            futex_call(pointer(given[0]), (int)given[1], (uint32_t)given[2], pointer(given[3])));
    case SYS_getpid:
        return getpid();
    case SYS_getppid:
        return getppid();
    case SYS_gettid:
        return gettid();
    case SYS_kill:
        return kill((pid_t)given[0], (int)given[1]);
    case SYS_tgkill:
        return tgkill((pid_t)given[0], (pid_t)given[1], (int)given[2]);
    case SYS_getrandom:
        return getrandom(pointer(given[0]), (size_t)given[1], (unsigned)given[2]);
    case SYS_clock_gettime:
        return clock_gettime((clockid_t)given[0], pointer(given[1]));
    case SYS_nanosleep:
        return nanosleep(pointer(given[0]), pointer(given[1]));
    case SYS_sched_yield:
        return sched_yield();
    case SYS_sched_setaffinity:
        return sched_setaffinity((pid_t)given[0], (size_t)given[1], pointer(given[2]));
    case SYS_pidfd_open: /* its users fall back on waitpid() */
        return with_errno(-ENOSYS);
    default:
        return REAL(syscall)(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    }
}

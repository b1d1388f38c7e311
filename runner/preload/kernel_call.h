/* System calls that pass by every stand-in, and leave errno alone. */
#ifndef IBTWIN_RUNNER_PRELOAD_KERNEL_CALL_H
#define IBTWIN_RUNNER_PRELOAD_KERNEL_CALL_H

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Gives the result, or a negated errno. */
static inline long kernel_call(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

/*
 * Gives the mask that the thread had. Signal 33 is left, since setuid() awaits every thread's. So
 * is SIGSEGV, since an allocator such as AddressSanitizer's may read the cycle counter.
 */
static inline uint64_t block_signals(void)
{
    uint64_t all = ~(UINT64_C(1) << 32 | UINT64_C(1) << (SIGSEGV - 1)), old = 0;
    kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&old, sizeof all);
    return old;
}

static inline void restore_signals(uint64_t mask)
{
    kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask);
}

#endif

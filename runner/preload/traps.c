/*
 * The library keeps its own handlers for three signals, and never lets them be blocked. What the
 * program asks for is noted, and gets whatever the library did not cause.
 */
#include <errno.h>
#include <sys/syscall.h>

#include "runner/preload/system.h"

static struct trap {
    int signal;
    struct sigaction wanted;
} traps[] = {{.signal = SIGSEGV}, {.signal = SIGTRAP}, {.signal = TICK_SIGNAL}};

enum {
    TRAP_COUNT = sizeof traps / sizeof *traps
};

static bool are_installed;

static struct trap *trap_of(int signal)
{
    for (size_t i = 0; are_installed && i < TRAP_COUNT; i++)
        if (traps[i].signal == signal)
            return &traps[i];
    return NULL;
}

const sigset_t *without_traps(const sigset_t *mask, sigset_t *copy)
{
    if (!mask || !are_installed)
        return mask;
    *copy = *mask;
    for (size_t i = 0; i < TRAP_COUNT; i++)
        sigdelset(copy, traps[i].signal);
    return copy;
}

static void mask_ticks(int how)
{
    uint64_t tick = signal_bit(TICK_SIGNAL);
    kernel_call(SYS_rt_sigprocmask, how, (long)&tick, 0, sizeof tick);
}

void allow_ticks(void)
{
    mask_ticks(SIG_UNBLOCK);
}

void hold_ticks(void)
{
    mask_ticks(SIG_BLOCK);
}

static void pass_on(int signal, siginfo_t *info, void *context)
{
    allow_ticks();
    struct trap *trap = trap_of(signal);
    struct sigaction wanted = trap->wanted;
    if (wanted.sa_handler != SIG_DFL && wanted.sa_handler != SIG_IGN) {
        if ((unsigned)wanted.sa_flags & SA_RESETHAND)
            trap->wanted.sa_handler = SIG_DFL;
        if (wanted.sa_flags & SA_SIGINFO)
            wanted.sa_sigaction(signal, info, context);
        else
            wanted.sa_handler(signal);
        return;
    }
    if (signal == TICK_SIGNAL || (wanted.sa_handler == SIG_IGN && info->si_code <= 0))
        return;
    REAL(sigaction)(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    REAL(raise)(signal);
}

static void handle(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool is_own = false;
    if (signal == SIGSEGV) {
        spin_abandon(context);
        allow_ticks();
        is_own = emulate_cycle_counter(info, context);
    } else if (signal == SIGTRAP) {
        is_own = info->si_code == TRAP_TRACE && spin_step(context);
    } else if (info->si_code == SI_TIMER) {
        is_own = true;
        spin_tick(context);
    }
    errno = saved_errno;
    if (!is_own)
        pass_on(signal, info, context);
}

/* A handler for an overflow of the stack needs the other stack that the program gave it. */
static void install(const struct trap *trap)
{
    int stack = trap->signal == SIGSEGV ? trap->wanted.sa_flags & SA_ONSTACK : 0;
    struct sigaction own = {.sa_sigaction = handle,
                            .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | stack};
    sigaddset(&own.sa_mask, TICK_SIGNAL);
    REAL(sigaction)(trap->signal, &own, NULL);
}

void traps_install(void)
{
    sigset_t all;
    sigemptyset(&all);
    are_installed = true;
    for (size_t i = 0; i < TRAP_COUNT; i++) {
        REAL(sigaction)(traps[i].signal, NULL, &traps[i].wanted);
        install(&traps[i]);
        sigaddset(&all, traps[i].signal);
    }
    REAL(sigprocmask)(SIG_UNBLOCK, &all, NULL);
}

STAND_IN int sigaction(int signal, const struct sigaction *restrict action,
                       struct sigaction *restrict old)
{
    struct trap *trap = trap_of(signal);
    struct sigaction copy;
    if (action) {
        copy = *action;
        without_traps(&action->sa_mask, &copy.sa_mask);
    }
    if (!trap)
        return REAL(sigaction)(signal, action ? &copy : NULL, old);
    if (old)
        *old = trap->wanted;
    if (action) {
        trap->wanted = copy;
        install(trap);
    }
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

STAND_IN sighandler_t signal(int number, sighandler_t handler)
{
    return trap_of(number) ? set_handler(number, handler, SA_RESTART)
                           : REAL(signal)(number, handler);
}

/* What signal() is in a program that was compiled as strict C. */
STAND_IN sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

STAND_IN int sigprocmask(int how, const sigset_t *restrict mask, sigset_t *restrict old)
{
    sigset_t copy;
    return REAL(sigprocmask)(how, without_traps(mask, &copy), old);
}

STAND_IN int pthread_sigmask(int how, const sigset_t *restrict mask, sigset_t *restrict old)
{
    sigset_t copy;
    return REAL(pthread_sigmask)(how, without_traps(mask, &copy), old);
}

/*
 * Signals are real, so the kernel keeps handlers, masks and stacks. But every one is blocked during
 * a hand-over, and the simulator says when a thread takes one.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "runner/preload/system.h"

enum {
    IS_CANCELLABLE = 1,
    IS_RESTARTED = 2, /* after a handler that has SA_RESTART */
    IS_BOTH = 3,
};

static unsigned traits_of(const char *call)
{
    /* By the start of the name. */
    static const struct {
        const char *name;
        unsigned traits;
    } calls[] = {
        {"accept", IS_BOTH},
        {"clock_nanosleep", IS_CANCELLABLE},
        {"connect", IS_BOTH},
        {"epoll_pwait", IS_CANCELLABLE},
        {"epoll_wait", IS_CANCELLABLE},
        {"futex", IS_RESTARTED},
        {"ibv_get_async_event", IS_BOTH},
        {"ibv_get_cq_event", IS_BOTH},
        {"nanosleep", IS_CANCELLABLE},
        {"pause", IS_CANCELLABLE},
        {"poll", IS_CANCELLABLE},
        {"ppoll", IS_CANCELLABLE},
        {"pselect", IS_CANCELLABLE},
        {"pthread_join", IS_BOTH},
        {"rdma_accept", IS_BOTH},
        {"rdma_connect", IS_BOTH},
        {"rdma_get_", IS_BOTH},
        {"read", IS_BOTH},
        {"recv", IS_BOTH},
        {"select", IS_CANCELLABLE},
        {"sem_timedwait", IS_CANCELLABLE},
        {"sem_wait", IS_BOTH},
        {"send", IS_BOTH},
        {"sigsuspend", IS_CANCELLABLE},
        {"sigwait", IS_CANCELLABLE},
        {"sleep", IS_CANCELLABLE},
        {"usleep", IS_CANCELLABLE},
        {"wait", IS_BOTH},
        {"write", IS_BOTH},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (strncmp(call, calls[i].name, strlen(calls[i].name)) == 0)
            return calls[i].traits;
    return 0;
}

static bool has_cancelled;

STAND_IN int pthread_cancel(pthread_t thread)
{
    has_cancelled = true;
    int error = REAL(pthread_cancel)(thread);
    struct system_request request = {.value = thread, .signal = CANCELLING_SIGNAL};
    if (!error)
        system_call(__func__, SYSTEM_SIGNAL_THREAD, request);
    return error;
}

void system_before_call(const char *name)
{
    if (has_cancelled && traits_of(name) & IS_CANCELLABLE)
        pthread_testcancel();
    spin_note_hand_over();
}

static uint64_t pending_signals(void)
{
    uint64_t pending = 0;
    kernel_call(SYS_rt_sigpending, (long)&pending, sizeof pending, 0, 0);
    return pending;
}

static void send_to_self(const char *name, int number)
{
    struct signal_origin origin = {0};
    simulator_call(name, FAMILY_SYSTEM, SYSTEM_SIGNAL_ORIGIN,
                   &(struct system_request){.signal = number}, sizeof(struct system_request),
                   &origin, sizeof origin);
    siginfo_t info = {.si_signo = number, .si_code = origin.pid ? SI_USER : SI_TIMER};
    info.si_pid = origin.pid;
    info.si_uid = origin.pid ? getuid() : 0;
    info.si_value.sival_ptr = address_as_pointer(origin.value);
    kernel_call(SYS_rt_tgsigqueueinfo, kernel_call(SYS_getpid, 0, 0, 0, 0), kernel_thread_id(),
                number, (long)&info);
}

bool system_take_signals(const char *name, uint64_t signals, uint64_t blocked)
{
    unsigned traits = traits_of(name);
    /* The kernel has told of a child's end itself. */
    uint64_t had = pending_signals() & signal_bit(SIGCHLD);
    bool restarts = traits != 0;
    for (int number = 1; number < NSIG; number++) {
        if (!(signals & signal_bit(number)) || number == CANCELLING_SIGNAL)
            continue;
        if (!(had & signal_bit(number)))
            send_to_self("signal", number);
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        if (!(blocked & signal_bit(number)))
            restarts &= traits & IS_RESTARTED && action.sa_flags & SA_RESTART;
    }
    return restarts;
}

STAND_IN int kill(pid_t pid, int number)
{
    UNLESS_SIMULATED(kill, pid, number);
    /* Signal 0 only asks whether the process is there, as a loop may until it has gone. */
    if (!number)
        yield_turn(__func__);
    struct system_request request = {.id = pid, .signal = number};
    return (int)with_errno(system_call(__func__, SYSTEM_KILL, request));
}

STAND_IN int killpg(pid_t group, int number)
{
    return group < 0 ? (int)with_errno(-EINVAL) : kill(-group, number);
}

STAND_IN int sigqueue(pid_t pid, int number, const union sigval value)
{
    UNLESS_SIMULATED(sigqueue, pid, number, value);
    struct system_request request = {
        .value = (uintptr_t)value.sival_ptr, .id = pid, .signal = number};
    return (int)with_errno(pid > 0 ? system_call(__func__, SYSTEM_KILL, request) : -ESRCH);
}

STAND_IN int pthread_kill(pthread_t thread, int number)
{
    UNLESS_SIMULATED(pthread_kill, thread, number);
    struct system_request request = {.value = thread, .signal = number};
    int64_t result = system_call(__func__, SYSTEM_SIGNAL_THREAD, request);
    return result == -ESRCH ? 0 : (int)-result; /* it has ended, and is yet to be joined */
}

STAND_IN int tgkill(pid_t pid, pid_t thread, int number)
{
    UNLESS_SIMULATED(tgkill, pid, thread, number);
    struct system_request request = {.id = thread, .signal = number};
    return (int)with_errno(pid == getpid() ? system_call(__func__, SYSTEM_SIGNAL_THREAD, request)
                                           : -ESRCH);
}

static uint64_t bits_of(const sigset_t *set)
{
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    return bits;
}

static bool any_has_handler(uint64_t signals)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (signals & signal_bit(number) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            return true;
    return false;
}

STAND_IN int sigsuspend(const sigset_t *mask)
{
    UNLESS_SIMULATED(sigsuspend, mask);
    bool is_due = any_has_handler(pending_signals() & ~bits_of(mask));
    sigset_t old;
    sigprocmask(SIG_SETMASK, mask, &old);
    if (!is_due)
        system_call(__func__, SYSTEM_SLEEP, (struct system_request){.time_ps = SYSTEM_NEVER});
    sigprocmask(SIG_SETMASK, &old, NULL);
    return (int)with_errno(-EINTR);
}

STAND_IN int sigtimedwait(const sigset_t *restrict set, siginfo_t *restrict info,
                          const struct timespec *restrict timeout)
{
    UNLESS_SIMULATED(sigtimedwait, set, info, timeout);
    if (timeout && !timespec_is_valid(timeout))
        return (int)with_errno(-EINVAL);
    struct system_request request = {deadline_in_ps(timeout), .value = bits_of(set)};
    for (;;) {
        settle_time("sigwait");
        if (pending_signals() & request.value)
            return REAL(sigtimedwait)(set, info, &(struct timespec){0});
        int64_t result = system_call("sigwait", SYSTEM_AWAIT_SIGNAL, request);
        if (result < 0)
            return (int)with_errno(result == -ETIMEDOUT ? -EAGAIN : result);
    }
}

STAND_IN int sigwaitinfo(const sigset_t *restrict set, siginfo_t *restrict info)
{
    return sigtimedwait(set, info, NULL);
}

STAND_IN int sigwait(const sigset_t *restrict set, int *restrict number)
{
    while ((*number = sigtimedwait(set, NULL, NULL)) < 0)
        if (errno != EINTR)
            return errno;
    return 0;
}

/* fork() and waiting for children. A child is a simulated process on its parent's host. */
#include <errno.h>
#include <pthread.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/preload/system.h"

static _Thread_local struct {
    bool is_under_way;
    int64_t slot;
    uint64_t mask;
} forking;

/* These are the innermost of the handlers, so the program's own run in their process's turn. */
static void before_fork(void)
{
    if (!forking.is_under_way)
        return;
    forking.mask = block_signals();
    forking.slot = system_call("fork", SYSTEM_FORK, (struct system_request){0});
    keep_turn(true);
}

static void in_child(void)
{
    if (!forking.is_under_way)
        return;
    if (forking.slot < 0)
        _exit(1);
    keep_turn(false);
    thread_attach((uint32_t)forking.slot);
    spin_watch_thread();
}

void children_prepare(void)
{
    pthread_atfork(before_fork, NULL, in_child);
}

static pid_t after_fork(pid_t real_pid)
{
    int64_t result = real_pid < 0 ? -errno : 0;
    forking.is_under_way = false;
    keep_turn(false);
    if (real_pid) {
        struct system_request request = {.value = real_pid < 0 ? 0 : (uint64_t)real_pid,
                                         .address = forking.mask,
                                         .id = (int32_t)forking.slot};
        int64_t pid = forking.slot < 0 ? -EAGAIN : system_call("fork", SYSTEM_FORKED, request);
        if (real_pid > 0 && pid < 0) {
            REAL(kill)(real_pid, SIGKILL);
            REAL(waitpid)(real_pid, NULL, 0);
        }
        result = result ? result : pid;
    }
    restore_signals(forking.mask);
    return (pid_t)with_errno(result);
}

STAND_IN pid_t fork(void)
{
    if (!is_simulated())
        return REAL(fork)();
    forking.is_under_way = true;
    return after_fork(REAL(fork)());
}

/* It runs no handlers. */
STAND_IN pid_t _Fork(void)
{
    if (!is_simulated())
        return REAL(_Fork)();
    forking.is_under_way = true;
    before_fork();
    pid_t real_pid = REAL(_Fork)();
    if (!real_pid)
        in_child();
    return after_fork(real_pid);
}

/* A child that shared its parent's memory would share its place in the simulation too. */
STAND_IN pid_t vfork(void)
{
    return _Fork();
}

/* These two fork inside the C library. */
STAND_IN int daemon(int keeps_folder, int keeps_descriptors)
{
    UNLESS_SIMULATED(daemon, keeps_folder, keeps_descriptors);
    return (int)with_errno(-refuse_unsupported(__func__));
}

STAND_IN int forkpty(int *master, char *name, const struct termios *settings,
                     const struct winsize *size)
{
    UNLESS_SIMULATED(forkpty, master, name, settings, size);
    return (int)with_errno(-refuse_unsupported(__func__));
}

/* Gives the child's virtual ID, 0, or a negated errno. `pid` is 0 for any. */
static int64_t reap(const char *name, pid_t pid, int options, siginfo_t *info)
{
    int64_t real_pid =
        pid ? system_call(name, SYSTEM_REAL_PID, (struct system_request){.id = pid}) : 0;
    if (real_pid < 0)
        return -ECHILD;
    for (;;) {
        settle_time(name);
        info->si_pid = 0;
        if (REAL(waitid)(pid ? P_PID : P_ALL, (id_t)real_pid, info, options | WNOHANG) != 0)
            return -errno;
        if (info->si_pid)
            return info->si_pid = (pid_t)system_call(name, SYSTEM_VIRTUAL_PID,
                                                     (struct system_request){.id = info->si_pid});
        if (options & WNOHANG) {
            yield_turn(name);
            return 0;
        }
        int64_t result = system_call(name, SYSTEM_AWAIT_CHILD, (struct system_request){0});
        if (result < 0 &&
            REAL(waitid)(pid ? P_PID : P_ALL, (id_t)real_pid, info, options | WNOHANG | WNOWAIT) ==
                0 &&
            !info->si_pid)
            return result;
    }
}

/* A wait for a group takes any child. */
STAND_IN int waitid(idtype_t kind, id_t id, siginfo_t *info, int options)
{
    UNLESS_SIMULATED(waitid, kind, id, info, options);
    siginfo_t own = {0};
    int64_t result = reap(__func__, kind == P_PID ? (pid_t)id : 0, options, info ? info : &own);
    return with_errno(result) < 0 ? -1 : 0;
}

STAND_IN pid_t waitpid(pid_t pid, int *status, int options)
{
    UNLESS_SIMULATED(waitpid, pid, status, options);
    siginfo_t info = {0};
    int64_t result = reap(__func__, pid > 0 ? pid : 0, options | WEXITED, &info);
    if (result > 0 && status)
        *status = info.si_code == CLD_EXITED
                      ? W_EXITCODE(info.si_status, 0)
                      : info.si_status | (info.si_code == CLD_DUMPED ? WCOREFLAG : 0);
    return (pid_t)with_errno(result);
}

STAND_IN pid_t wait(int *status)
{
    return waitpid(-1, status, 0);
}

STAND_IN pid_t wait4(pid_t pid, int *status, int options, struct rusage *used)
{
    UNLESS_SIMULATED(wait4, pid, status, options, used);
    if (used)
        *used = (struct rusage){0};
    return waitpid(pid, status, options);
}

STAND_IN pid_t wait3(int *status, int options, struct rusage *used)
{
    return wait4(-1, status, options, used);
}

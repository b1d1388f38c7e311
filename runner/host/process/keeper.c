#include "runner/host/process/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/host/process/real_process.h"

enum {
    CANNOT_RUN_STATUS = 127 /* as in a shell */
};

/* Only the keeper sets it, for its signal handler. */
static struct mapping *keepers_mapping;

static void on_child(int number)
{
    (void)number;
    int saved = errno;
    atomic_fetch_or(&keepers_mapping->bell, BELL_PROCESS_ENDED);
    futex_wake(&keepers_mapping->bell);
    errno = saved;
}

static void set_all_signals(void (*handler)(int))
{
    for (int number = 1; number < NSIG; number++)
        signal(number, handler);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Calls `visit` with each number that names an entry of the folder, bar the folder's own. */
static void for_each_number(const char *path, void (*visit)(int number, int own, void *context),
                            void *context)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            visit((int)strtol(entry->d_name, NULL, 10), dirfd(folder), context);
    if (folder)
        closedir(folder);
}

/*
 * For calls that pass the preloaded library by, as syslog()'s does, and for a program that fails to
 * load it. It guards against accidents, and a kernel without seccomp does without it.
 */
static void forbid_real_sockets(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

__attribute__((noreturn)) static void become(const struct keeper_job *job, pid_t keeper)
{
    set_all_signals(SIG_DFL);
    /* A group of its own, so that a program which signals its group reaches no other. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper)
        _exit(CANNOT_RUN_STATUS);
    dup2(job->outputs[0], STDOUT_FILENO);
    dup2(job->outputs[1], STDERR_FILENO);
    if (personality(ADDR_NO_RANDOMIZE) < 0)
        dprintf(STDERR_FILENO, "ibtwin: this system keeps addresses random, so those that the "
                               "program prints or sends will differ between runs\n");
    file_limit_restore();
    forbid_real_sockets();
    keepers_mapping->running_pid = getpid();
    execve(job->path, job->words, job->environment);
    dprintf(STDERR_FILENO, "ibtwin: cannot run %s: %s\n", job->path, strerror(errno));
    _exit(CANNOT_RUN_STATUS);
}

static void kill_if_child(int pid, int own, void *context)
{
    (void)own;
    (void)context;
    if (pid > 0 && real_parent_of(pid) == getpid())
        kill(pid, SIGKILL);
}

/* Each death makes the next generation our children. */
static void kill_descendants(void)
{
    for (;;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0)
            return;
        if (reaped == 0) {
            for_each_number("/proc", kill_if_child, NULL);
            waitpid(-1, NULL, 0);
        }
    }
}

struct duties {
    const struct keeper_job *jobs;
    size_t job_count;
    int orders, answers;
};

/* Whatever ibtwin was given or has opened must not reach the programs, or stay open for us. */
static void close_unless_needed(int fd, int own, void *context)
{
    const struct duties *duties = context;
    bool is_needed =
        fd <= STDERR_FILENO || fd == own || fd == duties->orders || fd == duties->answers;
    for (size_t i = 0; i < duties->job_count; i++)
        is_needed |= fd == duties->jobs[i].outputs[0] || fd == duties->jobs[i].outputs[1];
    if (!is_needed)
        close(fd);
}

__attribute__((noreturn)) static void keep(struct duties duties)
{
    /* Its own session and name let it outlive a signal that is sent to ibtwin's. */
    setsid();
    prctl(PR_SET_NAME, "exec-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    set_all_signals(SIG_IGN);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);
    int nothing = open("/dev/null", O_RDONLY);
    dup2(nothing, STDIN_FILENO);
    for_each_number("/proc/self/fd", close_unless_needed, &duties);
    pid_t self = getpid();
    for (uint32_t job; read(duties.orders, &job, sizeof job) == sizeof job;) {
        pid_t child = fork();
        if (child == 0)
            become(&duties.jobs[job], self);
        pid_t answer = child < 0 ? -errno : child;
        if (write(duties.answers, &answer, sizeof answer) < 0)
            break;
    }
    kill_descendants();
    _exit(0);
}

bool keeper_start(struct keeper *keeper, const struct keeper_job *jobs, size_t job_count,
                  struct mapping *mapping)
{
    int orders[2] = {-1, -1}, answers[2] = {-1, -1};
    pid_t pid = pipe2(orders, O_CLOEXEC) == 0 && pipe2(answers, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        keepers_mapping = mapping;
        keep((struct duties){jobs, job_count, orders[0], answers[1]});
    }
    int saved = errno;
    close(orders[0]);
    close(answers[1]);
    if (pid > 0) {
        *keeper = (struct keeper){pid, orders[1], answers[0]};
    } else {
        close(orders[1]);
        close(answers[0]);
    }
    errno = saved;
    return pid > 0;
}

pid_t keeper_spawn(const struct keeper *keeper, uint32_t job)
{
    pid_t answer = -EPIPE;
    if (write(keeper->orders, &job, sizeof job) < 0 ||
        TEMP_FAILURE_RETRY(read(keeper->answers, &answer, sizeof answer)) < 0)
        return -1;
    if (answer > 0)
        return answer;
    errno = -answer;
    return -1;
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper->pid)
        return;
    close(keeper->orders);
    close(keeper->answers);
    TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    keeper->pid = 0;
}

#include "runner/host/process/real_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_THREADS = 20,
    FIELD_EXIT_CODE = 52,
};

enum {
    MOST_RUNS_PER_CORE = 64
};

struct task {
    bool has_ended, is_running;
    int64_t fields[FIELD_EXIT_CODE + 1];
};

static struct task read_task(pid_t pid, pid_t thread)
{
    char path[64], text[2048];
    if (thread)
        snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, thread);
    else
        snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    struct task task = {.has_ended = length < 0 && (errno == ENOENT || errno == ESRCH)};
    if (fd >= 0)
        close(fd);
    text[length < 0 ? 0 : length] = '\0';
    /* The name before it may hold anything. */
    const char *at = strrchr(text, ')');
    for (uint32_t field = FIELD_STATE; at && field <= FIELD_EXIT_CODE && (at = strchr(at, ' '));
         field++) {
        task.fields[field] = strtoll(++at, NULL, 10);
        task.is_running |= field == FIELD_STATE && *at == 'R';
        task.has_ended |= field == FIELD_STATE && (*at == 'Z' || *at == 'X');
    }
    return task;
}

pid_t real_parent_of(pid_t pid)
{
    return (pid_t)read_task(pid, 0).fields[FIELD_PARENT];
}

bool real_process_has_ended(pid_t pid, int32_t *wait_status)
{
    struct task task = read_task(pid, 0);
    *wait_status = (int32_t)task.fields[FIELD_EXIT_CODE];
    return task.has_ended && task.fields[FIELD_THREADS] <= 1;
}

bool real_thread_has_ended(pid_t pid, pid_t thread)
{
    return read_task(pid, thread).has_ended;
}

static pid_t find_thread(pid_t pid, bool must_be_running)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    pid_t found = 0;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        struct task task = read_task(pid, thread);
        found = (must_be_running ? task.is_running : !task.has_ended) ? thread : 0;
    }
    if (folder)
        closedir(folder);
    return found;
}

pid_t real_live_thread(pid_t pid)
{
    return find_thread(pid, false);
}

bool real_process_is_running(pid_t pid)
{
    return find_thread(pid, true) != 0;
}

uint64_t real_processor_ms(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (uint64_t)used.tv_sec * 1000 + (uint64_t)used.tv_nsec / 1000000;
}

struct real_signals real_signals_of(pid_t pid)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    struct real_signals signals = {0};
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "SigIgn:", strlen("SigIgn:")) == 0)
            signals.ignored = strtoull(line + strlen("SigIgn:"), NULL, 16);
        else if (strncmp(line, "SigCgt:", strlen("SigCgt:")) == 0)
            signals.caught = strtoull(line + strlen("SigCgt:"), NULL, 16);
    if (file)
        fclose(file);
    return signals;
}

void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void futex_wait(_Atomic uint32_t *word, uint32_t timeout_us)
{
    struct timespec timeout = {timeout_us / 1000000, (int64_t)(timeout_us % 1000000) * 1000};
    syscall(SYS_futex, word, FUTEX_WAIT, 0, &timeout, NULL, 0);
}

/* Process-wide, like the affinity itself. */
static cpu_set_t allowed_cores;
static bool is_pinned;

/* A file that is open for reading takes only shared locks, so it locks first and then looks. */
static bool claim_byte(int fd, off_t byte)
{
    struct flock ours = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    struct flock others = ours;
    others.l_type = F_WRLCK;
    if (fcntl(fd, F_OFD_SETLK, &ours) != 0 || fcntl(fd, F_OFD_GETLK, &others) != 0 ||
        others.l_type == F_UNLCK)
        return true;
    ours.l_type = F_UNLCK;
    fcntl(fd, F_OFD_SETLK, &ours);
    return false;
}

void core_claim(int fd)
{
    int current = sched_getcpu();
    if (is_pinned || current < 0 || sched_getaffinity(0, sizeof allowed_cores, &allowed_cores) != 0)
        return;
    for (size_t i = 0; i < (size_t)MOST_RUNS_PER_CORE * CPU_SETSIZE; i++) {
        size_t core = ((size_t)current + i) % CPU_SETSIZE;
        if (CPU_ISSET(core, &allowed_cores) &&
            claim_byte(fd, (off_t)(i - i % CPU_SETSIZE + core))) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(core, &one);
            is_pinned = sched_setaffinity(0, sizeof one, &one) == 0;
            return;
        }
    }
}

void core_release(void)
{
    if (is_pinned)
        sched_setaffinity(0, sizeof allowed_cores, &allowed_cores);
    is_pinned = false;
}

static struct rlimit given_file_limit;

void file_limit_raise(void)
{
    if (!given_file_limit.rlim_max && getrlimit(RLIMIT_NOFILE, &given_file_limit) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){given_file_limit.rlim_max, given_file_limit.rlim_max});
}

void file_limit_restore(void)
{
    if (given_file_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &given_file_limit);
}

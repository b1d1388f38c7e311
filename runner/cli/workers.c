#define _GNU_SOURCE /* NOLINT: the C library's switch for sched_getaffinity() */
#include "runner/cli/workers.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_INTERVAL_MS = 50
};

/*
 * Worker k of n takes the tasks k, k + n... and answers each with an error and a result. Where
 * tasks are isolated it takes one, and a new worker then takes its place and the first task left.
 */
struct crew {
    const struct task_set *tasks;
    uint32_t size, started;
    uint64_t stride, first_task_left;
    pid_t ids[MAX_WORKERS]; /* 0 once waited for */
    uint64_t next_tasks[MAX_WORKERS];
    struct pollfd pipes[MAX_WORKERS];
    void *result;
};

uint32_t workers_usual_count(void)
{
    cpu_set_t allowed;
    int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (uint32_t)min_u64((uint64_t)count, MAX_WORKERS);
}

static bool transfer(int descriptor, void *data, size_t bytes, bool is_writing)
{
    for (char *at = data; bytes > 0;) {
        ssize_t moved = is_writing ? write(descriptor, at, bytes) : read(descriptor, at, bytes);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        at += moved;
        bytes -= (size_t)moved;
    }
    return true;
}

static _Noreturn void work(const struct crew *crew, uint64_t task, int output, pid_t parent)
{
    /* Even a parent that is killed outright takes its workers with it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const struct task_set *tasks = crew->tasks;
    bool goes_on = getppid() == parent;
    for (; goes_on && task < tasks->count; task += crew->stride) {
        struct error error = {0};
        bool is_done = tasks->perform(tasks->context, task, crew->result, &error);
        goes_on = transfer(output, &error, sizeof error, true) && is_done &&
                  transfer(output, crew->result, tasks->result_bytes, true);
    }
    _exit(0);
}

static bool start_worker(struct crew *crew, uint32_t worker, struct error *error)
{
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t id = pipe(ends) == 0 ? fork() : -1;
    if (id == 0)
        work(crew, crew->first_task_left, ends[1], parent);
    if (id < 0)
        error_machine(error, "cannot start a worker: %s; ask for fewer with --jobs",
                      strerror(errno));
    if (ends[1] >= 0)
        close(ends[1]);
    crew->ids[worker] = id < 0 ? 0 : id;
    crew->next_tasks[worker] = crew->first_task_left++;
    crew->pipes[worker] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    return id > 0;
}

/* Gives its status, as waitpid() does. */
static int end_worker(struct crew *crew, uint32_t worker)
{
    int status = 0;
    if (crew->ids[worker]) {
        kill(crew->ids[worker], SIGKILL);
        waitpid(crew->ids[worker], &status, 0);
    }
    if (crew->pipes[worker].fd >= 0)
        close(crew->pipes[worker].fd);
    crew->ids[worker] = 0;
    crew->pipes[worker].fd = -1;
    return status;
}

static bool receive(struct crew *crew, uint32_t worker, struct error *error)
{
    int input = crew->pipes[worker].fd;
    if (transfer(input, error, sizeof *error, false) &&
        (error->kind != ERROR_NONE ||
         transfer(input, crew->result, crew->tasks->result_bytes, false)))
        return error->kind == ERROR_NONE;
    int status = end_worker(crew, worker);
    return error_machine(error,
                         "its worker died (%s); unless it was killed or ran out of memory, this is "
                         "a bug in ibtwin, so please report it with the scenario",
                         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

static bool take_answer(struct crew *crew, uint32_t worker, struct error *error)
{
    const struct task_set *tasks = crew->tasks;
    uint64_t task = crew->next_tasks[worker];
    struct error failure = {0};
    if (receive(crew, worker, &failure))
        return tasks->collect(tasks->context, task, crew->result, error);
    if (tasks->collect_death && !crew->ids[worker])
        return tasks->collect_death(tasks->context, task, &failure, error);
    *error = failure;
    return false;
}

static bool move_on(struct crew *crew, uint32_t worker, struct error *error)
{
    const struct task_set *tasks = crew->tasks;
    crew->next_tasks[worker] += crew->stride;
    if (crew->next_tasks[worker] < tasks->count)
        return true;
    end_worker(crew, worker);
    return !tasks->collect_death || crew->first_task_left == tasks->count ||
           start_worker(crew, worker, error);
}

static bool gather(struct crew *crew, uint64_t *failed_task, struct error *error)
{
    const struct task_set *tasks = crew->tasks;
    for (uint64_t done = 0; done < tasks->count;) {
        int ready = poll(crew->pipes, crew->size, POLL_INTERVAL_MS);
        if (ready < 0 && errno != EINTR)
            return error_machine(error, "cannot wait for the workers: %s", strerror(errno));
        if (!tasks->may_go_on(tasks->context))
            return false;
        for (uint32_t worker = 0; ready > 0 && worker < crew->size; worker++) {
            uint64_t task = crew->next_tasks[worker];
            if (!crew->pipes[worker].revents)
                continue;
            if (!take_answer(crew, worker, error)) {
                *failed_task = task;
                return false;
            }
            done++;
            if (!move_on(crew, worker, error))
                return false;
        }
    }
    return true;
}

bool workers_run(const struct task_set *tasks, uint32_t worker_count, uint64_t *failed_task,
                 struct arena *arena, struct error *error)
{
    struct crew crew = {.tasks = tasks,
                        .size = (uint32_t)min_u64(min_u64(worker_count, MAX_WORKERS), tasks->count),
                        .result = arena_alloc(arena, 1, tasks->result_bytes)};
    crew.stride = tasks->collect_death ? tasks->count : crew.size;
    /* If this were ignored, as it can be by inheritance, a dead worker's id could be reused. */
    signal(SIGCHLD, SIG_DFL);
    bool ok = crew.result || error_out_of_memory(error);
    while (ok && crew.started < crew.size)
        ok = start_worker(&crew, crew.started++, error);
    ok = ok && gather(&crew, failed_task, error);
    for (uint32_t worker = 0; worker < crew.started; worker++)
        end_worker(&crew, worker);
    return ok;
}

/* When a command starts, and what its end means for the run. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "runner/host/process/launch_internal.h"
#include "runner/host/process/socket.h"

/* A command that computes for this long without blocking holds up the next one no longer. */
#define LONGEST_HEAD_START_PS (2 * PS_PER_S)

ERROR_FINDING(process_failed, "Read what it printed, in its host's .stderr and .stdout files, and "
                              "the findings before this one.");
ERROR_FINDING(process_crashed, "Read what it printed, in its host's .stderr file. To see where it "
                               "was, run again after ulimit -c unlimited, and open the core file.");
static const struct finding_kind never_simulated = {
    "process_failed", SEVERITY_ERROR,
    "Look for the loader's complaint in its host's .stderr file. /proc must be mounted, and the "
    "program must use the C library that ibtwin was built for, or a later one."};

static void name_signal(struct process_result *result)
{
    const char *known = sigabbrev_np(result->status);
    if (known)
        snprintf(result->signal, sizeof result->signal, "SIG%s", known);
    else
        snprintf(result->signal, sizeof result->signal, "signal %d", result->status);
}

static bool is_over(const struct launched *command)
{
    return command->result->outcome > PROCESS_RUNNING;
}

static bool has_had_its_start(struct ibtwin_program *program, void *subject)
{
    (void)program;
    const struct launched *command = subject;
    /* One whose host was killed before its start stands for those before it. */
    while (!command->process && is_over(command) && command->index)
        command--;
    return command->process || is_over(command);
}

/* Whether no thread of the command can go on until something else happens. */
static bool is_at_rest(struct ibtwin_program *program, void *subject)
{
    (void)program;
    const struct launched *command = subject;
    while (!command->process && command->index)
        command--;
    for (const struct process *process = command->process; process; process = process->next) {
        if (process->command != command || process->host->is_dead)
            continue;
        for (struct process_thread *thread = process->threads; thread; thread = thread->next)
            if (!thread->awaited || thread->wait.kind == WAIT_COMPUTE ||
                program_wait_is_over(thread->program))
                return false;
    }
    return true;
}

void launched_may_rest(const struct launched *command)
{
    const struct launch *launch = command->launch;
    const struct launched *next = command + 1, *end = launch->commands + launch->count;
    while (next < end && !next->process && is_over(next))
        next++;
    struct kernel *kernel = launch->cluster->kernel;
    if (next < end && !next->process && next->program->is_waiting && next->program->is_entered)
        alarm_hasten(&next->program->alarm, kernel, kernel->now_ps);
}

/* Clients do not retry, so a server must get as far as listening first. */
static bool await_start(struct ibtwin_program *program, struct launched *earlier)
{
    struct wait wait = {WAIT_IN_CALL, has_had_its_start, earlier, TIME_NEVER};
    if (program_wait(program, wait) != IBTWIN_OK)
        return false;
    wait.is_over = is_at_rest;
    wait.deadline_ps = program_deadline_ps(program, LONGEST_HEAD_START_PS);
    return program_wait(program, wait) != IBTWIN_ECANCELED;
}

void launch_abandon(struct ibtwin_program *program)
{
    /* That is how a world stops without results. Finishing the launch gives the true cause. */
    kernel_run_out_of_memory(program->cluster->kernel);
    program_end_run(program);
}

void launched_run(struct ibtwin_program *program, void *argument)
{
    struct launched *command = argument;
    struct launch *launch = command->launch;
    if (command->index && !await_start(program, command - 1))
        return;
    struct process *process = process_create(command, NULL);
    struct process_thread *thread = process ? thread_create(process, program) : NULL;
    pid_t pid = -1;
    errno = EAGAIN;
    if (thread) {
        launch->mapping->running_slot = thread->slot;
        pid = keeper_spawn(&launch->keeper, command->index);
    }
    if (pid < 0) {
        error_machine(&launch->failure,
                      "cannot start %s: %s; give fewer commands, or raise "
                      "ulimit -u",
                      program->spec.name, strerror(errno));
        launch_abandon(program);
        return;
    }
    process->real_pid = pid;
    command->process = process;
    command->result->outcome = PROCESS_RUNNING;
    command->result->start_ps = launch->cluster->kernel->now_ps;
    launched_may_rest(command);
    thread_serve(thread);
}

void launched_end(struct launched *command)
{
    struct cluster *cluster = command->launch->cluster;
    struct process_result *result = command->result;
    int32_t status = command->process->wait_status;
    launched_flush(command);
    result->end_ps = cluster->kernel->now_ps;
    result->outcome = WIFSIGNALED(status) ? PROCESS_SIGNALLED : PROCESS_EXITED;
    result->status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    cluster->has_failure |= result->status != 0 || !command->process->is_attached;
    if (result->outcome == PROCESS_SIGNALLED) {
        name_signal(result);
        findings_add(cluster->findings, &process_crashed, "%s was ended by %s at %s.", result->name,
                     result->signal, time_text(result->end_ps).text);
    } else if (result->status) {
        findings_add(cluster->findings, &process_failed, "%s exited with status %d at %s.",
                     result->name, result->status, time_text(result->end_ps).text);
    } else if (!command->process->is_attached) {
        findings_add(cluster->findings, &never_simulated,
                     "%s ended before the preloaded library had started in it, so nothing that it "
                     "did was simulated.",
                     result->name);
    }
}

void launch_kill_host(struct launch *launch, const struct host *host)
{
    for (struct process *process = launch->first; process; process = process->next)
        if (process->host == host)
            process_kill(process, SIGKILL);
    sockets_lose_host(host);
    for (uint32_t i = 0; i < launch->count; i++) {
        struct launched *command = &launch->commands[i];
        if (command->line->host != host->index || is_over(command))
            continue;
        command->result->outcome = PROCESS_HOST_KILLED;
        command->result->end_ps = launch->cluster->kernel->now_ps;
        launched_may_rest(command);
    }
}

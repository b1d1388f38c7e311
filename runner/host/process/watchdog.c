/* Ends a run in which one thread keeps its turn. Nothing else in a run heeds the wall clock. */
#include <unistd.h>

#include "runner/host/process/launch_internal.h"
#include "runner/host/process/real_process.h"
#include "runner/host/process/system_calls.h"

ERROR_FINDING(thread_never_yields,
              "If it computes for long, raise --watchdog. If it spins while it counts, it cannot "
              "be parked: have the loop read a clock, or call sched_yield.");
ERROR_FINDING(blocked_outside_simulation,
              "It waits for something that is not simulated, such as a file lock or a terminal. "
              "Avoid that call, or raise --watchdog if it will end of itself.");

enum {
    LOOKS = 3,
    BETWEEN_LOOKS_US = 30000,
};

/* The timer that looks for spins wakes a blocked thread now and then. */
static bool keeps_running(pid_t pid)
{
    for (uint32_t i = 0; i < LOOKS; i++) {
        if (!real_process_is_running(pid))
            return false;
        usleep(BETWEEN_LOOKS_US);
    }
    return true;
}

void watchdog_look(struct process_thread *thread, uint64_t waited_ms)
{
    const struct process *process = thread->process;
    struct cluster *cluster = process->host->cluster;
    uint64_t limit_ms = process->command->line->watchdog_ms;
    if (!limit_ms || waited_ms < limit_ms)
        return;
    const char *name = thread->program->spec.name;
    const char *latest = *thread->call ? thread->call : "none";
    struct time_text limit = time_text(limit_ms * PS_PER_MS),
                     now = time_text(cluster->kernel->now_ps);
    if (keeps_running(process->real_pid)) {
        cluster->has_livelock = true;
        findings_add(cluster->findings, &thread_never_yields,
                     "The watchdog stopped %s at %s: it ran for %s of real time without a call "
                     "that lets others run, and could not be parked. Its latest call was %s.",
                     name, now.text, limit.text, latest);
    } else {
        cluster->has_failure = cluster->has_livelock = true;
        findings_add(cluster->findings, &blocked_outside_simulation,
                     "The watchdog stopped %s at %s: it kept its turn for %s of real time, and was "
                     "blocked in a real system call. Its latest simulated call was %s.",
                     name, now.text, limit.text, latest);
    }
    program_end_run(thread->program);
}

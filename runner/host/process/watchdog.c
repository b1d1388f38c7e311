/* Ends a run in which one thread keeps its turn. Nothing else in a run heeds the wall clock. */
#include "runner/host/process/launch_internal.h"
#include "runner/host/process/real_process.h"
#include "runner/host/process/system_calls.h"

ERROR_FINDING(thread_never_yields,
              "If it computes for long, raise --watchdog. If it spins while it counts, it cannot "
              "be parked: have the loop read a clock, or call usleep or sched_yield.");
ERROR_FINDING(blocked_outside_simulation,
              "It waits for something that is not simulated, such as a file lock or a terminal. "
              "Avoid that call, or raise --watchdog if it will end of itself.");

enum {
    SAMPLE_EVERY_MS = 50,
    LONGEST_SAMPLE_MS = 4 * SAMPLE_EVERY_MS, /* ibtwin itself may have been held up or stopped */
};

/* Time in which the process waits for a processor does not count, so a busy machine does no harm.
 */
static void sample(struct watchdog *watchdog, pid_t pid, uint64_t waited_ms)
{
    uint64_t used_ms = real_processor_ms(pid);
    if (watchdog->sampled_ms) {
        watchdog->ran_ms += used_ms - min_u64(used_ms, watchdog->used_ms);
        if (!real_process_is_running(pid))
            watchdog->blocked_ms += min_u64(waited_ms - watchdog->sampled_ms, LONGEST_SAMPLE_MS);
    }
    watchdog->sampled_ms = waited_ms;
    watchdog->used_ms = used_ms;
}

void watchdog_look(struct watchdog *watchdog, struct process_thread *thread, uint64_t waited_ms)
{
    const struct process *process = thread->process;
    struct cluster *cluster = process->host->cluster;
    uint64_t limit_ms = process->command->line->watchdog_ms;
    if (!limit_ms || waited_ms < watchdog->sampled_ms + SAMPLE_EVERY_MS)
        return;
    sample(watchdog, process->real_pid, waited_ms);
    if (watchdog->ran_ms + watchdog->blocked_ms < limit_ms)
        return;
    const char *name = thread->program->spec.name;
    const char *latest = *thread->call ? thread->call : "none";
    struct time_text limit = time_text(limit_ms * PS_PER_MS),
                     now = time_text(cluster->kernel->now_ps);
    if (watchdog->ran_ms > watchdog->blocked_ms) {
        cluster->has_livelock = true;
        findings_add(cluster->findings, &thread_never_yields,
                     "The watchdog stopped %s at %s: it ran for %s of processor time without a "
                     "call that lets others run, and could not be parked. Its latest call was %s.",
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

#include "runner/host/worker.h"

static struct kernel *kernel_of(const struct worker *worker)
{
    return worker->host->hca.kernel;
}

static void append(struct chore_line *line, struct chore *chore)
{
    chore->next = NULL;
    *(line->first ? &line->last->next : &line->first) = chore;
    line->last = chore;
}

static struct chore *take_first(struct chore_line *line)
{
    struct chore *chore = line->first;
    line->first = chore->next;
    return chore;
}

/* Call it whenever `ready` or `is_engaged` has changed. */
static void track_spinning(struct worker *worker)
{
    bool spins = worker->is_engaged && !worker->uses_events && !worker->ready.first &&
                 worker->host->hca.profile->poll_cost_ps;
    if (spins != worker->is_spinning)
        cores_count_spinner(&worker->host->cores, spins);
    worker->is_spinning = spins;
}

static void finish_chore(struct core_job *job)
{
    struct worker *worker = CONTAINER_OF(job, struct worker, job);
    worker->is_running = true;
    do {
        struct chore *chore = take_first(&worker->ready);
        chore->run(chore);
    } while (worker->ready.first && !worker->ready.first->cost_ps);
    worker->is_running = false;
    if (worker->ready.first)
        cores_start(&worker->host->cores, job, worker->ready.first->cost_ps);
    track_spinning(worker);
}

void worker_do(struct worker *worker, struct chore *chore, uint64_t cost_ps)
{
    if (worker_would_do_at_once(worker, cost_ps)) {
        chore->run(chore);
        return;
    }
    bool is_busy = worker->ready.first || worker->is_running;
    chore->cost_ps = cost_ps;
    append(&worker->ready, chore);
    if (is_busy)
        return;
    cores_start(&worker->host->cores, &worker->job, cost_ps);
    track_spinning(worker);
}

void worker_do_next(struct worker *worker, struct chore *chore, uint64_t cost_ps)
{
    if (!worker->is_running || !worker->ready.first) {
        worker_do(worker, chore, cost_ps);
        return;
    }
    chore->cost_ps = cost_ps;
    chore->next = worker->ready.first;
    worker->ready.first = chore;
}

static void see_completion(struct action *action)
{
    struct worker *worker = CONTAINER_OF(action, struct worker, alarm.action);
    struct chore *chore = take_first(&worker->unseen);
    if (worker->unseen.first)
        alarm_set(&worker->alarm, kernel_of(worker), worker->unseen.first->due_ps);
    worker_do(worker, chore, chore->cost_ps);
}

void worker_handle_completion(struct worker *worker, struct chore *chore, enum completion_kind kind,
                              uint64_t cost_ps)
{
    const struct hca_profile *profile = worker->host->hca.profile;
    /* One event serves every completion that comes before the thread sleeps again. */
    bool is_asleep = worker->uses_events && !worker->ready.first && !worker->unseen.first;
    uint64_t delay_ps =
        completion_delay_ps(profile, kind) + (is_asleep ? profile->event_latency_ps : 0);
    chore->cost_ps = cost_ps + profile->poll_cost_ps + (is_asleep ? profile->event_cost_ps : 0);
    if (!delay_ps && !worker->unseen.first) {
        worker_do(worker, chore, chore->cost_ps);
        return;
    }
    chore->due_ps = kernel_of(worker)->now_ps + delay_ps;
    if (worker->unseen.first)
        chore->due_ps = max_u64(chore->due_ps, worker->unseen.last->due_ps);
    append(&worker->unseen, chore);
    alarm_hasten(&worker->alarm, kernel_of(worker), chore->due_ps);
}

void worker_engage(struct worker *worker, bool is_engaged)
{
    worker->is_engaged = is_engaged;
    track_spinning(worker);
}

void worker_init(struct worker *worker, struct host *host, bool uses_events)
{
    static const struct action_type type = {.run = see_completion};
    *worker =
        (struct worker){.host = host, .job.finished = finish_chore, .uses_events = uses_events};
    alarm_init(&worker->alarm, kernel_of(worker), PHASE_SOFTWARE, &type);
}

#include "model/cores.h"

static uint32_t busy_cores(const struct cores *cores)
{
    return (uint32_t)min_u64(cores->count, cores->job_count);
}

static double unsettled_busy_ps(const struct cores *cores)
{
    return (double)(cores->kernel->now_ps - cores->settled_ps) * busy_cores(cores);
}

static double unsettled_spinning_ps(const struct cores *cores)
{
    return (double)(cores->kernel->now_ps - cores->settled_ps) *
           (double)min_u64(cores->spinners, cores->count - busy_cores(cores));
}

static uint64_t left_ps(const struct cores *cores, const struct core_job *job)
{
    return job->is_done ? 0 : job->end_share_ps - cores->share_ps;
}

static struct core_jobs *list_of(struct cores *cores, const struct core_job *job)
{
    return job->is_done ? &cores->done : &cores->running;
}

static uint64_t place_of(const struct cores *cores, const struct core_job *job)
{
    return job->is_done ? job->serial : left_ps(cores, job);
}

/* Searches from the end, because jobs of one length finish in the order in which they started. */
static void enlist(struct cores *cores, struct core_job *job)
{
    struct core_jobs *list = list_of(cores, job);
    job->next = NULL;
    for (job->previous = list->last;
         job->previous && place_of(cores, job->previous) > place_of(cores, job);
         job->previous = job->previous->previous)
        job->next = job->previous;
    *(job->previous ? &job->previous->next : &list->first) = job;
    *(job->next ? &job->next->previous : &list->last) = job;
}

static void delist(struct cores *cores, const struct core_job *job)
{
    struct core_jobs *list = list_of(cores, job);
    *(job->previous ? &job->previous->next : &list->first) = job->next;
    *(job->next ? &job->next->previous : &list->last) = job->previous;
}

/* Gives each job its share of the time since the last change. */
static void settle(struct cores *cores)
{
    uint64_t elapsed_ps = cores->kernel->now_ps - cores->settled_ps;
    cores->busy_ps += unsettled_busy_ps(cores);
    cores->spinning_ps += unsettled_spinning_ps(cores);
    cores->settled_ps = cores->kernel->now_ps;
    if (!cores->job_count)
        return;
    uint64_t share_ps = elapsed_ps;
    if (cores->job_count > cores->count) {
        /* (elapsed * cores + spare) / jobs, in two parts so that nothing overflows. */
        uint64_t rest_ps = elapsed_ps % cores->job_count * cores->count + cores->spare_ps;
        share_ps = elapsed_ps / cores->job_count * cores->count + rest_ps / cores->job_count;
        cores->spare_ps = rest_ps % cores->job_count;
    }
    for (struct core_job *job; (job = cores->running.first) && left_ps(cores, job) <= share_ps;) {
        delist(cores, job);
        job->is_done = true;
        enlist(cores, job);
    }
    cores->share_ps += share_ps;
}

/* How long until each job has had `work_ps` more, rounded up. */
static uint64_t time_for_ps(const struct cores *cores, uint64_t work_ps)
{
    if (work_ps == 0 || cores->job_count <= cores->count)
        return work_ps;
    /* (work * jobs - spare) / cores, again in parts. The spare is less than the jobs. */
    uint64_t whole_ps = (work_ps - 1) / cores->count;
    uint64_t rest_ps = ((work_ps - 1) % cores->count + 1) * cores->job_count - cores->spare_ps;
    if (whole_ps > TIME_MAX_PS / cores->job_count)
        return TIME_NEVER;
    return whole_ps * cores->job_count + divide_up(rest_ps, cores->count);
}

static void plan(struct cores *cores)
{
    if (cores->job_count <= cores->count)
        cores->spare_ps = 0;
    else
        cores->spare_ps = min_u64(cores->spare_ps, cores->job_count - 1);
    const struct core_job *next = cores->done.first ? cores->done.first : cores->running.first;
    uint64_t least_ps = next ? left_ps(cores, next) : 0;
    /* A job that outlasts every run still has an event, so that it is not taken for a deadlock. */
    uint64_t wait_ps = min_u64(time_for_ps(cores, least_ps), TIME_MAX_PS + 1);
    alarm_set(&cores->alarm, cores->kernel, next ? cores->kernel->now_ps + wait_ps : TIME_NEVER);
}

void cores_cancel(struct cores *cores, struct core_job *job)
{
    assert(job);
    settle(cores);
    delist(cores, job);
    cores->job_count--;
    plan(cores);
}

/* One job an event, so that whoever is told may start or cancel others, or stop the kernel. */
static void finish_first(struct action *action)
{
    struct cores *cores = CONTAINER_OF(action, struct cores, alarm.action);
    settle(cores);
    struct core_job *job = cores->done.first;
    if (job) {
        delist(cores, job);
        cores->job_count--;
    }
    plan(cores);
    if (job)
        job->finished(job);
}

void cores_init(struct cores *cores, struct kernel *kernel, uint32_t count)
{
    static const struct action_type finishing = {.run = finish_first};
    assert(count > 0);
    *cores = (struct cores){.kernel = kernel, .count = count, .settled_ps = kernel->now_ps};
    alarm_init(&cores->alarm, kernel, PHASE_SOFTWARE, &finishing);
}

void cores_start(struct cores *cores, struct core_job *job, uint64_t work_ps)
{
    settle(cores);
    job->serial = cores->jobs_started++;
    job->end_share_ps = cores->share_ps + work_ps;
    job->is_done = work_ps == 0;
    enlist(cores, job);
    cores->job_count++;
    plan(cores);
}

void cores_count_spinner(struct cores *cores, bool spins)
{
    settle(cores);
    cores->spinners = spins ? cores->spinners + 1 : cores->spinners - 1;
}

static double share_of_all(const struct cores *cores, double used_ps)
{
    double all_ps = (double)cores->kernel->now_ps * cores->count;
    return all_ps > 0 ? used_ps / all_ps : 0;
}

double cores_busy_share(const struct cores *cores)
{
    return share_of_all(cores, cores->busy_ps + unsettled_busy_ps(cores));
}

double cores_spinning_share(const struct cores *cores)
{
    return share_of_all(cores, cores->spinning_ps + unsettled_spinning_ps(cores));
}

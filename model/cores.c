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

/* Gives each job its share of the time since the last change. */
static void settle(struct cores *cores)
{
    uint64_t elapsed_ps = cores->kernel->now_ps - cores->settled_ps;
    cores->busy_ps += unsettled_busy_ps(cores);
    cores->spinning_ps += unsettled_spinning_ps(cores);
    cores->settled_ps = cores->kernel->now_ps;
    if (!cores->jobs)
        return;
    uint64_t share_ps = elapsed_ps;
    if (cores->job_count > cores->count) {
        /* (elapsed * cores + spare) / jobs, in two parts so that nothing overflows. */
        uint64_t rest_ps = elapsed_ps % cores->job_count * cores->count + cores->spare_ps;
        share_ps = elapsed_ps / cores->job_count * cores->count + rest_ps / cores->job_count;
        cores->spare_ps = rest_ps % cores->job_count;
    }
    for (struct core_job *job = cores->jobs; job; job = job->next)
        job->left_ps -= min_u64(job->left_ps, share_ps);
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
    uint64_t least_ps = TIME_NEVER;
    for (const struct core_job *job = cores->jobs; job; job = job->next)
        least_ps = min_u64(least_ps, job->left_ps);
    /* A job that outlasts every run still has an event, so that it is not taken for a deadlock. */
    uint64_t wait_ps = min_u64(time_for_ps(cores, least_ps), TIME_MAX_PS + 1);
    alarm_set(&cores->alarm, cores->kernel,
              cores->jobs ? cores->kernel->now_ps + wait_ps : TIME_NEVER);
}

/* The link that points to `job`, or with NULL the one at the end. */
static struct core_job **link_to(struct cores *cores, const struct core_job *job)
{
    struct core_job **link = &cores->jobs;
    while (*link != job) {
        assert(*link);
        link = &(*link)->next;
    }
    return link;
}

void cores_cancel(struct cores *cores, struct core_job *job)
{
    assert(job);
    settle(cores);
    *link_to(cores, job) = job->next;
    cores->job_count--;
    plan(cores);
}

/* One job an event, so that whoever is told may start or cancel others, or stop the kernel. */
static void finish_first(struct action *action)
{
    struct cores *cores = CONTAINER_OF(action, struct cores, alarm.action);
    settle(cores);
    for (struct core_job *job = cores->jobs; job; job = job->next) {
        if (job->left_ps == 0) {
            cores_cancel(cores, job);
            job->finished(job);
            return;
        }
    }
    plan(cores);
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
    job->next = NULL;
    job->left_ps = work_ps;
    *link_to(cores, NULL) = job;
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

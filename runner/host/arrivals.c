#include "runner/host/arrivals.h"

#include <gsl/gsl_randist.h>

/* A source with a duration stays until its end, so that the run lasts at least that long. */
static void wait_for_next(struct arrivals *arrivals, uint64_t from_ps)
{
    double gap_ps = gsl_ran_exponential(arrivals->random, arrivals->mean_gap_ps) + 0.5;
    uint64_t due_ps = from_ps + (gap_ps < (double)TIME_MAX_PS ? (uint64_t)gap_ps : TIME_MAX_PS);
    alarm_set(&arrivals->alarm, arrivals->traffic->cluster->kernel,
              min_u64(due_ps, arrivals->traffic->stop_ps));
}

static void fall_due(struct action *action)
{
    struct arrivals *arrivals = CONTAINER_OF(action, struct arrivals, alarm.action);
    uint64_t now_ps = arrivals->traffic->cluster->kernel->now_ps;
    bool is_over = now_ps >= arrivals->traffic->stop_ps;
    if (!is_over)
        arrivals->arrive(arrivals);
    if (is_over || !--arrivals->left)
        traffic_end_source(arrivals->traffic);
    else
        wait_for_next(arrivals, now_ps);
}

bool arrivals_init(struct arrivals *arrivals, struct traffic *traffic, uint64_t random_key,
                   double mean_gap_ps, void (*arrive)(struct arrivals *arrivals))
{
    static const struct action_type type = {.run = fall_due};
    struct kernel *kernel = traffic->cluster->kernel;
    *arrivals = (struct arrivals){
        .traffic = traffic,
        .arrive = arrive,
        .random = random_stream(&kernel->arena, random_key),
        .mean_gap_ps = mean_gap_ps,
        .left = traffic->description->count ? traffic->description->count : UINT64_MAX,
        .next = traffic->arrivals,
    };
    alarm_init(&arrivals->alarm, kernel, PHASE_SOFTWARE, &type);
    traffic->arrivals = arrivals;
    traffic->sources++;
    return arrivals->random != NULL;
}

void arrivals_start(struct traffic *traffic, uint64_t start_ps)
{
    for (struct arrivals *arrivals = traffic->arrivals; arrivals; arrivals = arrivals->next)
        wait_for_next(arrivals, start_ps);
}

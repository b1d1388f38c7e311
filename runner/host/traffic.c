#include "runner/host/traffic.h"

#include <math.h>
#include <stdlib.h>

#include "runner/host/flow.h"
#include "runner/host/pattern.h"
#include "runner/host/uniform.h"

static void start_flows(struct action *action)
{
    struct traffic *traffic = CONTAINER_OF(action, struct traffic, start.action);
    uint64_t count = traffic->description->count;
    for (size_t i = 0; i < traffic->results.flow_count; i++)
        flow_start(flow_at(traffic, i), count ? count : UINT64_MAX);
    traffic_end_source(traffic);
}

static bool open_flow(void *traffic, struct host_pair hosts)
{
    return flow_open(traffic, hosts) != NULL;
}

bool traffic_init(struct traffic *traffic, struct cluster *cluster, uint32_t index)
{
    const struct traffic_description *description = &cluster->scenario->traffic[index];
    struct kernel *kernel = cluster->kernel;
    *traffic = (struct traffic){
        .results = {.name = description->name, .tally.first_post_ps = TIME_NEVER},
        .description = description,
        .cluster = cluster,
        .index = index,
        .stop_ps = TIME_NEVER,
        .messages = POOL_OF(struct message, &kernel->arena),
        .receives = POOL_OF(struct receive_request, &kernel->arena),
    };
    cluster->unfinished += !description->background;
    if (!series_init(&traffic->results.series))
        return false;
    uint64_t random_key = pattern_random_key(cluster->scenario, description);
    if (description->pattern == PATTERN_UNIFORM)
        return uniform_init(traffic, random_key);
    static const struct action_type type = {.run = start_flows};
    alarm_init(&traffic->start, kernel, PHASE_SOFTWARE, &type);
    traffic->sources = 1;
    return pattern_visit_flows(description, random_key, open_flow, traffic);
}

void traffic_start(struct traffic *traffic)
{
    if (traffic->setups_under_way)
        return;
    const struct traffic_description *description = traffic->description;
    struct kernel *kernel = traffic->cluster->kernel;
    uint64_t start_ps = kernel->now_ps + description->start_ps;
    if (!description->count)
        traffic->stop_ps = start_ps + description->duration_ps;
    if (description->pattern == PATTERN_UNIFORM)
        uniform_start(traffic, start_ps);
    else
        alarm_set(&traffic->start, kernel, start_ps);
}

void traffic_end_setup(struct traffic *traffic)
{
    traffic->setups_under_way--;
    traffic_start(traffic);
}

void traffic_free(struct traffic *traffic)
{
    series_free(&traffic->results.series);
    histogram_free(&traffic->results.latency_ps);
    free(traffic->results.flows);
}

double traffic_share_done(const struct traffic *traffic)
{
    const struct traffic_description *description = traffic->description;
    if ((!traffic->sources && !traffic->unfinished_messages) || description->background)
        return 1;
    if (!description->count)
        return fmin(1, (double)traffic->cluster->kernel->now_ps / (double)traffic->stop_ps);
    size_t sources = description->pattern == PATTERN_UNIFORM ? description->hosts.count
                                                             : traffic->results.flow_count;
    double done = description->size_bytes
                      ? traffic->delivered_bytes / (double)description->size_bytes
                      : (double)traffic->results.tally.messages;
    return done / ((double)sources * (double)description->count);
}

#include "runner/host/traffic.h"

#include <math.h>
#include <stdlib.h>

#include "model/grow.h"
#include "runner/host/arrivals.h"
#include "runner/host/calls.h"
#include "runner/host/collective.h"
#include "runner/host/flow.h"
#include "runner/host/latency_test.h"
#include "runner/host/pattern.h"
#include "runner/host/tcp_stream.h"
#include "runner/host/threads.h"
#include "runner/host/uniform.h"

static const struct pattern_runner *runner_for(const struct traffic_description *description)
{
    if (description->pattern == PATTERN_UNIFORM)
        return &uniform_runner;
    if (description->pattern == PATTERN_IPOIB)
        return &tcp_stream_runner;
    if (traffic_is_latency_test(description))
        return &latency_test_runner;
    if (traffic_is_collective(description))
        return &collective_runner;
    return traffic_is_among(description, CALL_PATTERNS) ? &calls_runner : &flow_runner;
}

static void start_posting(struct action *action)
{
    struct traffic *traffic = CONTAINER_OF(action, struct traffic, start.action);
    traffic->runner->start(traffic);
    traffic_end_source(traffic);
}

bool traffic_init(struct traffic *traffic, struct cluster *cluster, uint32_t index)
{
    const struct traffic_description *description = &cluster->scenario->traffic[index];
    struct kernel *kernel = cluster->kernel;
    *traffic = (struct traffic){
        .results = {.name = description->name, .tally.first_post_ps = TIME_NEVER},
        .description = description,
        .cluster = cluster,
        .runner = runner_for(description),
        .index = index,
        .stop_ps = TIME_NEVER,
        .messages = POOL_OF(struct message, &kernel->arena),
        .receives = POOL_OF(struct receive, &kernel->arena),
    };
    cluster->unfinished += !description->background;
    if (!traffic_is_open_loop(description)) {
        static const struct action_type type = {.run = start_posting};
        alarm_init(&traffic->start, kernel, PHASE_SOFTWARE, &type);
        traffic->sources = 1;
    }
    series_init(&traffic->results.series);
    return threads_init(traffic) &&
           traffic->runner->init(traffic, pattern_random_key(cluster->scenario, description));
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
    if (traffic_is_open_loop(description))
        arrivals_start(traffic, start_ps);
    else
        alarm_set(&traffic->start, kernel, start_ps);
}

void traffic_end_setup(struct traffic *traffic, struct hca_qp *qp)
{
    traffic->setups_under_way--;
    if (traffic->runner->end_setup)
        traffic->runner->end_setup(qp);
    else
        traffic_start(traffic);
}

void traffic_conclude(struct traffic *traffic)
{
    traffic->results.gbps = tally_gbps(&traffic->results.tally);
    if (traffic->runner->conclude)
        traffic->runner->conclude(traffic);
}

void traffic_free(struct traffic *traffic)
{
    series_free(&traffic->results.series);
    histogram_free(&traffic->results.latency_ps);
    free(traffic->results.flows);
}

static bool is_finished(const struct traffic *traffic)
{
    return !traffic->sources && !traffic->unfinished_messages;
}

double traffic_share_done(const struct traffic *traffic)
{
    const struct traffic_description *description = traffic->description;
    if (is_finished(traffic) || description->background)
        return 1;
    if (!description->count)
        return fmin(1, (double)traffic->cluster->kernel->now_ps / (double)traffic->stop_ps);
    if (traffic_is_collective(description))
        return collective_operations_done(traffic) / (double)description->count;
    size_t sources = description->pattern == PATTERN_UNIFORM ? description->hosts.count
                                                             : traffic->results.flow_count;
    double done = description->size_bytes && !description->sizes && !description->servers.count
                      ? traffic->delivered_bytes / (double)description->size_bytes
                      : (double)traffic->results.tally.messages;
    return done / ((double)sources * (double)traffic_flow_messages(description));
}

bool traffic_moves_by_itself(const struct traffic *traffic)
{
    return traffic->sources || traffic->awaited_packets || threads_are_busy(traffic);
}

bool traffic_add_flow(struct traffic *traffic, struct flow_result *flow, struct host_pair hosts)
{
    struct traffic_results *results = &traffic->results;
    *flow = (struct flow_result){.from = hosts.from,
                                 .to = hosts.to,
                                 .tally.first_post_ps = TIME_NEVER,
                                 .last_post_ps = TIME_NEVER};
    if (!GROW(results->flows, results->flow_count, traffic->flow_capacity))
        return false;
    results->flows[results->flow_count++] = flow;
    return true;
}

void traffic_note_post(struct traffic *traffic, struct flow_result *flow, uint64_t time_ps)
{
    struct tally *tally = &traffic->results.tally;
    flow->posts++;
    if (flow->tally.first_post_ps != TIME_NEVER)
        return;
    flow->tally.first_post_ps = flow->waits.since_ps = time_ps;
    if (tally->first_post_ps == TIME_NEVER)
        threads_engage(traffic, true);
    tally->first_post_ps = min_u64(tally->first_post_ps, time_ps);
}

void traffic_count_message(struct traffic *traffic, struct flow_result *flow, uint64_t bytes,
                           uint64_t latency_ps)
{
    struct traffic_results *results = &traffic->results;
    struct kernel *kernel = traffic->cluster->kernel;
    if (flow)
        tally_count(&flow->tally, bytes, kernel->now_ps);
    tally_count(&results->tally, bytes, kernel->now_ps);
    if (!histogram_add(&results->latency_ps, latency_ps) ||
        !series_add_latency(&results->series, kernel->now_ps, latency_ps))
        kernel_run_out_of_memory(kernel);
}

static void finish_if_done(struct traffic *traffic)
{
    if (!is_finished(traffic))
        return;
    threads_engage(traffic, false);
    if (!traffic->description->background)
        cluster_finish_one(traffic->cluster);
}

void traffic_end_source(struct traffic *traffic)
{
    traffic->sources--;
    finish_if_done(traffic);
}

void traffic_end_messages(struct traffic *traffic, uint64_t count)
{
    traffic->unfinished_messages -= count;
    finish_if_done(traffic);
}

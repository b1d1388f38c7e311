#include "runner/analysis/flow_time.h"

#include <math.h>

#include "hca/timing.h"
#include "runner/analysis/standing_wait.h"
#include "runner/analysis/unloaded.h"

/* An open loop that idles for less of its time than this is saturated. */
#define LEAST_IDLE_SHARE 0.1
/* A link that sends for this much of the run is full, given that paced senders overshoot. */
#define SATURATED_SHARE 0.8

/* Why an adapter let its port's buffer fill. */
static enum limit limit_of_drain(const struct cluster *cluster, uint32_t host)
{
    uint64_t bus_ps = hca_receive_held_ps(&cluster->hosts[host].hca, WAIT_PCIE);
    uint64_t rate_ps = hca_receive_held_ps(&cluster->hosts[host].hca, WAIT_MESSAGE_RATE);
    if (cluster->network->hosts[host].faults.drain_pace.scaled_ps_per_byte || !(bus_ps + rate_ps))
        return LIMIT_RECEIVER;
    return bus_ps > rate_ps ? LIMIT_PCIE : LIMIT_MESSAGE_RATE;
}

static struct limit_at limit_at_root(const struct cluster *cluster, uint32_t cause)
{
    const struct topology *topology = &cluster->scenario->topology;
    uint32_t link = cause_link(cause);
    if (cause_kind(cause) != CAUSE_DRAIN)
        return (struct limit_at){cause_kind(cause) == CAUSE_BUSY ? LIMIT_LINK : LIMIT_LINK_CREDITS,
                                 link};
    uint32_t host = link_target(topology, link);
    return (struct limit_at){limit_of_drain(cluster, host), place_of_host(topology, host)};
}

struct limit_at limit_of_cause(const struct flow_paths *paths, const struct cluster *cluster,
                               uint32_t cause)
{
    uint32_t link = cause_link(cause);
    if (!flow_paths_take(paths, WITH_PAYLOAD, link) &&
        !flow_paths_take(paths, AGAINST_PAYLOAD, link))
        return (struct limit_at){LIMIT_BACKPRESSURE, link};
    return limit_at_root(cluster, cause);
}

static void add_part(struct flow_time *time, struct time_spent added)
{
    for (struct time_spent *part = time->parts; part < time->parts + time->count; part++) {
        if (part->at.limit == added.at.limit && part->at.place == added.at.place) {
            part->root = added.ps > part->ps ? added.root : part->root;
            part->ps += added.ps;
            return;
        }
    }
    if (added.ps > 0)
        time->parts[time->count++] = added;
}

/* Shares the time out as the blame is. */
static void add_blame(struct flow_time *time, const struct flow_paths *paths,
                      const struct cluster *cluster, const struct blame *blame, double ps)
{
    double blamed_ps = 0;
    for (uint32_t slot = 0; slot < BLAME_SLOTS; slot++)
        blamed_ps += (double)blame->ps[slot];
    for (uint32_t slot = 0; slot < BLAME_SLOTS; slot++)
        if (blame->ps[slot])
            add_part(time, (struct time_spent){limit_of_cause(paths, cluster, blame->causes[slot]),
                                               limit_at_root(cluster, blame->causes[slot]),
                                               ps * (double)blame->ps[slot] / blamed_ps});
}

/* Pacing that keeps a link of the flow's path full only moves the queue for it to the sender. */
static struct limit_at limit_of_pacing(const struct flow_paths *paths,
                                       const struct flow_result *flow, struct limit_at at_sender)
{
    struct limit_at at = at_sender;
    double most = SATURATED_SHARE;
    for (uint32_t i = 0; i < flow_way_count(flow); i++) {
        for (struct walk walk = walk_along(paths->network, NULL, way_of_payload(flow, i));
             walk_on(&walk);) {
            double utilisation = link_utilisation(paths, walk.link);
            if (utilisation >= most) {
                most = utilisation;
                at = (struct limit_at){LIMIT_LINK, walk.link};
            }
        }
    }
    return at;
}

/* What queues add to the mean round trip. */
static double queueing_ps(const struct waits *waits)
{
    double sum_ps = 0;
    for (size_t way = 0; way < COUNT_OF(waits->ways); way++)
        if (waits->ways[way].packets)
            sum_ps += (double)waits->ways[way].queued_ps / (double)waits->ways[way].packets;
    return sum_ps;
}

static struct limit_at limit_of_wait(const struct scenario *scenario, uint32_t entry,
                                     const struct flow_result *flow, enum wait_reason reason)
{
    static const enum limit limits[WAIT_REASON_COUNT] = {
        [WAIT_WINDOW] = LIMIT_SEND_WINDOW,
        [WAIT_OFFERED_LOAD] = LIMIT_OFFERED_LOAD,
        [WAIT_PEERS] = LIMIT_LATENCY,
        [WAIT_CPU] = LIMIT_CPU,
        [WAIT_SERVER_CPU] = LIMIT_CPU,
        [WAIT_READ_DEPTH] = LIMIT_READ_DEPTH,
        [WAIT_RECEIVER] = LIMIT_RECEIVER,
        [WAIT_RETRANSMISSION] = LIMIT_RETRANSMISSION,
        [WAIT_PACING] = LIMIT_CONGESTION_CONTROL,
        [WAIT_MESSAGE_RATE] = LIMIT_MESSAGE_RATE,
        [WAIT_PCIE] = LIMIT_PCIE,
    };
    /* A response takes no turn of its adapter's message rate, but the Read that asks for it does.
     */
    bool is_of_request = reason == WAIT_MESSAGE_RATE && traffic_fetches(&scenario->traffic[entry]);
    uint32_t host = flow->from;
    if (reason == WAIT_SERVER_CPU ||
        (reason == WAIT_READ_DEPTH && traffic_is_storage_write(&scenario->traffic[entry])))
        host = flow->to;
    else if (reason == WAIT_RECEIVER)
        host = flow->sink;
    else if ((reason == WAIT_PACING || reason == WAIT_MESSAGE_RATE || reason == WAIT_PCIE) &&
             !is_of_request)
        host = flow->source;
    return (struct limit_at){limits[reason], place_of_host(&scenario->topology, host)};
}

/*
 * The account ends when the last packet leaves. A closed loop then waits for its answer, and an
 * open one has nothing due for the rest of the entry's time, as before its first message.
 */
static struct waits closed_account(const struct results *results, uint32_t entry,
                                   const struct flow_result *flow)
{
    struct waits waits = flow->waits;
    const struct tally *whole = &results->traffic[entry]->tally;
    const struct traffic_description *traffic = &results->scenario->traffic[entry];
    if (!traffic_is_open_loop(traffic)) {
        waits_charge(&waits, traffic_is_collective(traffic) ? WAIT_PEERS : WAIT_WINDOW,
                     flow->tally.last_completion_ps);
    } else if (flow->tally.messages) {
        waits_charge(&waits, WAIT_OFFERED_LOAD, whole->last_completion_ps);
        waits.ps[WAIT_OFFERED_LOAD] += flow->tally.first_post_ps - whole->first_post_ps;
    }
    return waits;
}

void flow_time_find(struct flow_time *time, struct flow_paths *paths, const struct cluster *cluster,
                    uint32_t entry, const struct flow_result *flow)
{
    struct waits account = closed_account(paths->results, entry, flow);
    /* After a failure, a message that did not complete need not be waiting. */
    if (!paths->results->traffic[entry]->failed_messages)
        standing_wait_charge(&account, paths->network, flow);
    const struct waits *waits = &account;
    flow_paths_select(paths, entry, flow);
    struct unloaded unloaded = unloaded_times(paths, entry, flow);
    time->count = 0;
    time->unloaded_message_ps = unloaded.message_ps;
    time->unloaded_ps = (double)flow->tally.messages * unloaded.message_ps;

    /* A wait for an answer is a round trip, and queues have their share of that. */
    double trip_queued_ps = queueing_ps(waits);
    double queued_share =
        trip_queued_ps > 0 ? trip_queued_ps / (trip_queued_ps + unloaded.round_trip_ps) : 0;
    double queued_ps = 0;
    for (enum wait_reason reason = 0; reason < WAIT_REASON_COUNT; reason++) {
        double ps = (double)waits->ps[reason];
        double in_queues_ps = 0;
        if (reason == WAIT_WINDOW || reason == WAIT_PEERS || reason == WAIT_READ_DEPTH)
            in_queues_ps = ps * queued_share;
        /* An open loop's messages stand in queues while it waits for the next to be due. */
        else if (reason == WAIT_OFFERED_LOAD)
            in_queues_ps = fmin(ps, trip_queued_ps * (double)flow->tally.messages);
        queued_ps += in_queues_ps;
        if (reason == WAIT_PORT)
            continue;
        struct limit_at at = limit_of_wait(cluster->scenario, entry, flow, reason);
        if (reason == WAIT_PACING && ps > 0)
            at = limit_of_pacing(paths, flow, at);
        add_part(time, (struct time_spent){at, at, ps - in_queues_ps});
    }
    add_blame(time, paths, cluster, &waits->at_port, (double)waits->ps[WAIT_PORT]);
    add_blame(time, paths, cluster, &waits->in_queues, queued_ps);
}

/*
 * A light open loop idles for most of its time, however badly it fares. So it counts as held once
 * its waits add up to more than its messages take unloaded: when they double its latency.
 */
enum limit limit_with_most(const double ps[LIMIT_COUNT], double unloaded_ps)
{
    enum limit most = LIMIT_NONE;
    double held_ps = 0;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (limit == LIMIT_OFFERED_LOAD)
            continue;
        held_ps += ps[limit];
        if (ps[limit] > (most == LIMIT_NONE ? 0 : ps[most]))
            most = limit;
    }
    bool is_free = held_ps <= unloaded_ps &&
                   ps[LIMIT_OFFERED_LOAD] > LEAST_IDLE_SHARE * (held_ps + ps[LIMIT_OFFERED_LOAD]);
    return is_free ? LIMIT_OFFERED_LOAD : most;
}

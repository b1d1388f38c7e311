/*
 * Payload needs resources: links, the buses at its two ends and, where its route is not fixed, all
 * the links together by which it can leave its first switch and reach its last.
 */
#include "runner/analysis/bounds.h"

#include <math.h>

#include "hca/pcie.h"
#include "model/wire/roce.h"
#include "runner/analysis/sums.h"
#include "runner/analysis/unloaded.h"
#include "runner/host/demand.h"
#include "runner/scenario/traffic_rates.h"

struct survey_of_demand {
    const struct flow_paths *paths;
    const struct scenario *scenario;
    const struct traffic_description *traffic;
    const struct traffic_results *results;
    bool has_fixed_routes, has_one_size;
    double *trunk_gbps;    /* for each node: of its cables to switches */
    struct sums busy_ps;   /* what the demand asks of each resource */
    struct sums most_gbps; /* of payload, through each resource that is some flow's worst */
    struct sums messages;  /* by host */
    double bytes;
    double main_share; /* of calls with fixed sizes: of their payload, in its larger direction */

    /* Of the demand in hand. */
    double payload_bytes;
    bool is_choosing;
    uint32_t worst;
    double worst_gbps;
};

enum side {
    SIDE_OUT,
    SIDE_IN,
};

/* A host's bus, or a switch's trunks. They are numbered after the links. */
static uint32_t resource_of_node(const struct topology *topology, uint32_t node, enum side side)
{
    return 2 * (topology->cable_count + node) + side;
}

static void use(struct survey_of_demand *survey, uint32_t resource, double payload_gbps)
{
    if (!(payload_gbps > 0 && isfinite(payload_gbps)))
        return;
    const double *busy_ps = survey->busy_ps.by_key;
    if (!survey->is_choosing) {
        sums_add(&survey->busy_ps, resource, survey->payload_bytes * 8000 / payload_gbps);
    } else if (survey->worst_gbps == 0 || busy_ps[resource] > busy_ps[survey->worst]) {
        survey->worst = resource;
        survey->worst_gbps = payload_gbps;
    }
}

static uint64_t segment_wire_bytes(const struct traffic_description *traffic, uint64_t bytes)
{
    const struct connection_end *end = &traffic->connection.usual;
    bytes += IPOIB_HEADER_BYTES + IP_HEADER_BYTES + TCP_HEADER_BYTES;
    return message_wire_bytes(false, TRAFFIC_SEND, bytes, end->path_mtu) +
           (end->type == IBTWIN_QPT_UD ? WIRE_DETH_BYTES : 0);
}

static uint64_t ipoib_write_wire_bytes(const struct traffic_description *traffic)
{
    uint64_t full_bytes = ipoib_segment_bytes(&traffic->ipoib);
    uint64_t rest_bytes = traffic->size_bytes % full_bytes;
    return traffic->size_bytes / full_bytes * segment_wire_bytes(traffic, full_bytes) +
           (rest_bytes ? segment_wire_bytes(traffic, rest_bytes) : 0);
}

/* The share of payload in what a link carries. Where sizes vary, it is the most that it can be. */
static double payload_share(const struct survey_of_demand *survey, const struct demand *demand)
{
    const struct traffic_description *traffic = survey->traffic;
    const struct connection_end *end = connection_end_at(&traffic->connection, demand->source);
    uint32_t mtu_bytes = end->path_mtu;
    if (traffic->pattern == PATTERN_IPOIB)
        return (double)traffic->size_bytes / (double)ipoib_write_wire_bytes(traffic);
    if (!survey->has_one_size)
        return mtu_bytes / (double)(mtu_bytes + wire_bare_bytes(survey->scenario->is_roce));
    uint64_t rd_bytes = (uint64_t)connection_end_rd_bytes(end, traffic_fetches(traffic)) *
                        wire_packet_count((uint32_t)traffic->size_bytes, mtu_bytes);
    return (double)traffic->size_bytes /
           (double)(rd_bytes + message_wire_bytes(survey->scenario->is_roce, traffic->op,
                                                  traffic->size_bytes, mtu_bytes));
}

static void use_link(struct survey_of_demand *survey, uint32_t link, double share)
{
    use(survey, link, share * cable_gbps(&survey->scenario->topology.cables[link / 2].settings));
}

static void use_any_route(struct survey_of_demand *survey, const struct demand *demand,
                          double share)
{
    const struct topology *topology = &survey->scenario->topology;
    const struct node_port *ends[] = {[SIDE_OUT] = &topology->nodes[demand->source].ports[1],
                                      [SIDE_IN] = &topology->nodes[demand->sink].ports[1]};
    for (enum side side = SIDE_OUT; side <= SIDE_IN; side++) {
        uint32_t node = ends[side]->peer.node;
        uint32_t link = 2 * ends[side]->cable;
        use_link(survey, link + ((link_sender(topology, link) == node) == (side == SIDE_OUT)),
                 share);
        if (!topology_is_host(topology, node) && node != ends[!side]->peer.node)
            use(survey, resource_of_node(topology, node, side), share * survey->trunk_gbps[node]);
    }
}

static uint32_t main_source(const struct survey_of_demand *survey, const struct demand *demand)
{
    struct mean_payload payload = traffic_mean_payload(survey->traffic);
    return payload.inbound_bytes > payload.outbound_bytes ? demand->flow.to : demand->flow.from;
}

static double main_share(const struct traffic_description *traffic)
{
    struct mean_payload payload = traffic_mean_payload(traffic);
    double bytes = payload.inbound_bytes + payload.outbound_bytes;
    if (!traffic_is_among(traffic, CALL_PATTERNS) || traffic->sizes || traffic->reply_sizes ||
        bytes == 0)
        return 0;
    return fmax(payload.inbound_bytes, payload.outbound_bytes) / bytes;
}

static bool visit_demand(void *context, const struct demand *demand)
{
    struct survey_of_demand *survey = context;
    const struct scenario *scenario = survey->scenario;
    const struct topology *topology = &scenario->topology;
    double share = payload_share(survey, demand);
    survey->payload_bytes = demand->message_bytes *
                            (isfinite(demand->messages) ? demand->messages : 1) *
                            (1.0 + demand->repeats);
    if (survey->payload_bytes == 0 || (survey->is_choosing && survey->main_share > 0 &&
                                       demand->source != main_source(survey, demand)))
        return true;
    survey->bytes += survey->is_choosing ? 0 : survey->payload_bytes;
    survey->worst_gbps = 0;
    if (survey->has_fixed_routes) {
        uint32_t lid = topology->nodes[demand->sink].lid +
                       connection_end_at(&survey->traffic->connection, demand->source)->path_bits;
        struct way way = {.from = demand->source, .to_lid = (uint16_t)lid};
        for (struct walk walk = walk_along(survey->paths->network, NULL, way); walk_on(&walk);)
            use_link(survey, walk.link, share);
    } else {
        use_any_route(survey, demand, share);
    }
    use(survey, resource_of_node(topology, demand->source, SIDE_OUT),
        pcie_payload_gbps(scenario->hosts[demand->source].hca, false, true));
    use(survey, resource_of_node(topology, demand->sink, SIDE_IN),
        pcie_payload_gbps(scenario->hosts[demand->sink].hca, true, survey->traffic->is_relaxed));
    sums_add(&survey->most_gbps, survey->worst,
             survey->worst_gbps - survey->most_gbps.by_key[survey->worst]);
    return true;
}

/* Uniform traffic could go anywhere, so the flows that it did open stand for its demand. */
static bool visit_all(struct survey_of_demand *survey)
{
    if (survey->traffic->pattern != PATTERN_UNIFORM)
        return demand_visit(survey->scenario, survey->traffic, visit_demand, survey);
    for (size_t i = 0; i < survey->results->flow_count; i++) {
        const struct flow_result *flow = survey->results->flows[i];
        visit_demand(survey, &(struct demand){.source = flow->source,
                                              .sink = flow->sink,
                                              .message_bytes = (double)flow->tally.bytes,
                                              .messages = 1});
    }
    return true;
}

static bool find_bandwidth(struct survey_of_demand *survey, double *gbps)
{
    const struct traffic_results *results = survey->results;
    survey->bytes = 0;
    survey->is_choosing = false;
    if (!visit_all(survey))
        return false;
    /* A given amount of work takes as long as its busiest resource does. */
    double least_ps = survey->busy_ps.by_key[sums_largest(&survey->busy_ps, 0, UINT32_MAX)];
    bool is_given = (survey->traffic->count || survey->traffic->pattern == PATTERN_UNIFORM) &&
                    (survey->has_one_size || survey->main_share > 0) &&
                    fabs(survey->bytes - (double)results->tally.bytes) < 1;
    if (least_ps > 0 && traffic_is_collective(survey->traffic)) {
        *gbps = (double)survey->traffic->size_bytes * 8000 / least_ps;
    } else if (least_ps > 0 && is_given) {
        *gbps = survey->bytes * 8000 / least_ps;
    } else if (least_ps > 0) {
        /* Otherwise flows may get any shares. But each passes one of these, which add up. */
        survey->is_choosing = true;
        if (!visit_all(survey))
            return false;
        for (uint32_t i = 0; i < survey->most_gbps.count; i++)
            *gbps += survey->most_gbps.by_key[survey->most_gbps.keys[i]];
        if (survey->main_share > 0)
            *gbps /= survey->main_share;
    }
    sums_clear(&survey->busy_ps);
    sums_clear(&survey->most_gbps);
    return true;
}

/* What the adapters at one end of the flows could handle. Each takes its first message at once. */
static double gbps_at_message_rate(struct survey_of_demand *survey, enum side side)
{
    const struct traffic_results *results = survey->results;
    struct sums *messages = &survey->messages;
    for (size_t i = 0; i < results->flow_count; i++) {
        const struct flow_result *flow = results->flows[i];
        sums_add(messages, side == SIDE_OUT ? flow->from : flow->to, (double)flow->tally.messages);
    }
    double per_ns = messages->count ? 0 : INFINITY;
    for (const uint32_t *host = messages->keys; host < messages->keys + messages->count; host++) {
        const struct hca_profile *hca = survey->scenario->hosts[*host].hca;
        double interval_ns = ns_at_rate(hca->message_rate);
        double saved_ns = interval_ns;
        if (side == SIDE_IN && survey->traffic->op == TRAFFIC_FETCH_ADD) {
            interval_ns = fmax(interval_ns, atomic_interval_ns(survey->traffic, hca));
            /* The first atomic on each cache line finds it free. */
            saved_ns = fmax(interval_ns, ns_at_rate(hca->atomic_address_rate));
        }
        double least_ns = messages->by_key[*host] * interval_ns - saved_ns;
        per_ns += least_ns > 0 ? messages->by_key[*host] / least_ns : INFINITY;
    }
    sums_clear(messages);
    return isfinite(per_ns) ? per_ns * 8 * (double)survey->traffic->size_bytes : INFINITY;
}

static bool has_one_size(const struct traffic_description *traffic)
{
    return traffic_is_among(traffic, PLAIN_PATTERNS | PAIRED_PATTERNS) && !traffic->sizes;
}

bool bounds_find(struct answers *answers, const struct flow_paths *paths, struct arena *scratch)
{
    const struct scenario *scenario = paths->results->scenario;
    const struct topology *topology = &scenario->topology;
    uint32_t node_count = topology_node_count(topology);
    uint32_t resource_count = resource_of_node(topology, node_count, SIDE_OUT);
    struct survey_of_demand survey = {
        .paths = paths,
        .scenario = scenario,
        .trunk_gbps = arena_alloc(scratch, node_count, sizeof *survey.trunk_gbps)};
    if (!survey.trunk_gbps || !sums_init(&survey.busy_ps, resource_count, scratch) ||
        !sums_init(&survey.most_gbps, resource_count, scratch) ||
        !sums_init(&survey.messages, topology->host_count, scratch))
        return false;
    for (uint32_t link = 0; link < 2 * topology->cable_count; link++)
        if (!topology_is_host(topology, link_target(topology, link)))
            survey.trunk_gbps[link_sender(topology, link)] +=
                cable_gbps(&topology->cables[link / 2].settings);
    for (uint32_t entry = 0; entry < scenario->traffic_count; entry++) {
        survey.traffic = &scenario->traffic[entry];
        survey.results = paths->results->traffic[entry];
        /* Without ACKs a message completes as it leaves, whatever the fabric makes of it. */
        if (!connection_end_is_reliable(&survey.traffic->connection.usual) &&
            survey.traffic->pattern != PATTERN_IPOIB)
            continue;
        /* ECMP's collisions are luck, so its bound is that of the best hash. */
        survey.has_fixed_routes = !paths->results->sweeps && !paths->reroute &&
                                  !paths->network->ecmp && !entry_is_adaptive(scenario, entry);
        survey.has_one_size = has_one_size(survey.traffic);
        survey.main_share = main_share(survey.traffic);
        struct entry_answer *answer = &answers->entries[entry];
        if (!find_bandwidth(&survey, &answer->bound_gbps))
            return false;
        if (!survey.has_one_size)
            continue;
        answer->unloaded_ps = (uint64_t)llround(answer->least_message_ps);
        for (enum side side = SIDE_OUT; side <= SIDE_IN; side++)
            answer->bound_gbps = fmin(answer->bound_gbps, gbps_at_message_rate(&survey, side));
    }
    return true;
}

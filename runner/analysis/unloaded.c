#include "runner/analysis/unloaded.h"

#include <math.h>

#include "hca/profiles/costs.h"
#include "model/wire/roce.h"

bool entry_has_plain_messages(const struct traffic_description *traffic)
{
    return traffic_is_among(traffic, PLAIN_PATTERNS);
}

uint64_t message_wire_bytes(bool is_roce, enum traffic_op op, uint64_t size_bytes,
                            uint32_t mtu_bytes)
{
    uint32_t bare_bytes = wire_bare_bytes(is_roce);
    if (op == TRAFFIC_FETCH_ADD)
        return bare_bytes + WIRE_AETH_BYTES + WIRE_ATOMIC_ACK_ETH_BYTES;
    uint64_t packets = wire_packet_count((uint32_t)size_bytes, mtu_bytes);
    uint64_t bytes = divide_up(size_bytes, 4) * 4 + packets * bare_bytes;
    if (op == TRAFFIC_READ)
        return bytes + min_u64(packets, 2) * WIRE_AETH_BYTES;
    return bytes + (op == TRAFFIC_WRITE ? WIRE_RETH_BYTES : 0);
}

double atomic_interval_ns(const struct traffic_description *traffic, const struct hca_profile *hca)
{
    bool is_spread = traffic->pattern == PATTERN_PERFTEST && traffic->test == TEST_ATOMIC_BW;
    double lines = is_spread ? (double)PAGE_BYTES / CACHE_LINE_BYTES : 1;
    return fmax(ns_at_rate(hca->atomic_rate), ns_at_rate(hca->atomic_address_rate) / lines);
}

/* Switches cut through, so the bytes take their time once, on the slowest link. */
struct transit {
    double delay_ps, ps_per_byte;
};

static struct transit transit_of(const struct flow_paths *paths, struct way way)
{
    const struct scenario *scenario = paths->results->scenario;
    const struct routing *routing = paths->reroute ? paths->first_routing : NULL;
    struct transit transit = {0};
    for (struct walk walk = walk_along(paths->network, routing, way); walk_on(&walk);) {
        const struct cable_settings *cable = &scenario->topology.cables[walk.link / 2].settings;
        transit.delay_ps +=
            (double)(cable->delay_ps + (walk.hops > 1 ? scenario->switch_latency_ps : 0));
        transit.ps_per_byte = fmax(transit.ps_per_byte, 8000 / cable_gbps(cable));
    }
    return transit;
}

/* Until the responder has the request, with its payload if that has to be fetched. */
static uint64_t request_delay_ps(const struct scenario *scenario,
                                 const struct traffic_description *traffic,
                                 const struct flow_result *flow)
{
    const struct hca_profile *requester = scenario->hosts[flow->from].hca;
    bool is_fetched = !traffic_fetches(traffic) && traffic->size_bytes > traffic->inline_bytes;
    return doorbell_delay_ps(requester, 1) + (is_fetched ? requester->dma_read_latency_ps : 0) +
           scenario->hosts[flow->to].hca->receive_latency_ps;
}

static uint64_t answer_delay_ps(const struct scenario *scenario,
                                const struct traffic_description *traffic,
                                const struct flow_result *flow)
{
    const struct hca_profile *requester = scenario->hosts[flow->from].hca;
    bool is_fetched = traffic->op == TRAFFIC_READ && traffic->size_bytes;
    /* An empty Read has no payload to store before its completion. */
    bool is_empty_read = traffic->op == TRAFFIC_READ && !traffic->size_bytes;
    return (is_fetched ? scenario->hosts[flow->to].hca->dma_read_latency_ps : 0) +
           requester->receive_latency_ps +
           completion_delay_ps(requester, is_empty_read ? COMPLETION_AFTER_DATA : COMPLETION_ALONE);
}

struct unloaded unloaded_times(const struct flow_paths *paths, uint32_t entry,
                               const struct flow_result *flow)
{
    const struct scenario *scenario = paths->results->scenario;
    const struct traffic_description *traffic = &scenario->traffic[entry];
    const struct connection_end *end = connection_end_at(&traffic->connection, flow->source);
    uint32_t mtu_bytes = end->path_mtu;
    struct transit out = transit_of(paths, way_of_payload(flow, 0));
    struct transit back = transit_of(paths, way_back(way_of_payload(flow, 0)));
    uint32_t bare_bytes = wire_bare_bytes(scenario->is_roce);
    uint32_t back_bytes =
        bare_bytes + (traffic->op == TRAFFIC_READ ? WIRE_RETH_BYTES : WIRE_AETH_BYTES);
    if (traffic->op == TRAFFIC_FETCH_ADD)
        back_bytes = bare_bytes + WIRE_ATOMIC_ETH_BYTES;
    back_bytes += connection_end_rd_bytes(end, !traffic_fetches(traffic));
    double back_ps = back.delay_ps + back_bytes * back.ps_per_byte +
                     (double)answer_delay_ps(scenario, traffic, flow);
    double fixed_ps = out.delay_ps + (double)request_delay_ps(scenario, traffic, flow) + back_ps;
    uint64_t size_bytes =
        flow->tally.messages ? flow->tally.bytes / flow->tally.messages : traffic->size_bytes;
    uint64_t packet_bytes = message_wire_bytes(scenario->is_roce, traffic->op,
                                               min_u64(size_bytes, mtu_bytes), mtu_bytes);
    uint64_t message_bytes =
        message_wire_bytes(scenario->is_roce, traffic->op, size_bytes, mtu_bytes);
    uint64_t rd_bytes = connection_end_rd_bytes(end, traffic_fetches(traffic));
    packet_bytes += rd_bytes;
    message_bytes += rd_bytes * wire_packet_count((uint32_t)size_bytes, mtu_bytes);
    double message_ps = fixed_ps + (double)message_bytes * out.ps_per_byte;
    /* A ping-pong reports one way. */
    if (traffic_is_ping_pong(traffic))
        message_ps -= back_ps;
    /* A call is served as well, and a storage write has the round trip of its Read. */
    if (traffic_is_among(traffic, CALL_PATTERNS))
        message_ps +=
            (double)traffic->service_ps + (traffic_is_storage_write(traffic) ? fixed_ps : 0);
    return (struct unloaded){fixed_ps + (double)packet_bytes * out.ps_per_byte, message_ps};
}

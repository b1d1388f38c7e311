#include "runner/host/demand.h"

#include <math.h>

#include "runner/host/pattern.h"
#include "runner/scenario/traffic_rates.h"

struct visitor {
    const struct scenario *scenario;
    const struct traffic_description *traffic;
    const uint32_t *flow_counts;
    bool (*visit)(void *context, const struct demand *demand);
    void *context;
};

static bool visit_flow(void *context, struct host_pair flow)
{
    const struct visitor *visitor = context;
    const struct traffic_description *traffic = visitor->traffic;
    struct mean_payload payload = traffic_mean_payload(traffic);
    uint32_t siblings = visitor->flow_counts[traffic_member_place(traffic, flow.from)];
    bool is_read = traffic->op == TRAFFIC_READ;
    struct demand demand = {
        .flow = flow,
        .source = is_read ? flow.to : flow.from,
        .sink = is_read ? flow.from : flow.to,
        .message_bytes = payload.outbound_bytes + payload.inbound_bytes,
        .messages = traffic->count ? (double)traffic_flow_messages(traffic) : INFINITY,
        .offered_gbps = INFINITY,
        .outstanding = (double)traffic_window(traffic) * traffic->qps,
        .siblings = siblings,
        .is_read = is_read,
    };
    if (traffic_is_among(traffic, CALL_PATTERNS))
        return demand_visit_call(visitor->scenario, traffic, demand, visitor->visit,
                                 visitor->context);
    if (traffic->pattern == PATTERN_UNIFORM)
        demand.messages /= siblings;
    if (traffic_is_open_loop(traffic))
        demand.offered_gbps = demand.message_bytes * 8000 / siblings /
                              traffic_mean_gap_ps(visitor->scenario, traffic, flow.from);
    return visitor->visit(visitor->context, &demand);
}

static bool visit_flows(const struct scenario *scenario, const struct traffic_description *traffic,
                        bool (*visit)(void *context, const struct demand *demand), void *context)
{
    /* On average, uniform traffic is an all-to-all. */
    struct traffic_description flows = *traffic;
    if (flows.pattern == PATTERN_UNIFORM)
        flows.pattern = PATTERN_ALL_TO_ALL;
    struct arena arena = {0};
    struct visitor visitor = {scenario, traffic, pattern_count_flows(&flows, &arena), visit,
                              context};
    bool ok =
        visitor.flow_counts &&
        pattern_visit_flows(&flows, pattern_random_key(scenario, traffic), visit_flow, &visitor);
    arena_free(&arena);
    return ok;
}

bool demand_visit(const struct scenario *scenario, const struct traffic_description *traffic,
                  bool (*visit)(void *context, const struct demand *demand), void *context)
{
    if (traffic_is_collective(traffic))
        return demand_visit_collective(traffic, visit, context);
    return visit_flows(scenario, traffic, visit, context);
}

#include "runner/host/demand.h"

#include <math.h>

#include "runner/host/pattern.h"

struct visitor {
    const struct scenario *scenario;
    const struct traffic_description *traffic;
    bool (*visit)(void *context, const struct demand *demand);
    void *context;
};

static bool visit_flow(void *context, struct host_pair flow)
{
    const struct visitor *visitor = context;
    const struct traffic_description *traffic = visitor->traffic;
    bool is_read = traffic->op == TRAFFIC_READ;
    struct demand demand = {
        .flow = flow,
        .source = is_read ? flow.to : flow.from,
        .sink = is_read ? flow.from : flow.to,
        .message_bytes = (double)traffic->size_bytes,
        .messages = traffic->count ? (double)traffic->count : INFINITY,
        .offered_gbps = INFINITY,
        .outstanding = (double)traffic->depth * traffic->qps,
        .is_read = is_read,
    };
    if (traffic_is_among(traffic, CALL_PATTERNS))
        return demand_visit_call(visitor->scenario, traffic, demand, visitor->visit,
                                 visitor->context);
    return visitor->visit(visitor->context, &demand);
}

bool demand_visit(const struct scenario *scenario, const struct traffic_description *traffic,
                  bool (*visit)(void *context, const struct demand *demand), void *context)
{
    if (traffic_is_collective(traffic))
        return demand_visit_collective(traffic, visit, context);
    struct visitor visitor = {scenario, traffic, visit, context};
    return traffic->pattern == PATTERN_UNIFORM ||
           pattern_visit_flows(traffic, pattern_random_key(scenario, traffic), visit_flow,
                               &visitor);
}

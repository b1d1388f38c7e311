/* How long a flow's messages take when nothing else is under way. */
#ifndef IBTWIN_RUNNER_ANALYSIS_UNLOADED_H
#define IBTWIN_RUNNER_ANALYSIS_UNLOADED_H

#include "runner/analysis/flow_paths.h"

/* From a post to its completion, leaving out whatever the adapters need not spend every time. */
struct unloaded {
    double round_trip_ps; /* of one packet and its answer */
    double message_ps;
};

struct unloaded unloaded_times(const struct flow_paths *paths, uint32_t entry,
                               const struct flow_result *flow);

/* Whether each message of the entry is one request of `op` and `size`. */
bool entry_has_plain_messages(const struct traffic_description *traffic);

/* What a message of that size puts on the wire in the direction of its payload. */
uint64_t message_wire_bytes(bool is_roce, enum traffic_op op, uint64_t size_bytes,
                            uint32_t mtu_bytes);

/* A rate of 0 is no limit. */
static inline double ns_at_rate(uint64_t per_second)
{
    return per_second ? 1e9 / (double)per_second : 0;
}

/* At their target. All go to one address, but for perftest's, which step through a page. */
double atomic_interval_ns(const struct traffic_description *traffic, const struct hca_profile *hca);

#endif

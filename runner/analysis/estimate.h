/* The flow-level answer for a scenario's traffic: rates shared max-min, and no packets. */
#ifndef IBTWIN_RUNNER_ANALYSIS_ESTIMATE_H
#define IBTWIN_RUNNER_ANALYSIS_ESTIMATE_H

#include "model/error.h"
#include "runner/analysis/limit.h"

/* A figure that is NAN was not estimated. */
struct entry_estimate {
    double messages, bytes, gbps, bus_gbps, per_second;
    double min_flow_gbps, mean_flow_gbps, max_flow_gbps;
    double idle_latency_ns; /* the mean over its flows, of one message with nothing in its way */
    enum limit limit;
    const char *limit_at; /* where that held it last; NULL with LIMIT_NONE */
};

enum {
    ESTIMATE_BUSIEST_LINKS = 5
};

/* Something in the scenario that the figures leave out. */
struct blind_spot {
    const char *code, *message;
};

struct estimate {
    const struct scenario *scenario;
    enum routing_engine routing;
    double end_ns;
    struct entry_estimate *entries;
    struct busy_link links[ESTIMATE_BUSIEST_LINKS];
    struct blind_spot *blind_spots;
    uint32_t link_count, blind_spot_count;
    struct findings findings;
    struct arena arena;
};

/* `warn` may be NULL. It is called before the work, if that will be long. Free it either way. */
bool estimate_scenario(struct estimate *estimate, const struct scenario *scenario,
                       void (*warn)(uint32_t flow_count), struct error *error);
void estimate_free(struct estimate *estimate);

#endif

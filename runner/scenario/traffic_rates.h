/* How much one message or call of a traffic entry carries, and how often an open loop has one. */
#ifndef IBTWIN_RUNNER_SCENARIO_TRAFFIC_RATES_H
#define IBTWIN_RUNNER_SCENARIO_TRAFFIC_RATES_H

#include "runner/scenario/description.h"

struct mean_payload {
    double outbound_bytes; /* from the requester or client */
    double inbound_bytes;
};

struct mean_payload traffic_mean_payload(const struct traffic_description *traffic);

/* Between the arrivals at one requester of an open loop. */
double traffic_mean_gap_ps(const struct scenario *scenario,
                           const struct traffic_description *traffic, uint32_t host);

#endif

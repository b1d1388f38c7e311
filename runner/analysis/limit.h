/* What can limit traffic, and where: the terms that a run and an estimate share. */
#ifndef IBTWIN_RUNNER_ANALYSIS_LIMIT_H
#define IBTWIN_RUNNER_ANALYSIS_LIMIT_H

#include "runner/scenario/description.h"

enum limit {
    LIMIT_LINK,
    LIMIT_BACKPRESSURE,
    LIMIT_LINK_CREDITS,
    LIMIT_SEND_WINDOW,
    LIMIT_READ_DEPTH,
    LIMIT_MESSAGE_RATE,
    LIMIT_PCIE,
    LIMIT_CPU,
    LIMIT_RECEIVER,
    LIMIT_RETRANSMISSION,
    LIMIT_CONGESTION_CONTROL,
    LIMIT_OFFERED_LOAD,
    LIMIT_LATENCY,
    LIMIT_COUNT,
    LIMIT_NONE = LIMIT_COUNT, /* it never waited, or never started */
};

extern const char *const limit_names[LIMIT_COUNT];

/* A place is a link, numbered as the cabled ports are, or after all of those a host. */
struct limit_at {
    enum limit limit;
    uint32_t place;
};

static inline bool place_is_link(const struct topology *topology, uint32_t place)
{
    return place < 2 * topology->cable_count;
}

static inline uint32_t place_of_host(const struct topology *topology, uint32_t host)
{
    return 2 * topology->cable_count + host;
}

/* NULL when memory is out. */
const char *place_name(const struct topology *topology, uint32_t place, struct arena *arena);

struct link_user {
    uint32_t entry;
    double share;             /* of the link's busy time */
    uint64_t flows;           /* whose payload takes the link */
    uint64_t returning_flows; /* whose ACKs, Read requests or replies take it */
};

struct busy_link {
    uint32_t link;
    const char *name;
    double utilisation;
    struct link_user *users; /* by falling share */
    uint32_t user_count;
};

/* Takes one user for each traffic entry, in their order, and keeps those that have a share. */
void busy_link_rank_users(struct busy_link *link, uint32_t entry_count);

#endif

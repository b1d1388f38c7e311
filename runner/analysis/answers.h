/* What limited a run's traffic, where, and who shared those links. */
#ifndef IBTWIN_RUNNER_ANALYSIS_ANSWERS_H
#define IBTWIN_RUNNER_ANALYSIS_ANSWERS_H

#include "runner/world/world.h"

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
    LIMIT_COUNT,
    LIMIT_NONE = LIMIT_COUNT, /* it never waited, or never started */
};

extern const char *const limit_names[LIMIT_COUNT];

/* A place is a link, numbered as the cabled ports are, or after all of those a host. */
struct limit_at {
    enum limit limit;
    uint32_t place;
};

struct flow_answer {
    struct limit_at at;
    float share; /* of its time */
};

struct entry_answer {
    struct limit_at at;
    double shares[LIMIT_COUNT]; /* of its flows' time */
    double place_share;         /* of its limit's time, spent for that one place */
    struct flow_answer *flows;

    /* For messages of one packet: the longest waits, as many as 1% of the messages. */
    struct limit_at tail;
    uint64_t tail_wait_ps; /* their mean; 0 if there were none */

    double bound_gbps;    /* 0 if none is known */
    uint64_t unloaded_ps; /* the least latency of a message; 0 if it is not known */
};

struct link_user {
    uint32_t entry;
    double share;             /* of the link's busy time */
    uint64_t flows;           /* whose payload takes the link */
    uint64_t returning_flows; /* whose ACKs, Read requests or replies take it */
};

struct busy_link {
    uint32_t link;
    double utilisation;
    struct link_user *users; /* by falling share */
    uint32_t user_count;
};

/* The flows of one entry that back-pressure limits, and the link that holds most of them. */
struct victims {
    uint32_t entry, root;
    uint64_t flows, flows_of_root;
};

struct answers {
    struct entry_answer *entries;
    struct busy_link *links; /* the busiest and those that limit an entry, by falling use */
    struct victims *victims;
    uint32_t link_count, victim_count;
    const char **place_names; /* set for each place that the answers mention */
};

static inline bool place_is_link(const struct topology *topology, uint32_t place)
{
    return place < 2 * topology->cable_count;
}

static inline uint32_t place_of_host(const struct topology *topology, uint32_t host)
{
    return 2 * topology->cable_count + host;
}

/* Before the run: has the fabric keep what the answers need. False when memory is out. */
bool answers_attach(struct world *world);

/* After the run: fills in `answers` of the world's results. False when memory is out. */
bool answers_find(struct world *world);

#endif

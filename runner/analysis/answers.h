/* What limited a run's traffic, where, and who shared those links. */
#ifndef IBTWIN_RUNNER_ANALYSIS_ANSWERS_H
#define IBTWIN_RUNNER_ANALYSIS_ANSWERS_H

#include "runner/analysis/limit.h"
#include "runner/world/world.h"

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

    double bound_gbps;       /* 0 if none is known */
    uint64_t unloaded_ps;    /* the least latency of a message; 0 if it is not known */
    double least_message_ps; /* what that is made from: the least of its flows' unloaded times */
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

/* Before the run: has the fabric keep what the answers need. False when memory is out. */
bool answers_attach(struct world *world);

/* After the run: fills in `answers` of the world's results. False when memory is out. */
bool answers_find(struct world *world);

#endif

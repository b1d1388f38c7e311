/* What the forwarding tables say of a fabric's health. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CHECK_ROUTES_H
#define IBTWIN_RUNNER_ANALYSIS_CHECK_ROUTES_H

#include "runner/scenario/description.h"

enum {
    BUSIEST_LINKS = 5
};

/* Pairs are ordered pairs of hosts, and a link is one direction of a cable between switches. */
struct route_health {
    enum routing_engine engine;
    bool is_roce;
    uint64_t reachable_pairs, unreachable_pairs;
    uint32_t longest_path; /* in cables */
    double mean_path;
    double mean_routes_per_link;
    struct loaded_link {
        const char *name;
        uint64_t routes;
    } busiest[BUSIEST_LINKS]; /* the most loaded first; the rest are zeroed */
    uint32_t busiest_count;
    const char **credit_loop; /* its links, in order */
    uint32_t credit_loop_length;
    uint32_t sl_count; /* that the engine hands out */
};

bool check_routes(struct route_health *health, const struct scenario *scenario,
                  const struct routing *routing, struct findings *findings, struct arena *arena,
                  struct error *error);

#endif

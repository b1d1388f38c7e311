/* The links that a finished run's flows took. */
#ifndef IBTWIN_RUNNER_ANALYSIS_FLOW_PATHS_H
#define IBTWIN_RUNNER_ANALYSIS_FLOW_PATHS_H

#include "fabric/ethernet.h"
#include "runner/world/world.h"

/* One direction of a flow. */
struct way {
    uint32_t from, to;
    uint16_t from_lid, to_lid;
    uint16_t source_port, source_port_back; /* under ECMP */
};

/* Under ECMP each of a flow's pairs of QPs has a way of its own. */
static inline uint32_t flow_way_count(const struct flow_result *flow)
{
    return flow->source_port_count ? flow->source_port_count : 1;
}

static inline struct way way_of_payload(const struct flow_result *flow, uint32_t index)
{
    const uint16_t *ports = flow->source_ports ? flow->source_ports[index] : NULL;
    return (struct way){flow->source,   flow->sink,           flow->source_lid,
                        flow->sink_lid, ports ? ports[0] : 0, ports ? ports[1] : 0};
}

static inline struct way way_back(struct way way)
{
    return (struct way){way.to,         way.from, way.to_lid, way.from_lid, way.source_port_back,
                        way.source_port};
}

struct flow_paths {
    const struct results *results;
    const struct network *network;
    const struct routing *first_routing;
    const struct sweep_result *reroute; /* the first sweep that changed routes, or NULL */
    /* For each link, and each of a flow's two ways: the latest mark that it got. */
    uint64_t (*marks)[2];
    uint64_t mark;
    struct way way;
    bool is_adaptive;
};

/* False when memory is out. */
bool flow_paths_init(struct flow_paths *paths, struct world *world, struct arena *arena);

/* Goes link by link. `routing` is NULL for the tables as the run left them. */
struct walk {
    const struct network *network;
    const struct routing *routing;
    uint32_t node;
    struct flow_key flow;
    uint32_t hops;
    uint32_t link; /* the latest, which led to `node` */
};

static inline struct walk walk_along(const struct network *network, const struct routing *routing,
                                     struct way way)
{
    return (struct walk){network, routing, way.from, {way.from_lid, way.to_lid, way.source_port},
                         0,       0};
}

bool walk_on(struct walk *walk);

bool entry_is_adaptive(const struct scenario *scenario, uint32_t entry);

/* Makes this the flow that flow_paths_take() is about. */
void flow_paths_select(struct flow_paths *paths, uint32_t entry, const struct flow_result *flow);

enum flow_direction {
    WITH_PAYLOAD,
    AGAINST_PAYLOAD,
};

/* By the tables of its own time, or by any shortest path if it is routed adaptively. */
bool flow_paths_take(const struct flow_paths *paths, enum flow_direction direction, uint32_t link);

/* The share of the run that the link spent sending. */
double link_utilisation(const struct flow_paths *paths, uint32_t link);
/* The entry's share of that time. All of it is a lone entry's. */
double link_share_of_entry(const struct flow_paths *paths, uint32_t link, uint32_t entry);

/* The two ends of a link. */
static inline uint32_t link_sender(const struct topology *topology, uint32_t link)
{
    return topology_cabled_port(topology, link).node;
}

static inline uint32_t link_target(const struct topology *topology, uint32_t link)
{
    return topology_cabled_port(topology, link ^ 1).node;
}

#endif

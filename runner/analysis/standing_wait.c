#include "runner/analysis/standing_wait.h"

#define NO_ROOT UINT32_MAX

/* Zero unless the lane has been held for longer than its cable's round trip explains. */
static uint64_t held_ps(const struct network *network, struct cable_end sender, uint32_t lane)
{
    const struct link_lane *state = &network_link_port(network, sender)->lanes[lane];
    uint64_t ps = state->wanted_blocks ? network->kernel->now_ps - state->stalled_since_ps : 0;
    return ps > 2 * state->delay_ps ? ps : 0;
}

/* Of the exits that the link's packets wait for, the one that has been held longest. */
static uint32_t next_held_link(const struct network *network, uint32_t link, uint32_t lane)
{
    struct cable_end entry = topology_cabled_port(network->topology, link ^ 1);
    uint32_t next = NO_ROOT;
    uint64_t most_ps = 0;
    for (uint32_t port = 1; port <= network->topology->nodes[entry.node].port_count; port++) {
        struct cable_end exit = {entry.node, (uint8_t)port};
        if (network_first_waiting(network, entry, exit.port, lane) &&
            held_ps(network, exit, lane) > most_ps) {
            most_ps = held_ps(network, exit, lane);
            next = cause_link(network_link_port(network, exit)->busy_cause);
        }
    }
    return next;
}

/* The link to the adapter at which a chain of held links ends. A cycle has none. */
static uint32_t root_of(const struct network *network, uint32_t link, uint32_t lane)
{
    const struct topology *topology = network->topology;
    for (uint32_t hops = 0; link != NO_ROOT && hops < 2 * topology->cable_count; hops++) {
        if (topology_is_host(topology, link_target(topology, link)))
            return link;
        link = next_held_link(network, link, lane);
    }
    return NO_ROOT;
}

void standing_wait_charge(struct waits *waits, const struct network *network,
                          const struct flow_result *flow)
{
    uint32_t lane = network->lane_of_sl[flow->sl];
    uint64_t now_ps = network->kernel->now_ps;
    uint64_t open_ps = now_ps - min_u64(now_ps, waits->since_ps);
    for (uint32_t i = 0; flow->posts > flow->tally.messages && i < flow_way_count(flow); i++) {
        for (struct walk walk = walk_along(network, NULL, way_of_payload(flow, i));
             walk_on(&walk);) {
            struct cable_end sender = topology_cabled_port(network->topology, walk.link);
            uint64_t ps = min_u64(open_ps, held_ps(network, sender, lane));
            uint32_t root = ps ? root_of(network, walk.link, lane) : NO_ROOT;
            if (root == NO_ROOT)
                continue;
            waits->ps[WAIT_PORT] += ps;
            blame_add(&waits->at_port, cause_at(root, CAUSE_DRAIN), ps);
            return;
        }
    }
}

/* The running fabric: every switch, link and host port of a topology. */
#ifndef IBTWIN_FABRIC_NETWORK_H
#define IBTWIN_FABRIC_NETWORK_H

#include "fabric/host_port.h"
#include "fabric/qos.h"
#include "fabric/routing/routing.h"
#include "fabric/switch.h"

struct network_settings {
    struct switch_settings switches;
    const uint64_t *host_buffer_bytes; /* for each host */
    const struct qos *qos;             /* NULL for the usual */
    bool is_adaptive, is_ethernet;
    uint64_t seed;       /* for bit errors */
    uint32_t sls_in_use; /* a bit for each; only their VLs get state */
};

/* The management agents of all nodes. */
struct management_listener {
    void *context;
    /*
     * A whole VL15 packet for this node, by its own LID or the permissive one, and now the
     * listener's. `at` has the port that it came in by.
     */
    void (*received)(void *context, struct cable_end at, struct packet *packet);
    /* The port has gone Down, or come up to Init. Not told for a dead node's own ports. */
    void (*link_changed)(void *context, struct cable_end at);
};

struct network {
    struct kernel *kernel;
    struct management_listener management; /* without one, management packets are dropped */
    const struct topology *topology;
    struct host_port *hosts;
    struct ib_switch *switches;
    struct packet_pool packets;
    struct packet_ledger ledger;
    struct packet_inspector inspector;
    const struct ecmp *ecmp; /* or NULL, where the tables alone decide */
    bool is_adaptive;
    uint64_t epoch;                          /* counts changes to tables, LIDs and port states */
    uint32_t *node_by_lid;                   /* NULL while they are the topology's */
    const struct lane_tables *latest_tables; /* for ports to share */
    uint64_t dropped_management;
    uint32_t lane_count;
    uint8_t lane_of_sl[WIRE_SL_COUNT];
    uint8_t vl_of_lane[WIRE_SL_COUNT];
};

/* It lives in the kernel's arena, and refers to the topology and routing. NULL without memory. */
struct network *network_create(struct kernel *kernel, const struct topology *topology,
                               const struct routing *routing,
                               const struct network_settings *settings);

static inline struct ib_switch *network_switch(const struct network *network, uint32_t node)
{
    return &network->switches[node - network->topology->host_count];
}

/* The lane of each SL. One whose VL has no state gets the first. */
void network_map_sls(const struct network *network, const struct qos *qos, uint8_t *lane_of_sl);

extern const struct action_type network_management_arrival;

struct link_port *network_link_port(const struct network *network, struct cable_end end);
struct port_counters network_port_counters(const struct network *network, struct cable_end end);

/*
 * Has each link count its busy time for so many labels, or as many as there is room for, and for
 * all others together. False when memory is out.
 */
bool network_count_labels(struct network *network, uint32_t label_count);

/* Whether any packet is on a cable, queued in a switch or held back at a host's port. */
static inline bool network_has_packets(const struct network *network)
{
    return network->ledger.inside > 0;
}

/* The host or switch sends nothing more, and discards what it holds and whatever reaches it. */
void network_kill(struct network *network, uint32_t node);
bool network_is_dead(const struct network *network, uint32_t node);

struct network_totals {
    uint64_t packets; /* sent by adapters */
    uint64_t hops;
    uint64_t dropped;
};
struct network_totals network_totals(const struct network *network);

/* The first packet that came in by `entry` and waits for that exit and lane of its switch; or NULL.
 */
const struct packet *network_first_waiting(const struct network *network, struct cable_end entry,
                                           uint8_t exit, uint32_t lane);

/* With no packet in the fabric: whether every credit is back with its sender, or on its way. */
bool network_credits_are_whole(const struct network *network);

#endif

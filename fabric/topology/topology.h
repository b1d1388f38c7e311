/* The cabling of a subnet as a plain graph. Nothing in it changes while a simulation runs. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_TOPOLOGY_H
#define IBTWIN_FABRIC_TOPOLOGY_TOPOLOGY_H

#include "fabric/speed.h"
#include "model/arena.h"
#include "model/wire/packet.h"

#define NO_NODE UINT32_MAX
enum {
    MAX_SWITCH_PORTS = 254,
    MAX_NODES = WIRE_MAX_UNICAST_LID, /* each host and each switch takes one unicast LID (S1) */
};

struct cable_settings {
    struct link_speed speed;
    uint64_t delay_ps; /* one way */
    double efficiency; /* the share of the data rate left for packets; 0 for the speed's own */
    double bit_error_rate;
};

struct cable_end {
    uint32_t node;
    uint8_t port;
};

struct cable {
    struct cable_end ends[2];
    struct cable_settings settings;
};

struct node_port {
    struct cable_end peer; /* its node is NO_NODE where no cable is plugged in */
    uint32_t cable;
};

struct node {
    const char *name; /* unique */
    uint64_t guid;    /* a host's is its port GUID */
    uint16_t lid;
    uint16_t claimed_lid; /* the one that it came with, as from a file; or 0 */
    uint8_t port_count;
    uint8_t adapter_port;    /* for a host: which port of its adapter it is, for display */
    struct node_port *ports; /* indexed 1 to port_count. A host has just port 1, always cabled */
};

struct topology {
    struct arena arena;
    struct node *nodes; /* the hosts, then the switches */
    uint32_t host_count, switch_count;
    struct cable *cables;
    uint32_t cable_count;
    uint8_t lmc;             /* each host has 2^lmc LIDs, from its own on (S1) */
    uint32_t lid_limit;      /* above every LID in use */
    uint32_t *node_by_lid;   /* lid_limit entries; NO_NODE for an unused LID */
    uint32_t *nodes_by_name; /* every node, sorted by name */
    double oversubscription; /* a generated fat tree's hosts for each uplink on a leaf; else 0 */
};

static inline uint32_t topology_node_count(const struct topology *topology)
{
    return topology->host_count + topology->switch_count;
}

static inline bool topology_is_host(const struct topology *topology, uint32_t node)
{
    return node < topology->host_count;
}

/* All cables are of one link layer. */
static inline bool topology_is_ethernet(const struct topology *topology)
{
    return topology->cable_count && topology->cables->settings.speed.is_ethernet;
}

/* Cabled ports are numbered from 0 to twice the cables. */
static inline struct cable_end topology_cabled_port(const struct topology *topology, uint32_t index)
{
    return topology->cables[index / 2].ends[index % 2];
}

/* The rate at which the cable carries packets. */
static inline double cable_gbps(const struct cable_settings *cable)
{
    return link_speed_gbps(cable->speed) *
           (cable->efficiency > 0 ? cable->efficiency : link_speed_efficiency(cable->speed));
}

/* The node of that name, or NO_NODE. */
uint32_t topology_find(const struct topology *topology, const char *name);

void topology_free(struct topology *topology);

#endif

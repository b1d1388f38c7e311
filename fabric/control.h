/* What management agents and faults can read and change in a running network. */
#ifndef IBTWIN_FABRIC_CONTROL_H
#define IBTWIN_FABRIC_CONTROL_H

#include "fabric/network.h"

/*
 * A network starts as a manager would leave it: with the topology's LIDs, the routing's tables, the
 * QoS settings, and every cabled port Active. This takes all that away, and leaves the ports in
 * Init.
 */
void network_go_cold(struct network *network);

/* Both ends go Down, or to Init, and the listener hears of each. Killing a node pulls its cables.
 */
void network_set_cable(struct network *network, uint32_t cable, bool is_up);

/* Down for a port without a cable. Only a port that is not Down can be set, and not to Down. */
enum port_state network_port_state(const struct network *network, struct cable_end end);
void network_set_port_state(struct network *network, struct cable_end end, enum port_state state);

/* Those that return a bool give false when memory is out. */

/* A node's base LID, 0 if it has none. A host answers to 2^lmc of them. */
uint16_t network_lid(const struct network *network, uint32_t node);
bool network_set_lid(struct network *network, uint32_t node, uint16_t lid, uint8_t lmc);
/* NO_NODE if none has it. */
uint32_t network_node_at_lid(const struct network *network, uint16_t lid);

/* A switch's forwarding table. NO_ROUTE beyond its end. */
uint8_t network_route(const struct network *network, uint32_t node, uint16_t lid);
bool network_set_routes(struct network *network, uint32_t node, uint16_t first_lid,
                        const uint8_t *ports, uint32_t count);

/*
 * The arbitration of one port, and for a host its SL map too: a packet keeps the VL that its host
 * gave it. It is copied. Only VLs that the network was made for can be used.
 */
bool network_set_qos(struct network *network, struct cable_end end, const struct qos *qos);

/*
 * Queues a packet from the network's pool, with its `wire` filled in, on VL15 of a port. A switch's
 * port 0 forwards it by its DLID. It is dropped if the port is Down or its queue is full (L6).
 */
void network_send_management(struct network *network, struct cable_end from, struct packet *packet);

/* What the present tables and ports would do with a data packet. */
struct route_trace {
    enum {
        ROUTE_ARRIVES,
        ROUTE_NO_ENTRY,
        ROUTE_PORT_NOT_ACTIVE,
        ROUTE_WRONG_HOST,
        ROUTE_LOOPS
    } outcome;
    struct cable_end at; /* the node where it ends, and any port that it cannot leave by */
    uint32_t hops;
    bool has_alternatives; /* adaptive routing could choose on the way */
};
struct route_trace network_trace(const struct network *network, uint32_t from_host, uint16_t dlid);

/* The cables from any node to the host at that LID, or 0 if a data packet would not get there. */
uint32_t network_hops(const struct network *network, uint32_t node, uint16_t dlid);

#endif

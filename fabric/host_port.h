/* The fabric's end of a host: it pulls packets from the adapter, and hands arrivals to it. */
#ifndef IBTWIN_FABRIC_HOST_PORT_H
#define IBTWIN_FABRIC_HOST_PORT_H

#include "fabric/host_faults.h"
#include "model/port.h"
#include "model/trace.h"

/* Sees each packet as an adapter starts to send it, and says what becomes of it. */
struct packet_inspector {
    void *context;
    enum packet_fate (*inspect)(void *context, uint32_t host, struct packet *packet);
    uint64_t delay_ps; /* how late a delayed or duplicated packet is; set it before answering */
};

struct host_port {
    alignas(CACHE_LINE_BYTES) struct link_receiver receiver;
    struct packet_ledger *ledger;
    const struct packet_inspector *inspector; /* whose `inspect` may be NULL */
    const uint8_t *vl_of_lane;
    uint32_t host;
    bool is_slow; /* dead, throttled, on Ethernet, or with an adapter that takes its time */
    struct port port;
    struct link_port link;
    struct host_faults faults;
};

/* For a port whose other members, and the fabric's half of `port`, are set. False without memory.
 */
bool host_port_init(struct host_port *port, struct kernel *kernel, uint64_t buffer_bytes);

/* The packet leaves the fabric, and is the adapter's. */
static inline void host_port_hand_over(struct host_port *host, struct packet *packet)
{
    host->ledger->inside--;
    host->port.receive(host->port.adapter, packet);
}

#endif

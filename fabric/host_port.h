/* The fabric's end of a host: it pulls packets from the adapter, and hands arrivals to it. */
#ifndef IBTWIN_FABRIC_HOST_PORT_H
#define IBTWIN_FABRIC_HOST_PORT_H

#include "fabric/link.h"
#include "model/port.h"
#include "model/trace.h"

/* Sees each packet as an adapter starts to send it, and says what becomes of it. */
struct packet_inspector {
    void *context;
    enum packet_fate (*inspect)(void *context, uint32_t host, const struct packet *packet);
};

struct host_port {
    alignas(CACHE_LINE_BYTES) struct link_receiver receiver;
    struct pool *packets;
    const struct packet_inspector *inspector; /* whose `inspect` may be NULL */
    const uint8_t *vl_of_lane;
    uint32_t host;
    struct port port;
    struct link_port link;
};

/* For a port whose other members, and the fabric's half of `port`, are set. False without memory.
 */
bool host_port_init(struct host_port *port, struct kernel *kernel, uint64_t buffer_bytes);

#endif

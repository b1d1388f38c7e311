/* What only the traffic pattern `ipoib` has. */
#ifndef IBTWIN_RUNNER_SCENARIO_IPOIB_DESCRIPTION_H
#define IBTWIN_RUNNER_SCENARIO_IPOIB_DESCRIPTION_H

#include "runner/scenario/connection_description.h"

enum {
    IPOIB_HEADER_BYTES = 4,
    IP_HEADER_BYTES = 20,
    TCP_HEADER_BYTES = 20,
    IPOIB_CONNECTED_MTU_BYTES = 65520,
};

enum ipoib_mode {
    IPOIB_DATAGRAM,
    IPOIB_CONNECTED,
};

struct ipoib_description {
    enum ipoib_mode mode;
    uint32_t mtu_bytes; /* of an IP packet, without IPoIB's own header */
    uint32_t window_bytes;
    uint64_t tcp_timeout_ps, arp_timeout_ps;
    union ibtwin_gid broadcast_gid;
    uint16_t broadcast_lid;
};

/* The most payload in one TCP segment. */
static inline uint32_t ipoib_segment_bytes(const struct ipoib_description *ipoib)
{
    return ipoib->mtu_bytes - IP_HEADER_BYTES - TCP_HEADER_BYTES;
}

#endif

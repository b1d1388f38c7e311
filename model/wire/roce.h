/* What RoCEv2's framing costs on a link, and the UDP port that tells its flows apart (W9). */
#ifndef IBTWIN_MODEL_WIRE_ROCE_H
#define IBTWIN_MODEL_WIRE_ROCE_H

#include "model/wire/packet.h"

enum {
    ROCE_ETHERNET_BYTES = 14,
    ROCE_IPV4_BYTES = 20,
    ROCE_UDP_BYTES = 8,
    ROCE_FCS_BYTES = 4,
    ROCE_GAP_BYTES = 20, /* the preamble and the gap between frames, which take no buffer */
    ROCE_LEAST_FRAME_BYTES = 64,
    ROCE_LEAST_LINK_BYTES = ROCE_LEAST_FRAME_BYTES + ROCE_GAP_BYTES,
    ROCE_BARE_BYTES = ROCE_ETHERNET_BYTES + ROCE_IPV4_BYTES + ROCE_UDP_BYTES + WIRE_BTH_BYTES +
                      WIRE_ICRC_BYTES + ROCE_FCS_BYTES + ROCE_GAP_BYTES,
    ROCE_FIRST_SOURCE_PORT = 0xC000,
    ROCE_PRIORITY_COUNT = 8,
};

/* What a packet with only a BTH holds a link for, besides its payload. */
static inline uint32_t wire_bare_bytes(bool is_ethernet)
{
    return is_ethernet ? ROCE_BARE_BYTES : WIRE_BARE_BYTES;
}

/* The bytes for which a packet holds a link. On InfiniBand a GRH comes on top. */
static inline uint32_t wire_link_bytes(bool is_ethernet, uint8_t opcode, uint32_t payload_bytes)
{
    uint32_t bytes = wire_length_bytes(opcode, payload_bytes);
    if (!is_ethernet)
        return bytes;
    bytes += ROCE_BARE_BYTES - WIRE_BARE_BYTES;
    return bytes < ROCE_LEAST_LINK_BYTES ? ROCE_LEAST_LINK_BYTES : bytes;
}

/* As Linux has it: a flow label of 0 is made from the two QPNs, so both directions share a port. */
static inline uint16_t roce_source_port(uint32_t flow_label, uint32_t qp, uint32_t peer_qp)
{
    if (!flow_label) {
        uint64_t product = (uint64_t)qp * peer_qp;
        product ^= product >> 20;
        product ^= product >> 40;
        flow_label = (uint32_t)product & 0xFFFFF;
    }
    return (uint16_t)(((flow_label & 0x3FFF) ^ flow_label >> 14) | ROCE_FIRST_SOURCE_PORT);
}

#endif

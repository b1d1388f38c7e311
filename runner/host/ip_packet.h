/* What IPoIB carries, as it is on the wire: its own header (RFC 4391), then ARP or IPv4 and TCP. */
#ifndef IBTWIN_RUNNER_HOST_IP_PACKET_H
#define IBTWIN_RUNNER_HOST_IP_PACKET_H

#include "model/base.h"

enum ip_kind {
    IP_FOREIGN, /* none of the others */
    IP_ARP_REQUEST,
    IP_ARP_REPLY,
    IP_TCP,
};

/* It has no LID: that takes a path to the GID. */
struct link_address {
    uint64_t guid;
    uint32_t qp_number; /* of the interface's UD QP */
    bool takes_connections;
};

struct ip_packet {
    enum ip_kind kind;
    uint32_t source, destination; /* for ARP, the sender's and the target's */
    union {
        struct {
            struct link_address sender, target;
        } arp;
        struct {
            uint16_t source_port, destination_port;
            uint32_t sequence, acknowledged;
            uint32_t payload_bytes;
            bool is_pushed;
        } tcp;
    };
};

/* From IPoIB's header to the end of the payload. */
uint32_t ip_packet_bytes(const struct ip_packet *packet);

/* Writes the headers. TCP's checksum is that of a payload of zeros. */
void ip_packet_encode(const struct ip_packet *packet, uint8_t *bytes);

/* From the first `count` bytes of a packet, which may be NULL. */
struct ip_packet ip_packet_decode(const uint8_t *bytes, uint32_t count);

#endif

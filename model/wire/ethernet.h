/* RoCEv2 packets as bytes: untagged Ethernet, IPv4 and UDP, from the MACs through the ICRC (W9). */
#ifndef IBTWIN_MODEL_WIRE_ETHERNET_H
#define IBTWIN_MODEL_WIRE_ETHERNET_H

#include "model/wire/codec.h"
#include "model/wire/roce.h"

enum {
    ETHERNET_MAC_BYTES = 6,
    ROCE_UDP_PORT = 4791,
    ROCE_CNP = 0x81, /* on the wire; a decoded packet has WIRE_CNP (C4) */
};

/* What stands in for the LRH and the GRH. */
struct ethernet_headers {
    uint8_t dest_mac[ETHERNET_MAC_BYTES], source_mac[ETHERNET_MAC_BYTES];
    uint8_t tos, ttl;
    uint16_t ip_id;
    uint32_t source_ip, dest_ip;
    uint16_t source_port;
    uint8_t bth_reserved; /* the six bits beside BECN, which some adapters use */
};

/* Those that a packet of the simulation has. `fecn` becomes ECN's mark. */
struct ethernet_headers ethernet_headers_of(const struct wire_packet *packet, uint16_t source_port);

/* As wire_encode(). A short frame is padded. The FCS is left out, as a capture leaves it out. */
size_t ethernet_encode(const struct wire_codec *codec, const struct wire_packet *packet,
                       const struct ethernet_headers *headers,
                       uint8_t bytes[WIRE_MAX_PACKET_BYTES]);

/* As wire_decode(). Whatever follows the IP packet, a pad or an FCS, is passed over. */
enum wire_flaw ethernet_decode(const struct wire_codec *codec, uint8_t *bytes, size_t size,
                               struct wire_packet *packet, struct ethernet_headers *headers);

/* What a datagram's receive gets in place of a GRH: 20 zeros, and the IPv4 header (T2). */
void ethernet_encode_grh(const struct wire_packet *packet, uint8_t bytes[WIRE_GRH_BYTES]);

/* Where those bytes have the sender's address. */
enum {
    ROCE_GRH_SOURCE_IP_OFFSET = WIRE_GRH_BYTES - ROCE_IPV4_BYTES + 12
};

#endif

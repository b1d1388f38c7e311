#include "model/wire/ethernet.h"

#include "model/wire/ip_address.h"

enum {
    ETHER_TYPE_IPV4 = 0x0800,
    IPV4_WITHOUT_OPTIONS = 0x45,
    IP_DO_NOT_FRAGMENT = 0x4000,
    IP_FRAGMENT_MASK = 0x3FFF,
    IP_PROTOCOL_UDP = 17,
    USUAL_TTL = 64,
    ECN_MASK = 3,
    ECN_CAPABLE = 2,
    ECN_CONGESTED = 3,
    BTH_RESERVED_MASK = 0x3F,
    LEAST_CAPTURED_BYTES = ROCE_LEAST_FRAME_BYTES - ROCE_FCS_BYTES,

    /* From the start of the IP header. */
    TOS_AT = 1,
    TTL_AT = 8,
    IP_CHECKSUM_AT = 10,
    UDP_CHECKSUM_AT = ROCE_IPV4_BYTES + 6,
    BTH_AT = ROCE_IPV4_BYTES + ROCE_UDP_BYTES,
    CONGESTION_BITS_AT = BTH_AT + 4,
    LEAST_IP_BYTES = BTH_AT + WIRE_BTH_BYTES + WIRE_ICRC_BYTES,
};

_Static_assert(ROCE_ETHERNET_BYTES + LEAST_IP_BYTES <= WIRE_BARE_BYTES + WIRE_GRH_BYTES,
               "a frame fits where a packet with a GRH does");

/* A host's is locally administered. A group's is IPv4's usual one. */
static void make_mac(uint8_t *mac, uint32_t ip)
{
    put_big_endian(&mac, ETHERNET_MAC_BYTES,
                   ip_is_multicast(ip) ? UINT64_C(0x01005E000000) | (ip & 0x7FFFFF)
                                       : UINT64_C(0x020000000000) | ip);
}

struct ethernet_headers ethernet_headers_of(const struct wire_packet *packet, uint16_t source_port)
{
    const struct wire_grh *grh = packet->grh;
    /* Switches take the priority from the top three bits of the DSCP. */
    uint32_t tos = grh && grh->traffic_class ? grh->traffic_class & ~(uint32_t)ECN_MASK
                                             : (uint32_t)packet->sl % ROCE_PRIORITY_COUNT << 5;
    struct ethernet_headers headers = {
        .tos = (uint8_t)(tos | (packet->fecn ? ECN_CONGESTED : ECN_CAPABLE)),
        .ttl = grh && grh->hop_limit ? grh->hop_limit : USUAL_TTL,
        .source_ip = ip_of_key(packet->slid),
        .dest_ip = grh ? ip_of_gid(grh->dest_gid) : ip_of_key(packet->dlid),
        .source_port = source_port,
    };
    make_mac(headers.source_mac, headers.source_ip);
    make_mac(headers.dest_mac, headers.dest_ip);
    return headers;
}

/* 0 for a header that has the right one in it. */
static uint16_t ip_checksum(const uint8_t *header)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < ROCE_IPV4_BYTES / 2; i++)
        sum += take_big_endian(&header, 2);
    while (sum >> 16)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

static uint32_t ip_bytes_of(const struct wire_packet *packet)
{
    return wire_length_bytes(packet->opcode, packet->payload_bytes) - WIRE_LRH_BYTES -
           WIRE_VCRC_BYTES + BTH_AT;
}

static void put_ip(uint8_t **cursor, const struct ethernet_headers *headers, uint32_t ip_bytes)
{
    uint8_t *start = *cursor;
    put_big_endian(cursor, 1, IPV4_WITHOUT_OPTIONS);
    put_big_endian(cursor, 1, headers->tos);
    put_big_endian(cursor, 2, ip_bytes);
    put_big_endian(cursor, 2, headers->ip_id);
    put_big_endian(cursor, 2, IP_DO_NOT_FRAGMENT);
    put_big_endian(cursor, 1, headers->ttl);
    put_big_endian(cursor, 1, IP_PROTOCOL_UDP);
    put_big_endian(cursor, 2, 0);
    put_big_endian(cursor, IP_BYTES, headers->source_ip);
    put_big_endian(cursor, IP_BYTES, headers->dest_ip);
    uint8_t *checksum = start + IP_CHECKSUM_AT;
    put_big_endian(&checksum, 2, ip_checksum(start));
}

/* Kept out of the adapter's flattened receive path, which has many copies of its caller. */
__attribute__((noinline)) void ethernet_encode_grh(const struct wire_packet *packet,
                                                   uint8_t bytes[WIRE_GRH_BYTES])
{
    struct ethernet_headers headers = ethernet_headers_of(packet, 0);
    memset(bytes, 0, WIRE_GRH_BYTES - ROCE_IPV4_BYTES);
    bytes += WIRE_GRH_BYTES - ROCE_IPV4_BYTES;
    put_ip(&bytes, &headers, ip_bytes_of(packet));
}

/* Ones stand for the LRH that it lacks, and for what may change on the way. */
static uint32_t icrc_of(const struct wire_codec *codec, const uint8_t *ip, size_t ip_bytes)
{
    uint8_t start[WIRE_LRH_BYTES + BTH_AT + WIRE_BTH_BYTES];
    memset(start, 0xFF, WIRE_LRH_BYTES);
    uint8_t *masked = memcpy(start + WIRE_LRH_BYTES, ip, BTH_AT + WIRE_BTH_BYTES);
    masked[TOS_AT] = masked[TTL_AT] = masked[CONGESTION_BITS_AT] = 0xFF;
    memset(masked + IP_CHECKSUM_AT, 0xFF, 2);
    memset(masked + UDP_CHECKSUM_AT, 0xFF, 2);
    uint32_t remainder = crc_update(&codec->icrc, UINT32_MAX, start, sizeof start);
    return ~crc_update(&codec->icrc, remainder, ip + BTH_AT + WIRE_BTH_BYTES,
                       ip_bytes - LEAST_IP_BYTES);
}

size_t ethernet_encode(const struct wire_codec *codec, const struct wire_packet *packet,
                       const struct ethernet_headers *headers, uint8_t bytes[WIRE_MAX_PACKET_BYTES])
{
    uint32_t ip_bytes = ip_bytes_of(packet);
    memcpy(bytes, headers->dest_mac, ETHERNET_MAC_BYTES);
    memcpy(bytes + ETHERNET_MAC_BYTES, headers->source_mac, ETHERNET_MAC_BYTES);
    uint8_t *cursor = bytes + 2 * ETHERNET_MAC_BYTES;
    put_big_endian(&cursor, 2, ETHER_TYPE_IPV4);
    uint8_t *ip = cursor;
    put_ip(&cursor, headers, ip_bytes);
    put_big_endian(&cursor, 2, headers->source_port);
    put_big_endian(&cursor, 2, ROCE_UDP_PORT);
    put_big_endian(&cursor, 2, ip_bytes - ROCE_IPV4_BYTES);
    put_big_endian(&cursor, 2, 0); /* no checksum: the ICRC covers more */
    cursor = wire_encode_transport(packet, cursor);
    if (packet->opcode == WIRE_CNP)
        ip[BTH_AT] = ROCE_CNP;
    ip[CONGESTION_BITS_AT] |= headers->bth_reserved & BTH_RESERVED_MASK;
    put_little_endian(&cursor, WIRE_ICRC_BYTES, icrc_of(codec, ip, ip_bytes));
    while (cursor < bytes + LEAST_CAPTURED_BYTES)
        *cursor++ = 0;
    return (size_t)(cursor - bytes);
}

/* `ip_bytes` comes as the room that there is, and goes as the packet's length. */
static enum wire_flaw take_ip_and_udp(const uint8_t *ip, size_t *ip_bytes,
                                      struct ethernet_headers *headers)
{
    const uint8_t *cursor = ip;
    uint64_t version = take_big_endian(&cursor, 1);
    headers->tos = (uint8_t)take_big_endian(&cursor, 1);
    uint64_t length = take_big_endian(&cursor, 2);
    headers->ip_id = (uint16_t)take_big_endian(&cursor, 2);
    uint64_t fragment = take_big_endian(&cursor, 2) & IP_FRAGMENT_MASK;
    headers->ttl = (uint8_t)take_big_endian(&cursor, 1);
    uint64_t protocol = take_big_endian(&cursor, 1);
    cursor += 2;
    headers->source_ip = (uint32_t)take_big_endian(&cursor, IP_BYTES);
    headers->dest_ip = (uint32_t)take_big_endian(&cursor, IP_BYTES);
    headers->source_port = (uint16_t)take_big_endian(&cursor, 2);
    uint64_t dest_port = take_big_endian(&cursor, 2);
    uint64_t udp_bytes = take_big_endian(&cursor, 2);
    headers->bth_reserved = ip[CONGESTION_BITS_AT] & BTH_RESERVED_MASK;
    if (version != IPV4_WITHOUT_OPTIONS || fragment || protocol != IP_PROTOCOL_UDP ||
        ip_checksum(ip) || dest_port != ROCE_UDP_PORT)
        return WIRE_BAD_HEADER;
    if (length < LEAST_IP_BYTES || length > *ip_bytes || length % 4 ||
        udp_bytes != length - ROCE_IPV4_BYTES)
        return WIRE_BAD_LENGTH;
    *ip_bytes = length;
    return WIRE_SOUND;
}

enum wire_flaw ethernet_decode(const struct wire_codec *codec, uint8_t *bytes, size_t size,
                               struct wire_packet *packet, struct ethernet_headers *headers)
{
    *packet = (struct wire_packet){0};
    *headers = (struct ethernet_headers){0};
    if (size < ROCE_ETHERNET_BYTES + LEAST_IP_BYTES)
        return WIRE_BAD_LENGTH;
    memcpy(headers->dest_mac, bytes, ETHERNET_MAC_BYTES);
    memcpy(headers->source_mac, bytes + ETHERNET_MAC_BYTES, ETHERNET_MAC_BYTES);
    const uint8_t *cursor = bytes + 2 * ETHERNET_MAC_BYTES;
    if (take_big_endian(&cursor, 2) != ETHER_TYPE_IPV4)
        return WIRE_BAD_HEADER;
    uint8_t *ip = bytes + ROCE_ETHERNET_BYTES;
    size_t ip_bytes = size - ROCE_ETHERNET_BYTES;
    enum wire_flaw flaw = take_ip_and_udp(ip, &ip_bytes, headers);
    if (flaw)
        return flaw;
    cursor = ip + ip_bytes - WIRE_ICRC_BYTES;
    if (take_little_endian(&cursor, WIRE_ICRC_BYTES) != icrc_of(codec, ip, ip_bytes))
        return WIRE_BAD_ICRC;
    if (ip[BTH_AT] == WIRE_CNP)
        return WIRE_BAD_OPCODE;
    return wire_decode_transport(ip + BTH_AT, ip_bytes - BTH_AT - WIRE_ICRC_BYTES,
                                 ip[BTH_AT] == ROCE_CNP ? WIRE_CNP : ip[BTH_AT], packet);
}

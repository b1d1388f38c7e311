#include "runner/host/ip_packet.h"

#include "model/wire/global.h"
#include "runner/scenario/ipoib_description.h"

enum {
    ETHERTYPE_IPV4 = 0x0800,
    ETHERTYPE_ARP = 0x0806,

    ARP_HARDWARE_INFINIBAND = 32,
    ARP_OPERATION_REQUEST = 1,
    ARP_OPERATION_REPLY = 2,
    LINK_ADDRESS_BYTES = 4 + WIRE_GID_BYTES,
    LINK_FLAG_RC = 0x80, /* RFC 4755 */
    IP_ADDRESS_BYTES = 4,
    ARP_BYTES = 8 + 2 * (LINK_ADDRESS_BYTES + IP_ADDRESS_BYTES),

    IP_VERSION_AND_LENGTH = 0x45,
    IP_DONT_FRAGMENT = 0x4000,
    IP_TIME_TO_LIVE = 64,
    IP_PROTOCOL_TCP = 6,
    IP_CHECKSUM_OFFSET = 10,
    IP_ADDRESSES_OFFSET = 12,

    TCP_FLAG_PUSH = 0x08,
    TCP_FLAG_ACK = 0x10,
    TCP_CHECKSUM_OFFSET = 16,
};

uint32_t ip_packet_bytes(const struct ip_packet *packet)
{
    return IPOIB_HEADER_BYTES +
           (packet->kind == IP_TCP ? IP_HEADER_BYTES + TCP_HEADER_BYTES + packet->tcp.payload_bytes
                                   : ARP_BYTES);
}

/* An address that is still unknown is all zero. */
static void put_party(uint8_t **cursor, struct link_address link, uint32_t ip_address)
{
    put_big_endian(cursor, 1, link.takes_connections ? LINK_FLAG_RC : 0);
    put_big_endian(cursor, 3, link.qp_number);
    put_big_endian(cursor, 8, link.qp_number ? WIRE_SUBNET_PREFIX : 0);
    put_big_endian(cursor, 8, link.guid);
    put_big_endian(cursor, IP_ADDRESS_BYTES, ip_address);
}

static uint32_t take_party(const uint8_t **cursor, struct link_address *link)
{
    link->takes_connections = take_big_endian(cursor, 1) & LINK_FLAG_RC;
    link->qp_number = (uint32_t)take_big_endian(cursor, 3);
    *cursor += 8;
    link->guid = take_big_endian(cursor, 8);
    return (uint32_t)take_big_endian(cursor, IP_ADDRESS_BYTES);
}

static void encode_arp(const struct ip_packet *packet, uint8_t *cursor)
{
    put_big_endian(&cursor, 2, ARP_HARDWARE_INFINIBAND);
    put_big_endian(&cursor, 2, ETHERTYPE_IPV4);
    put_big_endian(&cursor, 1, LINK_ADDRESS_BYTES);
    put_big_endian(&cursor, 1, IP_ADDRESS_BYTES);
    put_big_endian(&cursor, 2,
                   packet->kind == IP_ARP_REQUEST ? ARP_OPERATION_REQUEST : ARP_OPERATION_REPLY);
    put_party(&cursor, packet->arp.sender, packet->source);
    put_party(&cursor, packet->arp.target, packet->destination);
}

/* RFC 1071, over the words from `first` up to `end`, beside those that are already in `sum`. */
static void put_checksum(uint8_t *field, uint64_t sum, const uint8_t *first, const uint8_t *end)
{
    while (first < end)
        sum += take_big_endian(&first, 2);
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    put_big_endian(&field, 2, ~sum);
}

static void encode_tcp(const struct ip_packet *packet, uint8_t *ip)
{
    uint32_t tcp_bytes = TCP_HEADER_BYTES + packet->tcp.payload_bytes;
    uint8_t *cursor = ip;
    put_big_endian(&cursor, 2, IP_VERSION_AND_LENGTH << 8);
    put_big_endian(&cursor, 2, IP_HEADER_BYTES + tcp_bytes);
    put_big_endian(&cursor, 4, IP_DONT_FRAGMENT); /* which needs no identification */
    put_big_endian(&cursor, 1, IP_TIME_TO_LIVE);
    put_big_endian(&cursor, 1, IP_PROTOCOL_TCP);
    put_big_endian(&cursor, 2, 0);
    put_big_endian(&cursor, IP_ADDRESS_BYTES, packet->source);
    put_big_endian(&cursor, IP_ADDRESS_BYTES, packet->destination);
    put_checksum(ip + IP_CHECKSUM_OFFSET, 0, ip, cursor);

    put_big_endian(&cursor, 2, packet->tcp.source_port);
    put_big_endian(&cursor, 2, packet->tcp.destination_port);
    put_big_endian(&cursor, 4, packet->tcp.sequence);
    put_big_endian(&cursor, 4, packet->tcp.acknowledged);
    put_big_endian(&cursor, 1, TCP_HEADER_BYTES / 4 << 4);
    put_big_endian(&cursor, 1, TCP_FLAG_ACK | (packet->tcp.is_pushed ? TCP_FLAG_PUSH : 0));
    put_big_endian(&cursor, 2, UINT16_MAX); /* the window, whose scale only a handshake gives */
    put_big_endian(&cursor, 4, 0);
    /* The pseudo-header is the two addresses, the protocol and the length. */
    put_checksum(ip + IP_HEADER_BYTES + TCP_CHECKSUM_OFFSET, IP_PROTOCOL_TCP + tcp_bytes,
                 ip + IP_ADDRESSES_OFFSET, cursor);
}

void ip_packet_encode(const struct ip_packet *packet, uint8_t *bytes)
{
    put_big_endian(&bytes, 2, packet->kind == IP_TCP ? ETHERTYPE_IPV4 : ETHERTYPE_ARP);
    put_big_endian(&bytes, 2, 0);
    (packet->kind == IP_TCP ? encode_tcp : encode_arp)(packet, bytes);
}

static struct ip_packet decode_arp(const uint8_t *cursor)
{
    struct ip_packet packet = {0};
    uint64_t hardware = take_big_endian(&cursor, 2);
    cursor += 4;
    uint64_t operation = take_big_endian(&cursor, 2);
    if (hardware != ARP_HARDWARE_INFINIBAND ||
        (operation != ARP_OPERATION_REQUEST && operation != ARP_OPERATION_REPLY))
        return packet;
    packet.kind = operation == ARP_OPERATION_REQUEST ? IP_ARP_REQUEST : IP_ARP_REPLY;
    packet.source = take_party(&cursor, &packet.arp.sender);
    packet.destination = take_party(&cursor, &packet.arp.target);
    return packet;
}

static struct ip_packet decode_tcp(const uint8_t *cursor)
{
    struct ip_packet packet = {0};
    uint64_t version = take_big_endian(&cursor, 2) >> 8;
    uint32_t total_bytes = (uint32_t)take_big_endian(&cursor, 2);
    cursor += 5;
    if (version != IP_VERSION_AND_LENGTH || take_big_endian(&cursor, 1) != IP_PROTOCOL_TCP ||
        total_bytes < IP_HEADER_BYTES + TCP_HEADER_BYTES)
        return packet;
    cursor += 2;
    packet.kind = IP_TCP;
    packet.source = (uint32_t)take_big_endian(&cursor, IP_ADDRESS_BYTES);
    packet.destination = (uint32_t)take_big_endian(&cursor, IP_ADDRESS_BYTES);
    packet.tcp.source_port = (uint16_t)take_big_endian(&cursor, 2);
    packet.tcp.destination_port = (uint16_t)take_big_endian(&cursor, 2);
    packet.tcp.sequence = (uint32_t)take_big_endian(&cursor, 4);
    packet.tcp.acknowledged = (uint32_t)take_big_endian(&cursor, 4);
    packet.tcp.is_pushed = take_big_endian(&cursor, 2) & TCP_FLAG_PUSH;
    packet.tcp.payload_bytes = total_bytes - IP_HEADER_BYTES - TCP_HEADER_BYTES;
    return packet;
}

struct ip_packet ip_packet_decode(const uint8_t *bytes, uint32_t count)
{
    if (!bytes || count < IPOIB_HEADER_BYTES + IP_HEADER_BYTES + TCP_HEADER_BYTES)
        return (struct ip_packet){0};
    uint64_t type = take_big_endian(&bytes, IPOIB_HEADER_BYTES) >> 16;
    if (type == ETHERTYPE_ARP && count >= IPOIB_HEADER_BYTES + ARP_BYTES)
        return decode_arp(bytes);
    return type == ETHERTYPE_IPV4 ? decode_tcp(bytes) : (struct ip_packet){0};
}

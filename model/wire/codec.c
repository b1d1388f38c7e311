#include "model/wire/codec.h"

#include <assert.h>
#include <string.h>

#include "model/wire/bytes.h"

#define ICRC_POLYNOMIAL UINT32_C(0xEDB88320)

enum {
    VCRC_POLYNOMIAL = 0xD008,
    NEXT_IS_BTH = 2,
    NEXT_IS_GRH = 3,
    GRH_VERSION = 6,
    GRH_NEXT_IS_BTH = 0x1B,
    HAS_DETH = 1 << 16, /* beside the traits, since they follow from the service */
    HAS_RDETH = 1 << 17,
};

/* The fields of the extension headers, in the order in which a packet has them (W2, W7). */
#define FIELD(headers, member, wire_bytes)                                                         \
    {                                                                                              \
        headers, offsetof(struct wire_packet, member), sizeof((struct wire_packet){0}.member),     \
            wire_bytes, 0                                                                          \
    }
static const struct field {
    uint32_t headers;
    uint8_t offset, member_bytes;
    uint8_t wire_bytes;
    uint8_t reserved_bytes; /* in front of it */
} fields[] = {
    {HAS_RDETH, offsetof(struct wire_packet, ee_context), sizeof(uint32_t), 3, 1},
    FIELD(HAS_DETH, qkey, 4),
    {HAS_DETH, offsetof(struct wire_packet, source_qp), sizeof(uint32_t), 3, 1},
    FIELD(WIRE_HAS_RETH | WIRE_HAS_ATOMIC_ETH, virtual_address, 8),
    FIELD(WIRE_HAS_RETH | WIRE_HAS_ATOMIC_ETH, rkey, 4),
    FIELD(WIRE_HAS_RETH, dma_bytes, 4),
    FIELD(WIRE_HAS_AETH, syndrome, 1),
    FIELD(WIRE_HAS_AETH, msn, 3),
    FIELD(WIRE_HAS_ATOMIC_ETH | WIRE_HAS_ATOMIC_ACK_ETH, swap_add, 8),
    FIELD(WIRE_HAS_ATOMIC_ETH, compare, 8),
    FIELD(WIRE_HAS_IMMEDIATE | WIRE_HAS_IETH, immediate, 4),
};
static const struct field *const fields_end = fields + sizeof fields / sizeof *fields;

static bool has_field(uint8_t opcode, const struct field *field)
{
    uint32_t headers = wire_traits(opcode) | (wire_service(opcode) == WIRE_RD ? HAS_RDETH : 0U) |
                       (wire_datagram_header_bytes(opcode) >= WIRE_DETH_BYTES ? HAS_DETH : 0U);
    return headers & field->headers;
}

static uint64_t load(const void *member, uint32_t size)
{
    if (size == sizeof(uint64_t))
        return *(const uint64_t *)member;
    return size == sizeof(uint32_t) ? *(const uint32_t *)member : *(const uint8_t *)member;
}

static void store(void *member, uint32_t size, uint64_t value)
{
    if (size == sizeof(uint64_t))
        *(uint64_t *)member = value;
    else if (size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)value;
    else
        *(uint8_t *)member = (uint8_t)value;
}

void wire_codec_init(struct wire_codec *codec)
{
    crc_table_init(&codec->icrc, ICRC_POLYNOMIAL);
    crc_table_init(&codec->vcrc, VCRC_POLYNOMIAL);
}

/* Fields that may change on the way count as ones (W5). `size` is the whole packet's. */
static uint32_t icrc_of(const struct wire_codec *codec, const uint8_t *bytes, size_t size,
                        bool has_grh)
{
    uint8_t headers[WIRE_LRH_BYTES + WIRE_GRH_BYTES + WIRE_BTH_BYTES];
    size_t header_bytes = sizeof headers - (has_grh ? 0 : WIRE_GRH_BYTES);
    memcpy(headers, bytes, header_bytes);
    headers[0] |= 0xF0;
    if (has_grh) {
        uint8_t *grh = headers + WIRE_LRH_BYTES;
        memset(headers, 0xFF, WIRE_LRH_BYTES);
        grh[0] |= 0x0F;
        grh[1] = grh[2] = grh[3] = grh[7] = 0xFF;
    }
    headers[header_bytes - WIRE_BTH_BYTES + 4] = 0xFF;
    uint32_t remainder = crc_update(&codec->icrc, UINT32_MAX, headers, header_bytes);
    return ~crc_update(&codec->icrc, remainder, bytes + header_bytes,
                       size - header_bytes - WIRE_ICRC_BYTES - WIRE_VCRC_BYTES);
}

static uint16_t vcrc_of(const struct wire_codec *codec, const uint8_t *bytes, size_t size)
{
    return (uint16_t)~crc_update(&codec->vcrc, UINT16_MAX, bytes, size - WIRE_VCRC_BYTES);
}

static size_t grh_payload_bytes(size_t size)
{
    return size - WIRE_LRH_BYTES - WIRE_GRH_BYTES - WIRE_VCRC_BYTES;
}

static void put_lrh(uint8_t **cursor, const struct wire_packet *packet, size_t size, bool has_grh)
{
    put_big_endian(cursor, 1, (uint32_t)packet->vl << 4);
    put_big_endian(cursor, 1, (uint32_t)packet->sl << 4 | (has_grh ? NEXT_IS_GRH : NEXT_IS_BTH));
    put_big_endian(cursor, 2, packet->dlid);
    put_big_endian(cursor, 2, size / 4);
    put_big_endian(cursor, 2, packet->slid);
}

static void put_grh(uint8_t **cursor, const struct wire_grh *grh, size_t size)
{
    put_big_endian(cursor, 4,
                   (uint32_t)GRH_VERSION << 28 | (uint32_t)grh->traffic_class << 20 |
                       (grh->flow_label & 0xFFFFF));
    put_big_endian(cursor, 2, grh_payload_bytes(size));
    put_big_endian(cursor, 1, GRH_NEXT_IS_BTH);
    put_big_endian(cursor, 1, grh->hop_limit);
    memcpy(*cursor, grh->source_gid, WIRE_GID_BYTES);
    memcpy(*cursor + WIRE_GID_BYTES, grh->dest_gid, WIRE_GID_BYTES);
    *cursor += 2 * WIRE_GID_BYTES;
}

void wire_encode_grh(const struct wire_packet *packet, uint8_t bytes[WIRE_GRH_BYTES])
{
    put_grh(&bytes, packet->grh,
            wire_length_bytes(packet->opcode, packet->payload_bytes) + WIRE_GRH_BYTES);
}

static uint32_t flag(bool is_set, uint32_t bit)
{
    return (uint32_t)is_set << bit;
}

static void put_transport_headers(uint8_t **cursor, const struct wire_packet *packet,
                                  uint32_t pad_bytes)
{
    put_big_endian(cursor, 1, packet->opcode);
    put_big_endian(cursor, 1,
                   flag(packet->solicited, 7) | flag(packet->migrated, 6) | pad_bytes << 4);
    put_big_endian(cursor, 2, packet->pkey);
    put_big_endian(cursor, 1, flag(packet->fecn, 7) | flag(packet->becn, 6));
    put_big_endian(cursor, 3, packet->dest_qp);
    put_big_endian(cursor, 1,
                   flag(packet->ack_request, 7) | flag(packet->is_selective, 6) |
                       flag(packet->is_repeat, 5));
    put_big_endian(cursor, 3, packet->psn);
    for (const struct field *field = fields; field < fields_end; field++) {
        if (!has_field(packet->opcode, field))
            continue;
        put_big_endian(cursor, field->reserved_bytes, 0);
        put_big_endian(cursor, field->wire_bytes,
                       load((const char *)packet + field->offset, field->member_bytes));
    }
}

uint8_t *wire_encode_transport(const struct wire_packet *packet, uint8_t *bytes)
{
    assert(wire_opcode_exists(packet->opcode) && packet->payload_bytes <= WIRE_MAX_MTU_BYTES);
    uint32_t pad_bytes = -(uint32_t)packet->payload_bytes % 4;
    put_transport_headers(&bytes, packet, pad_bytes);
    memset(bytes, 0, packet->payload_bytes + pad_bytes);
    if (packet->payload)
        memcpy(bytes, packet->payload, packet->payload_bytes);
    return bytes + packet->payload_bytes + pad_bytes;
}

size_t wire_encode(const struct wire_codec *codec, const struct wire_packet *packet,
                   const struct wire_grh *grh, uint8_t bytes[WIRE_MAX_PACKET_BYTES])
{
    size_t size =
        wire_length_bytes(packet->opcode, packet->payload_bytes) + (grh ? WIRE_GRH_BYTES : 0U);
    uint8_t *cursor = bytes;
    put_lrh(&cursor, packet, size, grh != NULL);
    if (grh)
        put_grh(&cursor, grh, size);
    cursor = wire_encode_transport(packet, cursor);
    put_little_endian(&cursor, WIRE_ICRC_BYTES, icrc_of(codec, bytes, size, grh != NULL));
    put_little_endian(&cursor, WIRE_VCRC_BYTES, vcrc_of(codec, bytes, size));
    assert(cursor == bytes + size);
    return size;
}

static enum wire_flaw take_lrh(const uint8_t **cursor, size_t size, struct wire_decoded *decoded)
{
    uint64_t first = take_big_endian(cursor, 2);
    decoded->packet.vl = (uint8_t)(first >> 12);
    decoded->packet.sl = first >> 4 & 0xF;
    decoded->has_grh = (first & 3) == NEXT_IS_GRH;
    decoded->packet.dlid = (uint16_t)take_big_endian(cursor, 2);
    uint64_t words = take_big_endian(cursor, 2) & 0x7FF;
    decoded->packet.slid = (uint16_t)take_big_endian(cursor, 2);
    if (first >> 8 & 0xF || (first & 3) < NEXT_IS_BTH)
        return WIRE_BAD_HEADER;
    bool fits = size >= WIRE_BARE_BYTES + (decoded->has_grh ? WIRE_GRH_BYTES : 0U);
    return fits && size == 4 * words + WIRE_VCRC_BYTES ? WIRE_SOUND : WIRE_BAD_LENGTH;
}

static enum wire_flaw check_crcs(const struct wire_codec *codec, const uint8_t *bytes, size_t size,
                                 bool has_grh)
{
    const uint8_t *cursor = bytes + size - WIRE_ICRC_BYTES - WIRE_VCRC_BYTES;
    uint64_t icrc = take_little_endian(&cursor, WIRE_ICRC_BYTES);
    if (take_little_endian(&cursor, WIRE_VCRC_BYTES) != vcrc_of(codec, bytes, size))
        return WIRE_BAD_VCRC;
    return icrc == icrc_of(codec, bytes, size, has_grh) ? WIRE_SOUND : WIRE_BAD_ICRC;
}

static enum wire_flaw take_grh(const uint8_t **cursor, size_t size, struct wire_grh *grh)
{
    uint64_t first = take_big_endian(cursor, 4);
    grh->traffic_class = (uint8_t)(first >> 20);
    grh->flow_label = first & 0xFFFFF;
    uint64_t payload_bytes = take_big_endian(cursor, 2);
    uint64_t next_header = take_big_endian(cursor, 1);
    grh->hop_limit = (uint8_t)take_big_endian(cursor, 1);
    memcpy(grh->source_gid, *cursor, WIRE_GID_BYTES);
    memcpy(grh->dest_gid, *cursor + WIRE_GID_BYTES, WIRE_GID_BYTES);
    *cursor += 2 * WIRE_GID_BYTES;
    if (first >> 28 != GRH_VERSION || next_header != GRH_NEXT_IS_BTH)
        return WIRE_BAD_HEADER;
    return payload_bytes == grh_payload_bytes(size) ? WIRE_SOUND : WIRE_BAD_LENGTH;
}

/* `size` is the packet's without a GRH. */
static enum wire_flaw take_bth(const uint8_t **cursor, size_t size, uint8_t opcode,
                               struct wire_packet *packet)
{
    ++*cursor;
    packet->opcode = opcode;
    uint64_t flags = take_big_endian(cursor, 1);
    packet->solicited = flags >> 7 & 1;
    packet->migrated = flags >> 6 & 1;
    packet->pkey = (uint16_t)take_big_endian(cursor, 2);
    uint64_t congestion = take_big_endian(cursor, 1);
    packet->fecn = congestion >> 7 & 1;
    packet->becn = congestion >> 6 & 1;
    packet->dest_qp = (uint32_t)take_big_endian(cursor, 3);
    uint64_t recovery = take_big_endian(cursor, 1);
    packet->ack_request = recovery >> 7 & 1;
    packet->is_selective = recovery >> 6 & 1;
    packet->is_repeat = recovery >> 5 & 1;
    packet->psn = (uint32_t)take_big_endian(cursor, 3);
    if (flags & 0xF)
        return WIRE_BAD_HEADER;
    if (!wire_opcode_exists(packet->opcode))
        return WIRE_BAD_OPCODE;
    size_t overhead_bytes = wire_length_bytes(packet->opcode, 0) + (flags >> 4 & 3);
    if (size < overhead_bytes || size - overhead_bytes > WIRE_MAX_MTU_BYTES)
        return WIRE_BAD_LENGTH;
    packet->payload_bytes = (uint16_t)(size - overhead_bytes);
    return WIRE_SOUND;
}

enum wire_flaw wire_decode_transport(uint8_t *bytes, size_t size, uint8_t opcode,
                                     struct wire_packet *packet)
{
    const uint8_t *cursor = bytes;
    enum wire_flaw flaw =
        take_bth(&cursor, size + WIRE_BARE_BYTES - WIRE_BTH_BYTES, opcode, packet);
    if (flaw)
        return flaw;
    for (const struct field *field = fields; field < fields_end; field++) {
        if (!has_field(packet->opcode, field))
            continue;
        cursor += field->reserved_bytes;
        store((char *)packet + field->offset, field->member_bytes,
              take_big_endian(&cursor, field->wire_bytes));
    }
    if (packet->payload_bytes)
        packet->payload = bytes + (cursor - bytes);
    return WIRE_SOUND;
}

enum wire_flaw wire_decode(const struct wire_codec *codec, uint8_t *bytes, size_t size,
                           struct wire_decoded *decoded)
{
    *decoded = (struct wire_decoded){0};
    const uint8_t *cursor = bytes;
    enum wire_flaw flaw =
        size < WIRE_BARE_BYTES ? WIRE_BAD_LENGTH : take_lrh(&cursor, size, decoded);
    if (!flaw)
        flaw = check_crcs(codec, bytes, size, decoded->has_grh);
    if (!flaw && decoded->has_grh)
        flaw = take_grh(&cursor, size, &decoded->grh);
    if (flaw)
        return flaw;
    size_t offset = (size_t)(cursor - bytes);
    return wire_decode_transport(bytes + offset, size - offset - WIRE_ICRC_BYTES - WIRE_VCRC_BYTES,
                                 bytes[offset], &decoded->packet);
}

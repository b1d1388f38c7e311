/* Packets as bytes, from the LRH through the VCRC (W1-W8). */
#ifndef IBTWIN_MODEL_WIRE_CODEC_H
#define IBTWIN_MODEL_WIRE_CODEC_H

#include "model/wire/crc.h"
#include "model/wire/global.h"

enum {

    /* No opcode has more extension headers than an atomic request. */
    WIRE_MAX_PACKET_BYTES = WIRE_BARE_BYTES + WIRE_GRH_BYTES + WIRE_RDETH_BYTES + WIRE_DETH_BYTES +
                            WIRE_ATOMIC_ETH_BYTES + WIRE_MAX_MTU_BYTES,
};

/* Tables that never change once they are made. */
struct wire_codec {
    struct crc_table icrc, vcrc;
};

void wire_codec_init(struct wire_codec *codec);

/*
 * Returns the length. The opcode must exist and the payload fit the largest MTU. A payload that is
 * only counted is written as zeros. `grh` may be NULL.
 */
size_t wire_encode(const struct wire_codec *codec, const struct wire_packet *packet,
                   const struct wire_grh *grh, uint8_t bytes[WIRE_MAX_PACKET_BYTES]);

enum wire_flaw {
    WIRE_SOUND,
    WIRE_BAD_LENGTH, /* too short or long for its headers, or not what they say */
    WIRE_BAD_VCRC,
    WIRE_BAD_ICRC,
    WIRE_BAD_HEADER, /* an unknown version or next header */
    WIRE_BAD_OPCODE,
};

struct wire_decoded {
    struct wire_packet packet; /* its payload, if it has one, points into the bytes */
    bool has_grh;
    struct wire_grh grh;
};

/* Takes any bytes, and changes none. Reserved bits are ignored. */
enum wire_flaw wire_decode(const struct wire_codec *codec, uint8_t *bytes, size_t size,
                           struct wire_decoded *decoded);

/* For other framings: from the BTH through the pad. The first returns the end of what it wrote. */
uint8_t *wire_encode_transport(const struct wire_packet *packet, uint8_t *bytes);
/* `size` covers a BTH at least. `opcode` stands for its first byte, which RoCE numbers its way. */
enum wire_flaw wire_decode_transport(uint8_t *bytes, size_t size, uint8_t opcode,
                                     struct wire_packet *packet);

#endif

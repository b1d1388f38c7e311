/* Bytes for the packet decoder. What it accepts must survive encoding and decoding again. */
#include <stdlib.h>
#include <string.h>

#include "model/wire/codec.h"
#include "tests/fuzz/harness.h"

enum {
    LENGTH_OFFSET = 4, /* of PktLen in the LRH */
    CRC_BYTES = WIRE_ICRC_BYTES + WIRE_VCRC_BYTES,
};

static struct wire_codec real_codec;
/* With tables of zeros both CRCs are all ones, so a fuzzer can get past them. */
static const struct wire_codec blind_codec;

static size_t encode(const struct wire_decoded *decoded, uint8_t *bytes)
{
    return wire_encode(&real_codec, &decoded->packet, decoded->has_grh ? &decoded->grh : NULL,
                       bytes);
}

static void decode(const struct wire_codec *codec, uint8_t *bytes, size_t size)
{
    struct wire_decoded decoded, again;
    if (wire_decode(codec, bytes, size, &decoded) != WIRE_SOUND)
        return;
    const struct wire_packet *packet = &decoded.packet;
    REQUIRE(!packet->payload_bytes ||
            (packet->payload > bytes &&
             packet->payload + packet->payload_bytes + CRC_BYTES <= bytes + size));
    uint8_t first[WIRE_MAX_PACKET_BYTES], second[WIRE_MAX_PACKET_BYTES];
    REQUIRE(encode(&decoded, first) == size);
    REQUIRE(wire_decode(&real_codec, first, size, &again) == WIRE_SOUND);
    REQUIRE(encode(&again, second) == size && memcmp(first, second, size) == 0);
    /* The VCRC catches any one bit (W6). */
    first[packet->psn % size] ^= (uint8_t)(1U << packet->dest_qp % 8);
    REQUIRE(wire_decode(&real_codec, first, size, &again) != WIRE_SOUND);
}

/* Takes `size` bytes into a block of just that size, so that reading past them is caught. */
static uint8_t *copy(struct input input, size_t size)
{
    uint8_t *bytes = malloc(size);
    REQUIRE(bytes);
    return memcpy(bytes, input.bytes, size);
}

void fuzz(struct input input)
{
    if (!real_codec.icrc.terms[0][1])
        wire_codec_init(&real_codec);
    uint8_t *bytes = copy(input, input.size);
    decode(&real_codec, bytes, input.size);
    free(bytes);
    if (input.size < WIRE_BARE_BYTES)
        return;
    /* Once more, with its length and CRCs put right. */
    size_t words = (input.size - WIRE_VCRC_BYTES) / 4, size = 4 * words + WIRE_VCRC_BYTES;
    bytes = copy(input, size);
    bytes[LENGTH_OFFSET] = (uint8_t)(words >> 8);
    bytes[LENGTH_OFFSET + 1] = (uint8_t)words;
    memset(bytes + size - CRC_BYTES, 0xFF, CRC_BYTES);
    decode(&blind_codec, bytes, size);
    free(bytes);
}

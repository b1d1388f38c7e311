/* Bytes for the RoCEv2 decoder. What it accepts must survive encoding and decoding again. */
#include <stdlib.h>
#include <string.h>

#include "model/wire/ethernet.h"
#include "tests/fuzz/harness.h"

enum {
    IP_AT = ROCE_ETHERNET_BYTES,
    BTH_AT = IP_AT + ROCE_IPV4_BYTES + ROCE_UDP_BYTES,
    PSN_AT = BTH_AT + 9,
    LEAST_BYTES = BTH_AT + WIRE_BTH_BYTES + WIRE_ICRC_BYTES,
};

static struct wire_codec real_codec;
/* With tables of zeros the ICRC is all ones, so a fuzzer can get past it. */
static const struct wire_codec blind_codec;

static void decode(const struct wire_codec *codec, uint8_t *bytes, size_t size)
{
    struct wire_packet packet;
    struct ethernet_headers headers;
    if (ethernet_decode(codec, bytes, size, &packet, &headers) != WIRE_SOUND)
        return;
    REQUIRE(!packet.payload_bytes ||
            (packet.payload > bytes &&
             packet.payload + packet.payload_bytes + WIRE_ICRC_BYTES <= bytes + size));
    uint8_t first[WIRE_MAX_PACKET_BYTES], second[WIRE_MAX_PACKET_BYTES];
    size = ethernet_encode(&real_codec, &packet, &headers, first);
    REQUIRE(ethernet_decode(&real_codec, first, size, &packet, &headers) == WIRE_SOUND);
    REQUIRE(ethernet_encode(&real_codec, &packet, &headers, second) == size &&
            memcmp(first, second, size) == 0);
    first[PSN_AT + packet.psn % 3] ^= (uint8_t)(1U << packet.dest_qp % 8);
    REQUIRE(ethernet_decode(&real_codec, first, size, &packet, &headers) == WIRE_BAD_ICRC);
}

static void put_lengths_and_checks_right(uint8_t *bytes, size_t size)
{
    uint8_t *cursor = bytes + IP_AT + 2;
    put_big_endian(&cursor, 2, size - IP_AT);
    cursor = bytes + IP_AT + ROCE_IPV4_BYTES + 4;
    put_big_endian(&cursor, 2, size - IP_AT - ROCE_IPV4_BYTES);
    cursor = memset(bytes + IP_AT + 10, 0, 2);
    uint64_t sum = 0;
    for (const uint8_t *word = bytes + IP_AT; word < bytes + IP_AT + ROCE_IPV4_BYTES;)
        sum += take_big_endian(&word, 2);
    put_big_endian(&cursor, 2, UINT16_MAX - sum % UINT16_MAX);
    memset(bytes + size - WIRE_ICRC_BYTES, 0xFF, WIRE_ICRC_BYTES);
}

void fuzz(struct input input)
{
    if (!real_codec.icrc.terms[0][1])
        wire_codec_init(&real_codec);
    /* A block of just that size, so that reading past it is caught. */
    uint8_t *bytes = malloc(input.size);
    REQUIRE(bytes);
    decode(&real_codec, memcpy(bytes, input.bytes, input.size), input.size);
    if (input.size >= LEAST_BYTES) {
        size_t size = input.size - (input.size - IP_AT) % 4;
        put_lengths_and_checks_right(bytes, size);
        decode(&blind_codec, bytes, size);
    }
    free(bytes);
}

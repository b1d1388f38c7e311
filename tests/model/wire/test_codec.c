#include "model/wire/codec.h"

#include <stdlib.h>
#include <string.h>

#include "model/wire/bytes.h"
#include "tests/support/check.h"

struct sample {
    struct wire_codec codec;
    struct wire_decoded sent;
    uint8_t payload[WIRE_MAX_MTU_BYTES];
    uint8_t bytes[WIRE_MAX_PACKET_BYTES + 64];
    size_t size;
};

static uint32_t bits(uint64_t *state, uint32_t count)
{
    return (uint32_t)test_random(state, UINT64_C(1) << count);
}

static uint64_t wide_bits(uint64_t *state)
{
    uint64_t high = bits(state, 32);
    return high << 32 | bits(state, 32);
}

static void fill(uint64_t *state, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)bits(state, 8);
}

/* Only the fields that the opcode has headers for, so that the others come back as 0. */
static void draw_extensions(uint64_t *state, struct wire_packet *packet)
{
    uint32_t traits = wire_traits(packet->opcode);
    bool is_datagram = wire_service(packet->opcode) == WIRE_UD;
    bool is_remote = traits & (WIRE_HAS_RETH | WIRE_HAS_ATOMIC_ETH);
    packet->qkey = is_datagram ? bits(state, 32) : 0;
    packet->source_qp = is_datagram ? bits(state, 24) : 0;
    packet->virtual_address = is_remote ? wide_bits(state) : 0;
    packet->rkey = is_remote ? bits(state, 32) : 0;
    packet->dma_bytes = traits & WIRE_HAS_RETH ? bits(state, 32) : 0;
    packet->syndrome = traits & WIRE_HAS_AETH ? (uint8_t)bits(state, 8) : 0;
    packet->msn = traits & WIRE_HAS_AETH ? bits(state, 24) : 0;
    packet->swap_add = traits & WIRE_IS_ATOMIC ? wide_bits(state) : 0;
    packet->compare = traits & WIRE_HAS_ATOMIC_ETH ? wide_bits(state) : 0;
    packet->immediate = traits & (WIRE_HAS_IMMEDIATE | WIRE_HAS_IETH) ? bits(state, 32) : 0;
}

static void draw(struct sample *sample, uint64_t *state, uint8_t opcode, uint32_t payload_bytes)
{
    sample->sent = (struct wire_decoded){.has_grh = bits(state, 1)};
    struct wire_packet *packet = &sample->sent.packet;
    packet->opcode = opcode;
    packet->dlid = (uint16_t)bits(state, 16);
    packet->slid = (uint16_t)bits(state, 16);
    packet->vl = (uint8_t)bits(state, 4);
    packet->sl = (uint8_t)bits(state, 4);
    packet->dest_qp = bits(state, 24);
    packet->psn = bits(state, 24);
    packet->pkey = (uint16_t)bits(state, 16);
    packet->ack_request = bits(state, 1);
    packet->solicited = bits(state, 1);
    packet->migrated = bits(state, 1);
    packet->fecn = bits(state, 1);
    packet->becn = bits(state, 1);
    draw_extensions(state, packet);
    packet->payload_bytes = (uint16_t)payload_bytes;
    packet->payload = bits(state, 2) ? sample->payload : NULL;
    memset(sample->payload, 0, payload_bytes);
    if (packet->payload)
        fill(state, sample->payload, payload_bytes);
    struct wire_grh *grh = sample->sent.has_grh ? &sample->sent.grh : NULL;
    if (grh) {
        fill(state, (uint8_t *)grh, sizeof *grh);
        grh->flow_label = bits(state, 20);
    }
    sample->size = wire_encode(&sample->codec, packet, grh, sample->bytes);
}

#define SAME(field) CHECK_EQUAL(got->field, want->field)

static void check_same(const struct wire_decoded *got, const struct wire_decoded *want)
{
    SAME(packet.dlid), SAME(packet.slid), SAME(packet.vl), SAME(packet.sl), SAME(packet.opcode);
    SAME(packet.ack_request), SAME(packet.dest_qp), SAME(packet.psn), SAME(packet.pkey);
    SAME(packet.solicited), SAME(packet.migrated), SAME(packet.fecn), SAME(packet.becn);
    SAME(packet.payload_bytes), SAME(packet.msn), SAME(packet.syndrome);
    SAME(packet.virtual_address), SAME(packet.rkey), SAME(packet.dma_bytes);
    SAME(packet.swap_add), SAME(packet.compare), SAME(packet.qkey), SAME(packet.source_qp);
    SAME(packet.immediate);
    SAME(has_grh), SAME(grh.traffic_class), SAME(grh.hop_limit), SAME(grh.flow_label);
    CHECK(memcmp(got->grh.source_gid, want->grh.source_gid, WIRE_GID_BYTES) == 0);
    CHECK(memcmp(got->grh.dest_gid, want->grh.dest_gid, WIRE_GID_BYTES) == 0);
}

/* From a copy of the exact size, so that the sanitizers see a read past the end. */
static enum wire_flaw flaw_of(const struct sample *sample)
{
    uint8_t *copy = malloc(sample->size + !sample->size);
    REQUIRE(copy);
    memcpy(copy, sample->bytes, sample->size);
    struct wire_decoded decoded;
    enum wire_flaw flaw = wire_decode(&sample->codec, copy, sample->size, &decoded);
    if (!flaw && decoded.packet.payload)
        CHECK(decoded.packet.payload + decoded.packet.payload_bytes + 6 <= copy + sample->size);
    free(copy);
    return flaw;
}

static void mend_vcrc(struct sample *sample)
{
    uint8_t *cursor = sample->bytes + sample->size - 2;
    put_little_endian(&cursor, 2,
                      ~crc_update(&sample->codec.vcrc, 0xFFFF, sample->bytes, sample->size - 2));
}

/* For a packet without a GRH. */
static void mend_crcs(struct sample *sample)
{
    uint8_t masked[sizeof sample->bytes];
    memcpy(masked, sample->bytes, sizeof masked);
    masked[0] |= 0xF0;
    masked[12] = 0xFF;
    uint8_t *cursor = sample->bytes + sample->size - 6;
    put_little_endian(&cursor, 4,
                      ~crc_update(&sample->codec.icrc, UINT32_MAX, masked, sample->size - 6));
    mend_vcrc(sample);
}

static void the_icrc_is_ethernets_crc(void)
{
    struct wire_codec codec;
    wire_codec_init(&codec);
    /* The check value that catalogues of CRCs give. */
    CHECK_EQUAL(~crc_update(&codec.icrc, UINT32_MAX, (const uint8_t *)"123456789", 9), 0xCBF43926);
}

/* W1-W4, W7, W8 */
static void every_opcode_comes_back_as_it_went(void)
{
    struct sample sample;
    wire_codec_init(&sample.codec);
    uint64_t state = 1;
    for (uint64_t round = 0; round < 256 * test_seed_count(20); round++) {
        if (!wire_opcode_exists((uint8_t)round))
            continue;
        uint32_t payload_bytes =
            round < 256 ? WIRE_MAX_MTU_BYTES : bits(&state, bits(&state, 3) + 1);
        draw(&sample, &state, (uint8_t)round, payload_bytes);
        struct wire_decoded got;
        REQUIRE(wire_decode(&sample.codec, sample.bytes, sample.size, &got) == WIRE_SOUND);
        check_same(&got, &sample.sent);
        CHECK(!payload_bytes || memcmp(got.packet.payload, sample.payload, payload_bytes) == 0);
    }
}

/* W5, W6 */
static void the_vcrc_covers_every_bit_and_the_icrc_those_that_never_change(void)
{
    struct sample sample;
    wire_codec_init(&sample.codec);
    for (uint64_t seed = 0; seed < 8; seed++) {
        uint64_t state = seed;
        draw(&sample, &state, WIRE_RDMA_WRITE_ONLY, 5);
        for (size_t bit = 0; bit < 8 * (sample.size - 2); bit++) {
            size_t byte = bit / 8;
            uint8_t mask = (uint8_t)(0x80 >> bit % 8);
            sample.bytes[byte] ^= mask;
            CHECK(flaw_of(&sample) != WIRE_SOUND);
            mend_vcrc(&sample);
            bool varies = sample.sent.has_grh ? (bit >= 68 && bit < 96) || byte == 15 || byte == 52
                                              : byte == 12;
            if (bit < 4 || byte >= WIRE_LRH_BYTES)
                CHECK_EQUAL(flaw_of(&sample), bit < 4 || varies ? WIRE_SOUND : WIRE_BAD_ICRC);
            sample.bytes[byte] ^= mask;
            mend_vcrc(&sample);
        }
    }
}

static void garbage_is_safe_even_with_good_crcs(void)
{
    struct sample sample;
    wire_codec_init(&sample.codec);
    uint64_t state = 2;
    uint32_t seen = 0;
    for (uint64_t round = 0; round < 100 * test_seed_count(100); round++) {
        sample.size = round % 50 ? test_random(&state, 100) : sizeof sample.bytes - bits(&state, 7);
        fill(&state, sample.bytes, sample.size);
        CHECK(flaw_of(&sample) != WIRE_SOUND);
        if (sample.size < WIRE_BARE_BYTES)
            continue;
        uint8_t *cursor = sample.bytes;
        put_big_endian(&cursor, 4, (2 + bits(&state, 1)) << 16);
        put_big_endian(&cursor, 2, sample.size / 4);
        sample.bytes[9] &= 0xF1;
        seen |= 1U << flaw_of(&sample);
        mend_crcs(&sample);
        seen |= 1U << flaw_of(&sample);
    }
    CHECK_EQUAL(seen, (2U << WIRE_BAD_OPCODE) - 1);
}

int main(void)
{
    return RUN_TESTS(TEST(the_icrc_is_ethernets_crc), TEST(every_opcode_comes_back_as_it_went),
                     TEST(the_vcrc_covers_every_bit_and_the_icrc_those_that_never_change),
                     TEST(garbage_is_safe_even_with_good_crcs));
}

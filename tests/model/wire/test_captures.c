/* Packets captured from hardware, which are kept outside the project (W1-W8). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/wire/codec.h"
#include "tests/support/check.h"

#define VECTORS_PATH "../shared/protocol/wire-vectors.json"

/* What tshark reads in each. */
static const struct capture {
    const char *name;
    struct wire_packet fields;
    bool has_grh;
} captures[] = {
    {"ib-rc-ack",
     {.dlid = 4, .opcode = 0x11, .dest_qp = 0x870408, .psn = 13896277, .syndrome = 31, .msn = 1},
     false},
    {"ib-rc-send-only",
     {.dlid = 1,
      .opcode = 0x4,
      .ack_request = true,
      .dest_qp = 0xFC0407,
      .psn = 13896277,
      .payload_bytes = 88},
     false},
    {"ib-ud-send-local",
     {.dlid = 4,
      .opcode = 0x64,
      .dest_qp = 0x405,
      .psn = 869308,
      .qkey = 0xB1B,
      .source_qp = 0x404,
      .payload_bytes = 60},
     false},
    {"ib-ud-multicast-grh",
     {.dlid = 49152,
      .opcode = 0x64,
      .dest_qp = 0xFFFFFF,
      .psn = 8367,
      .qkey = 0xB1B,
      .source_qp = 0x405,
      .payload_bytes = 60},
     true},
    {"ib-smp-directed",
     {.dlid = 65535, .vl = 15, .opcode = 0x64, .psn = 489, .payload_bytes = 256},
     false},
    {"ib-cm-req",
     {.dlid = 1,
      .opcode = 0x64,
      .dest_qp = 0x1,
      .psn = 12057,
      .qkey = 0x80010000,
      .source_qp = 0x1,
      .payload_bytes = 256},
     false},
    {"ib-cm-rep",
     {.dlid = 4,
      .opcode = 0x64,
      .dest_qp = 0x1,
      .psn = 979793,
      .qkey = 0x80010000,
      .source_qp = 0x1,
      .payload_bytes = 256},
     false},
};

/* The bytes in the first "hex" after that name. */
static size_t read_vector(const char *name, uint8_t bytes[WIRE_MAX_PACKET_BYTES])
{
    char text[1 << 16];
    FILE *file = fopen(VECTORS_PATH, "r");
    REQUIRE(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    char member[64];
    snprintf(member, sizeof member, "\"name\": \"%s\"", name);
    const char *vector = strstr(text, member);
    const char *hex = vector ? strstr(vector, "\"hex\": \"") : NULL;
    REQUIRE(hex);
    hex += strlen("\"hex\": \"");
    size_t size = strspn(hex, "0123456789abcdef") / 2;
    REQUIRE(size <= WIRE_MAX_PACKET_BYTES);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return size;
}

static void captured_packets_decode_and_encode_to_the_same_bytes(void)
{
    struct wire_codec codec;
    wire_codec_init(&codec);
    for (size_t i = 0; i < sizeof captures / sizeof *captures; i++) {
        uint8_t captured[WIRE_MAX_PACKET_BYTES];
        size_t size = read_vector(captures[i].name, captured);
        struct wire_decoded got;
        REQUIRE(wire_decode(&codec, captured, size, &got) == WIRE_SOUND);
        const struct wire_packet *want = &captures[i].fields;
        CHECK_EQUAL(got.has_grh, captures[i].has_grh);
        CHECK_EQUAL(got.packet.dlid, want->dlid);
        CHECK_EQUAL(got.packet.vl, want->vl);
        CHECK_EQUAL(got.packet.opcode, want->opcode);
        CHECK_EQUAL(got.packet.ack_request, want->ack_request);
        CHECK_EQUAL(got.packet.dest_qp, want->dest_qp);
        CHECK_EQUAL(got.packet.psn, want->psn);
        CHECK_EQUAL(got.packet.payload_bytes, want->payload_bytes);
        CHECK_EQUAL(got.packet.syndrome, want->syndrome);
        CHECK_EQUAL(got.packet.msn, want->msn);
        CHECK_EQUAL(got.packet.qkey, want->qkey);
        CHECK_EQUAL(got.packet.source_qp, want->source_qp);
        uint8_t encoded[WIRE_MAX_PACKET_BYTES];
        REQUIRE(wire_encode(&codec, &got.packet, got.has_grh ? &got.grh : NULL, encoded) == size);
        CHECK(memcmp(encoded, captured, size) == 0);
    }
}

int main(void)
{
    FILE *file = fopen(VECTORS_PATH, "r");
    if (!file) {
        puts("Skipped: the captured packets are not at " VECTORS_PATH);
        return TEST_SKIPPED;
    }
    fclose(file);
    return RUN_TESTS(TEST(captured_packets_decode_and_encode_to_the_same_bytes));
}

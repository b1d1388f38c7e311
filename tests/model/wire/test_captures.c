/* Packets captured from hardware, which are kept outside the project (W1-W9). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/wire/ethernet.h"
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

/* Each is built from what tshark reads in it, and so owes nothing to our decoder. */
static void captured_roce_frames_are_made_from_their_fields(void)
{
    const struct ethernet_headers between_hosts = {{0x18, 0x3D, 0x5E, 0xBF, 0x43, 0x71},
                                                   {0x18, 0x3D, 0x5E, 0xBF, 0x51, 0x92},
                                                   .tos = 0x02,
                                                   .ttl = 64,
                                                   .source_ip = 0xC0A84606,
                                                   .dest_ip = 0xC0A84604,
                                                   .source_port = 72};
    struct {
        const char *name;
        struct wire_packet fields;
        struct ethernet_headers headers;
    } frames[] = {
        {"rocev2-cnp",
         {.opcode = WIRE_CNP, .pkey = 0xFFFF, .becn = true, .dest_qp = 0x118, .payload_bytes = 16},
         {{0xE4, 0x1D, 0x2D, 0xAB, 0x2B, 0xC2},
          {0x7C, 0xFE, 0x90, 0x64, 0x3B, 0x32},
          .tos = 0xC2,
          .ttl = 64,
          .ip_id = 0x718C,
          .source_ip = 0x0A001101,
          .dest_ip = 0x0A001201}},
        {"rocev2-rc-ack",
         {.opcode = 0x11,
          .migrated = true,
          .pkey = 0xFFFF,
          .dest_qp = 0x45,
          .syndrome = 6,
          .msn = 1},
         between_hosts},
        {"rocev2-rc-send-imm-empty",
         {.opcode = 0x05,
          .migrated = true,
          .pkey = 0xFFFF,
          .dest_qp = 0x45,
          .ack_request = true,
          .psn = 0x42,
          .payload_bytes = 4,
          .payload = (uint8_t[]){0, 0, 0, 1}},
         between_hosts},
    };
    frames[2].headers.bth_reserved = 0x10;
    struct wire_codec codec;
    wire_codec_init(&codec);
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        uint8_t captured[WIRE_MAX_PACKET_BYTES];
        uint8_t made[WIRE_MAX_PACKET_BYTES];
        size_t size = read_vector(frames[i].name, captured);
        struct wire_packet packet;
        struct ethernet_headers headers;
        REQUIRE(ethernet_decode(&codec, captured, size, &packet, &headers) == WIRE_SOUND);
        REQUIRE(ethernet_encode(&codec, &packet, &headers, made) == size);
        CHECK(memcmp(made, captured, size) == 0);
        REQUIRE(ethernet_encode(&codec, &frames[i].fields, &frames[i].headers, made) == size);
        CHECK(memcmp(made, captured, size) == 0);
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
    return RUN_TESTS(TEST(captured_packets_decode_and_encode_to_the_same_bytes),
                     TEST(captured_roce_frames_are_made_from_their_fields));
}

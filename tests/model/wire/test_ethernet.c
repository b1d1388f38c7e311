/* RoCEv2's frames and addresses (W9). */
#include "model/wire/ethernet.h"
#include "model/wire/ip_address.h"
#include "tests/support/check.h"

static struct wire_codec codec;

static size_t encode(const struct wire_packet *packet, uint8_t *bytes)
{
    struct ethernet_headers headers = ethernet_headers_of(packet, 0xC006);
    return ethernet_encode(&codec, packet, &headers, bytes);
}

static enum wire_flaw flaw_of(uint8_t *bytes, size_t size)
{
    return ethernet_decode(&codec, bytes, size, &(struct wire_packet){0},
                           &(struct ethernet_headers){0});
}

static const struct wire_packet empty_send = {.slid = 1,
                                              .dlid = 2,
                                              .opcode = WIRE_SEND_ONLY,
                                              .migrated = true,
                                              .pkey = 0xFFFF,
                                              .dest_qp = 2,
                                              .ack_request = true,
                                              .psn = 7};

/* The ICRC is zlib's CRC-32 of the masked bytes. */
static void the_shortest_frame_is_padded(void)
{
    static const uint8_t wanted[60] = {
        0x02, 0x00, 0x0A, 0x00, 0x00, 0x02, 0x02, 0x00, 0x0A, 0x00, 0x00, 0x01, 0x08, 0x00, 0x45,
        0x02, 0x00, 0x2C, 0x00, 0x00, 0x40, 0x00, 0x40, 0x11, 0x26, 0xBD, 0x0A, 0x00, 0x00, 0x01,
        0x0A, 0x00, 0x00, 0x02, 0xC0, 0x06, 0x12, 0xB7, 0x00, 0x18, 0x00, 0x00, 0x04, 0x40, 0xFF,
        0xFF, 0x00, 0x00, 0x00, 0x02, 0x80, 0x00, 0x00, 0x07, 0xBC, 0x00, 0xAA, 0xFB};
    uint8_t bytes[WIRE_MAX_PACKET_BYTES];
    memset(bytes, 0xEE, sizeof bytes);
    REQUIRE(encode(&empty_send, bytes) == sizeof wanted);
    CHECK(memcmp(bytes, wanted, sizeof wanted) == 0);
    CHECK_EQUAL(flaw_of(bytes, 58), WIRE_SOUND);
    CHECK_EQUAL(flaw_of(bytes, 64), WIRE_SOUND);
    CHECK_EQUAL(flaw_of(bytes, 57), WIRE_BAD_LENGTH);
}

static void every_opcode_comes_back_and_is_as_long_as_the_link_counts(void)
{
    uint8_t payload[] = {1, 2, 3, 4, 5};
    for (uint32_t opcode = 0; opcode <= UINT8_MAX; opcode++) {
        if (!wire_opcode_exists((uint8_t)opcode))
            continue;
        struct wire_packet packet = empty_send;
        packet.opcode = (uint8_t)opcode;
        packet.payload = payload;
        packet.payload_bytes = sizeof payload;
        uint8_t bytes[WIRE_MAX_PACKET_BYTES];
        size_t size = encode(&packet, bytes);
        CHECK_EQUAL(size + 24, wire_link_bytes(true, packet.opcode, sizeof payload));
        CHECK_EQUAL(bytes[42], opcode == WIRE_CNP ? 0x81 : opcode);
        struct ethernet_headers headers;
        REQUIRE(ethernet_decode(&codec, bytes, size, &packet, &headers) == WIRE_SOUND);
        CHECK(packet.opcode == opcode && packet.psn == 7 && headers.source_port == 0xC006);
        CHECK(packet.payload_bytes == sizeof payload && !memcmp(packet.payload, payload, 5));
    }
}

/* The IP checksum guards TOS, TTL and itself. Nothing guards the rest of what the ICRC masks. */
static void a_flipped_bit_passes_only_where_it_is_masked(void)
{
    for (uint32_t at = 12; at < 58; at++) {
        uint8_t bytes[WIRE_MAX_PACKET_BYTES];
        size_t size = encode(&empty_send, bytes);
        bytes[at] ^= 0x10;
        CHECK_EQUAL(flaw_of(bytes, size) == WIRE_SOUND, at == 40 || at == 41 || at == 46);
    }
}

static void a_mark_and_a_hop_leave_the_icrc_alone(void)
{
    uint8_t sent[WIRE_MAX_PACKET_BYTES];
    uint8_t marked[WIRE_MAX_PACKET_BYTES];
    encode(&empty_send, sent);
    struct ethernet_headers headers = ethernet_headers_of(&empty_send, 0xC006);
    headers.tos |= 3;
    headers.ttl--;
    ethernet_encode(&codec, &empty_send, &headers, marked);
    CHECK(memcmp(sent + 54, marked + 54, WIRE_ICRC_BYTES) == 0);
}

static void the_sl_gives_the_dscp_unless_a_traffic_class_does(void)
{
    struct wire_packet packet = {.sl = 3};
    CHECK_EQUAL(ethernet_headers_of(&packet, 0).tos, 24 << 2 | 2);
    packet.fecn = true;
    packet.grh = &(struct wire_grh){.traffic_class = 106, .hop_limit = 9};
    CHECK_EQUAL(ethernet_headers_of(&packet, 0).tos, 26 << 2 | 3);
    CHECK_EQUAL(ethernet_headers_of(&packet, 0).ttl, 9);
}

static void only_the_fabrics_own_gids_resolve(void)
{
    uint8_t gid[WIRE_GID_BYTES];
    ip_make_gid(gid, ip_of_key(0x1234));
    CHECK(memcmp(gid, "\0\0\0\0\0\0\0\0\0\0\xFF\xFF\x0A\0\x12\x34", sizeof gid) == 0);
    CHECK_EQUAL(ip_key_of_gid(gid), 0x1234);
    gid[0] = 0xFE;
    CHECK_EQUAL(ip_key_of_gid(gid), 0);
    ip_make_gid(gid, 0x0A00C001);
    CHECK_EQUAL(ip_key_of_gid(gid), 0);
    ip_make_gid(gid, 0x09FFFFFF);
    CHECK_EQUAL(ip_key_of_gid(gid), 0);
}

static void a_group_has_a_multicast_mac(void)
{
    struct wire_grh grh = {0};
    ip_make_gid(grh.dest_gid, 0xEF810203);
    CHECK(wire_is_multicast_lid(ip_key_of_gid(grh.dest_gid)));
    struct ethernet_headers headers = ethernet_headers_of(&(struct wire_packet){.grh = &grh}, 0);
    CHECK(memcmp(headers.dest_mac, "\x01\0\x5E\x01\x02\x03", ETHERNET_MAC_BYTES) == 0);
    wire_make_gid(grh.dest_gid, UINT64_C(0xFF12000000000000), 5);
    CHECK_EQUAL(ip_of_gid(grh.dest_gid), 0xEF000005);
}

int main(void)
{
    wire_codec_init(&codec);
    return RUN_TESTS(TEST(the_shortest_frame_is_padded),
                     TEST(every_opcode_comes_back_and_is_as_long_as_the_link_counts),
                     TEST(a_flipped_bit_passes_only_where_it_is_masked),
                     TEST(a_mark_and_a_hop_leave_the_icrc_alone),
                     TEST(the_sl_gives_the_dscp_unless_a_traffic_class_does),
                     TEST(only_the_fabrics_own_gids_resolve), TEST(a_group_has_a_multicast_mac));
}

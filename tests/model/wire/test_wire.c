/* Lengths, opcodes and PSN arithmetic. */
#include "model/wire/packet.h"
#include "model/wire/psn.h"
#include "tests/support/check.h"

static void w2_w4_a_length_counts_headers_and_pad(void)
{
    CHECK_EQUAL(wire_length_bytes(WIRE_SEND_ONLY, 0), 8 + 12 + 4 + 2);
    CHECK_EQUAL(wire_length_bytes(WIRE_SEND_ONLY, 1), 26 + 4);
    CHECK_EQUAL(wire_length_bytes(WIRE_SEND_MIDDLE, 4096), 4122);
    CHECK_EQUAL(wire_length_bytes(WIRE_RDMA_WRITE_ONLY, 5), 26 + 16 + 8);
    CHECK_EQUAL(wire_length_bytes(WIRE_ACKNOWLEDGE, 0), 26 + 4);
}

static void w4_a_message_takes_at_least_one_packet(void)
{
    CHECK_EQUAL(wire_packet_count(0, 256), 1);
    CHECK_EQUAL(wire_packet_count(256, 256), 1);
    CHECK_EQUAL(wire_packet_count(257, 256), 2);
    CHECK_EQUAL(wire_packet_count(1U << 31, 256), 1U << 23);
}

static void w7_the_opcode_decides_the_extension_headers(void)
{
    for (uint8_t opcode = 0; opcode <= 0x11; opcode++) {
        if (!wire_opcode_name(opcode))
            continue;
        uint32_t traits = wire_traits(opcode);
        CHECK_EQUAL(!!(traits & WIRE_HAS_RETH),
                    opcode == 0x06 || (opcode >= 0x0A && opcode <= 0x0C));
        CHECK_EQUAL(!!(traits & WIRE_HAS_AETH), opcode >= 0x0D && opcode != 0x0E);
        CHECK_EQUAL(!!(traits & WIRE_IS_RESPONSE), opcode >= 0x0D);
    }
    CHECK_TEXT(wire_opcode_name(0x0C), "RDMA_READ_REQUEST");
    CHECK(!wire_opcode_name(0x1F));
}

static void l2_credits_are_whole_blocks(void)
{
    CHECK_EQUAL(wire_credit_blocks(64), 1);
    CHECK_EQUAL(wire_credit_blocks(65), 2);
    CHECK_EQUAL(wire_credit_blocks(4122), 65);
}

static void r1_psns_wrap_at_24_bits(void)
{
    CHECK_EQUAL(psn_add(0xFFFFFE, 3), 1);
    CHECK_EQUAL(psn_previous(0), 0xFFFFFF);
    CHECK_EQUAL(psn_distance(0xFFFFFE, 1), 3);
    CHECK_EQUAL(psn_distance(1, 0), 0xFFFFFF);
}

int main(void)
{
    return RUN_TESTS(TEST(w2_w4_a_length_counts_headers_and_pad),
                     TEST(w4_a_message_takes_at_least_one_packet),
                     TEST(w7_the_opcode_decides_the_extension_headers),
                     TEST(l2_credits_are_whole_blocks), TEST(r1_psns_wrap_at_24_bits));
}

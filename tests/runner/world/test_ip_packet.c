#include <string.h>

#include "runner/host/ip_packet.h"
#include "tests/support/check.h"

/* Wireshark finds both checksums correct. */
static void a_segment_has_the_headers_of_the_rfcs(void)
{
    static const char wanted[] = "\x08\0\0\0"
                                 "\x45\0\0\x8C\0\0\x40\0\x40\x06\x26\x6A\x0A\0\0\1\x0A\0\0\2"
                                 "\xC0\0\x13\x89\0\0\0\1\0\0\0\1\x50\x18\xFF\xFF\xC7\xDA\0\0";
    struct ip_packet packet = {IP_TCP, 0x0A000001, 0x0A000002,
                               .tcp = {49152, 5001, 1, 1, 100, true}};
    uint8_t bytes[sizeof wanted - 1];
    ip_packet_encode(&packet, bytes);
    CHECK(memcmp(bytes, wanted, sizeof bytes) == 0);
    CHECK_EQUAL(ip_packet_bytes(&packet), 144);
    struct ip_packet decoded = ip_packet_decode(bytes, sizeof bytes);
    CHECK_EQUAL(decoded.kind, IP_TCP);
    CHECK_EQUAL(decoded.tcp.payload_bytes, 100);
    CHECK_EQUAL(decoded.tcp.destination_port, 5001);
    CHECK_EQUAL(ip_packet_decode(bytes, sizeof bytes - 1).kind, IP_FOREIGN);
    CHECK_EQUAL(ip_packet_decode(NULL, sizeof bytes).kind, IP_FOREIGN);
}

static void arp_has_link_addresses_of_twenty_bytes(void)
{
    static const char wanted[] = "\x08\x06\0\0\0\x20\x08\0\x14\x04\0\1"
                                 "\x80\0\0\x48\xFE\x80\0\0\0\0\0\0\0\0\0\0\0\0\x12\x34\x0A\0\0\1"
                                 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0A\0\0\2";
    struct ip_packet packet = {IP_ARP_REQUEST, 0x0A000001, 0x0A000002,
                               .arp.sender = {0x1234, 0x48, true}};
    uint8_t bytes[sizeof wanted - 1];
    REQUIRE(ip_packet_bytes(&packet) == sizeof bytes);
    ip_packet_encode(&packet, bytes);
    CHECK(memcmp(bytes, wanted, sizeof bytes) == 0);
    CHECK_EQUAL(ip_packet_decode(bytes, sizeof bytes).arp.sender.qp_number, 0x48);
    CHECK_EQUAL(ip_packet_decode(bytes, sizeof bytes - 1).kind, IP_FOREIGN);
}

int main(void)
{
    return RUN_TESTS(TEST(a_segment_has_the_headers_of_the_rfcs),
                     TEST(arp_has_link_addresses_of_twenty_bytes));
}

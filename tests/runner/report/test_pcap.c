#include "runner/report/pcap.h"

#include <stdlib.h>
#include <string.h>

#include "model/time.h"
#include "tests/support/check.h"

/* P1, P2 */
static void a_capture_has_the_headers_that_wireshark_reads(void)
{
    static const char headers[] = "\x4D\x3C\xB2\xA1\2\0\4\0\0\0\0\0\0\0\0\0\xFF\xFF\0\0\xC5\0\0\0"
                                  /* 3 s and 1 ns; 30 bytes and the ERF header */
                                  "\3\0\0\0\1\0\0\0\x2E\0\0\0\x2E\0\0\0"
                                  /* a nanosecond is 4.29 units of ERF time */
                                  "\4\0\0\0\3\0\0\0\x15\4\0\x2E\0\0\0\x1E";
    char *bytes;
    size_t size;
    struct result_file file = {.stream = open_memstream(&bytes, &size)};
    REQUIRE(file.stream);
    struct pcap pcap;
    pcap_begin(&pcap, &file, false);
    pcap_write(&pcap, 3 * PS_PER_S + 1999,
               &(struct wire_packet){.opcode = WIRE_ACKNOWLEDGE, .psn = 7}, 0);
    fclose(file.stream);

    REQUIRE(size == 56 + 30);
    CHECK(memcmp(bytes, headers, 56) == 0);
    struct wire_decoded decoded;
    CHECK_EQUAL(wire_decode(&pcap.codec, (uint8_t *)bytes + 56, 30, &decoded), WIRE_SOUND);
    CHECK_EQUAL(decoded.packet.psn, 7);
    free(bytes);
}

int main(void)
{
    return RUN_TESTS(TEST(a_capture_has_the_headers_that_wireshark_reads));
}

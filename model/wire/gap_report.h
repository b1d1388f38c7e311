/* The payload of an ACK or NAK under selective repeat. It is ours: no standard has it. */
#ifndef IBTWIN_MODEL_WIRE_GAP_REPORT_H
#define IBTWIN_MODEL_WIRE_GAP_REPORT_H

#include "model/wire/bytes.h"
#include "model/wire/packet.h"

enum {
    WIRE_GAP_REPORT_BYTES = 12,
    /* How far beyond a gap packets are sent and kept, in PSNs. */
    WIRE_SELECTIVE_WINDOW = 32768,
};

/* Offsets count from the PSN that the responder expects. */
struct gap_report {
    uint16_t first_gap_end;      /* the first gap starts at 0 */
    uint16_t gap_start, gap_end; /* one more, which may be empty */
    uint16_t seen_end;           /* just past the highest request that has come */
    bool has_echo;
    uint32_t echo_psn; /* of the latest repeat that has come */
};

static inline void gap_report_encode(const struct gap_report *report, uint8_t *bytes)
{
    put_big_endian(&bytes, 2, report->first_gap_end);
    put_big_endian(&bytes, 2, report->gap_start);
    put_big_endian(&bytes, 2, report->gap_end);
    put_big_endian(&bytes, 2, report->seen_end);
    put_big_endian(&bytes, 1, report->has_echo);
    put_big_endian(&bytes, 3, report->has_echo ? report->echo_psn : 0);
}

/* False if the packet has none. */
static inline bool gap_report_decode(const struct wire_packet *packet, struct gap_report *report)
{
    const uint8_t *bytes = packet->payload;
    if (packet->opcode != WIRE_ACKNOWLEDGE || !packet->is_selective || !bytes ||
        packet->payload_bytes != WIRE_GAP_REPORT_BYTES)
        return false;
    report->first_gap_end = (uint16_t)take_big_endian(&bytes, 2);
    report->gap_start = (uint16_t)take_big_endian(&bytes, 2);
    report->gap_end = (uint16_t)take_big_endian(&bytes, 2);
    report->seen_end = (uint16_t)take_big_endian(&bytes, 2);
    report->has_echo = take_big_endian(&bytes, 1) & 1;
    report->echo_psn = (uint32_t)take_big_endian(&bytes, 3);
    return true;
}

#endif

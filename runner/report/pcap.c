#include "runner/report/pcap.h"

#include "model/time.h"
#include "model/wire/bytes.h"

#define NANOSECOND_PCAP_MAGIC UINT32_C(0xA1B23C4D)
#define NS_PER_S (PS_PER_S / PS_PER_NS)

enum {
    FILE_HEADER_BYTES = 24,
    RECORD_HEADER_BYTES = 16,
    VERSION_MAJOR = 2,
    VERSION_MINOR = 4,
    LINK_TYPE_ERF = 197,
    ERF_HEADER_BYTES = 16,
    ERF_TYPE_INFINIBAND = 21,
    ERF_VARYING_LENGTH = 0x04,
};

void pcap_begin(struct pcap *pcap, struct result_file *file)
{
    pcap->file = file;
    wire_codec_init(&pcap->codec);
    uint8_t header[FILE_HEADER_BYTES];
    uint8_t *cursor = header;
    put_little_endian(&cursor, 4, NANOSECOND_PCAP_MAGIC);
    put_little_endian(&cursor, 2, VERSION_MAJOR);
    put_little_endian(&cursor, 2, VERSION_MINOR);
    put_little_endian(&cursor, 8, 0);          /* time zone and accuracy */
    put_little_endian(&cursor, 4, UINT16_MAX); /* the longest record */
    put_little_endian(&cursor, 4, LINK_TYPE_ERF);
    result_file_write(file, header, sizeof header);
}

void pcap_write(struct pcap *pcap, uint64_t time_ps, const struct wire_packet *packet)
{
    uint8_t record[RECORD_HEADER_BYTES + ERF_HEADER_BYTES + WIRE_MAX_PACKET_BYTES];
    size_t packet_bytes = wire_encode(&pcap->codec, packet, packet->grh,
                                      record + RECORD_HEADER_BYTES + ERF_HEADER_BYTES);
    size_t erf_bytes = ERF_HEADER_BYTES + packet_bytes;
    uint64_t seconds = time_ps / PS_PER_S;
    uint64_t nanoseconds = time_ps % PS_PER_S / PS_PER_NS;
    uint8_t *cursor = record;
    put_little_endian(&cursor, 4, seconds);
    put_little_endian(&cursor, 4, nanoseconds);
    put_little_endian(&cursor, 4, erf_bytes); /* as captured */
    put_little_endian(&cursor, 4, erf_bytes); /* as it was */
    /* ERF has its own time, in seconds with 32 binary places. */
    put_little_endian(&cursor, 8,
                      (seconds << 32) + ((nanoseconds << 32) + NS_PER_S / 2) / NS_PER_S);
    put_big_endian(&cursor, 1, ERF_TYPE_INFINIBAND);
    put_big_endian(&cursor, 1, ERF_VARYING_LENGTH);
    put_big_endian(&cursor, 2, erf_bytes);
    put_big_endian(&cursor, 2, 0); /* records lost */
    put_big_endian(&cursor, 2, packet_bytes);
    result_file_write(pcap->file, record, RECORD_HEADER_BYTES + erf_bytes);
}

#include "runner/report/pcap.h"

#include "model/time.h"
#include "model/wire/ethernet.h"

#define NANOSECOND_PCAP_MAGIC UINT32_C(0xA1B23C4D)
#define NS_PER_S (PS_PER_S / PS_PER_NS)

enum {
    FILE_HEADER_BYTES = 24,
    RECORD_HEADER_BYTES = 16,
    VERSION_MAJOR = 2,
    VERSION_MINOR = 4,
    LINK_TYPE_ETHERNET = 1,
    LINK_TYPE_ERF = 197,
    ERF_HEADER_BYTES = 16,
    ERF_TYPE_INFINIBAND = 21,
    ERF_VARYING_LENGTH = 0x04,
};

void pcap_begin(struct pcap *pcap, struct result_file *file, bool is_ethernet)
{
    pcap->file = file;
    pcap->is_ethernet = is_ethernet;
    wire_codec_init(&pcap->codec);
    uint8_t header[FILE_HEADER_BYTES];
    uint8_t *cursor = header;
    put_little_endian(&cursor, 4, NANOSECOND_PCAP_MAGIC);
    put_little_endian(&cursor, 2, VERSION_MAJOR);
    put_little_endian(&cursor, 2, VERSION_MINOR);
    put_little_endian(&cursor, 8, 0);          /* time zone and accuracy */
    put_little_endian(&cursor, 4, UINT16_MAX); /* the longest record */
    put_little_endian(&cursor, 4, is_ethernet ? LINK_TYPE_ETHERNET : LINK_TYPE_ERF);
    result_file_write(file, header, sizeof header);
}

/* Returns the length. */
static size_t encode_erf(const struct pcap *pcap, uint64_t seconds, uint64_t nanoseconds,
                         const struct wire_packet *packet, uint8_t *cursor)
{
    size_t packet_bytes = wire_encode(&pcap->codec, packet, packet->grh, cursor + ERF_HEADER_BYTES);
    /* ERF has its own time, in seconds with 32 binary places. */
    put_little_endian(&cursor, 8,
                      (seconds << 32) + ((nanoseconds << 32) + NS_PER_S / 2) / NS_PER_S);
    put_big_endian(&cursor, 1, ERF_TYPE_INFINIBAND);
    put_big_endian(&cursor, 1, ERF_VARYING_LENGTH);
    put_big_endian(&cursor, 2, ERF_HEADER_BYTES + packet_bytes);
    put_big_endian(&cursor, 2, 0); /* records lost */
    put_big_endian(&cursor, 2, packet_bytes);
    return ERF_HEADER_BYTES + packet_bytes;
}

static size_t encode_frame(const struct pcap *pcap, const struct wire_packet *packet,
                           uint16_t source_port, uint8_t *bytes)
{
    struct ethernet_headers headers = ethernet_headers_of(packet, source_port);
    return ethernet_encode(&pcap->codec, packet, &headers, bytes);
}

void pcap_write(struct pcap *pcap, uint64_t time_ps, const struct wire_packet *packet,
                uint16_t source_port)
{
    uint8_t record[RECORD_HEADER_BYTES + ERF_HEADER_BYTES + WIRE_MAX_PACKET_BYTES];
    uint8_t *data = record + RECORD_HEADER_BYTES;
    uint64_t seconds = time_ps / PS_PER_S;
    uint64_t nanoseconds = time_ps % PS_PER_S / PS_PER_NS;
    size_t bytes = pcap->is_ethernet ? encode_frame(pcap, packet, source_port, data)
                                     : encode_erf(pcap, seconds, nanoseconds, packet, data);
    uint8_t *cursor = record;
    put_little_endian(&cursor, 4, seconds);
    put_little_endian(&cursor, 4, nanoseconds);
    put_little_endian(&cursor, 4, bytes); /* as captured */
    put_little_endian(&cursor, 4, bytes); /* as it was */
    result_file_write(pcap->file, record, RECORD_HEADER_BYTES + bytes);
}

/* A capture for Wireshark: ERF records or Ethernet frames, timed to the nanosecond (P1-P3). */
#ifndef IBTWIN_RUNNER_REPORT_PCAP_H
#define IBTWIN_RUNNER_REPORT_PCAP_H

#include "model/wire/codec.h"
#include "runner/report/result_folder.h"

struct pcap {
    struct result_file *file;
    bool is_ethernet;
    struct wire_codec codec;
};

/* A failed write shows when the file is checked or closed. */
void pcap_begin(struct pcap *pcap, struct result_file *file, bool is_ethernet);
void pcap_write(struct pcap *pcap, uint64_t time_ps, const struct wire_packet *packet,
                uint16_t source_port);

#endif

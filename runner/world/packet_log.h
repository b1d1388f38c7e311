/*
 * On Ethernet a packet's fate is not known as it leaves, since any buffer on its way may be full.
 * So its record is held back until the packet has arrived or is lost. Records keep their order.
 */
#ifndef IBTWIN_RUNNER_WORLD_PACKET_LOG_H
#define IBTWIN_RUNNER_WORLD_PACKET_LOG_H

#include "fabric/network.h"

struct packet_log {
    struct fate_listener listener;
    const struct trace_hooks *hooks;
    struct network *network;
    struct pool spares;
    struct held_record *first, *last;
};

void packet_log_init(struct packet_log *log, struct network *network,
                     const struct trace_hooks *hooks);

/* The packet is leaving its adapter. */
void packet_log_add(struct packet_log *log, const struct packet_record *record,
                    struct packet *packet);

/* At the end of a run. Packets that are still on their way keep the fate that they left with. */
void packet_log_flush(struct packet_log *log);

#endif

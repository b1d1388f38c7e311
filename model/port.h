/* Where an adapter meets the fabric. Neither knows any more of the other than this. */
#ifndef IBTWIN_MODEL_PORT_H
#define IBTWIN_MODEL_PORT_H

#include "model/packet.h"

struct port {
    /* The fabric's half. Only the VLs in use have state, and they are numbered from 0 as lanes. */
    uint16_t lid;
    uint8_t lmc;
    uint8_t lane_count;
    bool is_ethernet; /* RoCE: `lid` is then only the fabric's own key for its addresses */
    const uint8_t *lane_of_sl;
    struct pace pace;
    /* Has `pull` called as soon as the link is free. */
    void (*wake)(struct port *port);
    void (*wake_at)(struct port *port, uint64_t time_ps);
    /* From now on a packet arrives so long after its tail, and `admit` is asked about it. */
    void (*delay_arrivals)(struct port *port, uint64_t latency_ps);

    /* The adapter's half. */
    void *adapter;
    uint32_t offered_lanes; /* a bit for each lane on which `pull` may give a packet */
    /*
     * The lane's next packet, if it fits in `credit_blocks`: it leaves at once. If it does not fit,
     * NULL, with its cost in *wanted_blocks.
     */
    struct packet *(*pull)(void *adapter, uint32_t lane, uint32_t credit_blocks,
                           uint32_t *wanted_blocks);
    /* When `receive` can take the packet at the head of the buffer. Till then it holds credits. */
    uint64_t (*admit)(void *adapter, struct packet *packet);
    /* A packet's tail has arrived, and the packet is now the adapter's. */
    void (*receive)(void *adapter, struct packet *packet);
    /* As an action's prefetch, for `receive` of this packet, or for `pull` if it is NULL. */
    bool (*prefetch)(const void *adapter, const struct packet *packet, uint32_t step);
};

#endif

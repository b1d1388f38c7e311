/*
 * The stage between the transport and host memory. Accepting a packet is one thing and its payload
 * reaching memory is another: ordering bugs live in that gap.
 */
#ifndef IBTWIN_HCA_DMA_H
#define IBTWIN_HCA_DMA_H

#include "hca/transport/qp.h"
#include "model/packet.h"

struct dma_transfer {
    struct dma_transfer *next;
    uint64_t due_ps;
    struct hca_qp *qp; /* on whose behalf */
    enum qp_side side;
    struct sge memory;
    struct packet *packet; /* for a fetch, the packet that waits for it */
    uint64_t wire_ps;      /* for a placement, how long its packet took to arrive */
};

/* One direction of one adapter. Transfers overlap, and finish in the order in which they began. */
struct dma_channel {
    struct alarm alarm;
    struct kernel *kernel;
    struct pool *transfers;
    uint64_t latency_ps;
    struct dma_transfer *first, *last;
    /* Moves the bytes. */
    void (*commit)(const struct dma_transfer *transfer);
    /* Follows the commit of a transfer that had to wait. */
    void (*notify)(const struct dma_transfer *transfer);
};

/* For a channel whose other members are set. */
void dma_channel_init(struct dma_channel *channel);

void dma_enqueue(struct dma_channel *channel, const struct dma_transfer *transfer);

/* Returns true if the transfer was due at once with nothing ahead of it, and is committed. */
static inline bool dma_submit(struct dma_channel *channel, const struct dma_transfer *transfer)
{
    if (channel->latency_ps || channel->first) {
        dma_enqueue(channel, transfer);
        return false;
    }
    channel->commit(transfer);
    return true;
}

#endif

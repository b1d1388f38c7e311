/*
 * The stage between the transport and host memory. Accepting a packet is one thing and its payload
 * reaching memory is another: ordering bugs live in that gap.
 */
#ifndef IBTWIN_HCA_DMA_H
#define IBTWIN_HCA_DMA_H

#include "hca/memory.h"
#include "hca/transport/qp.h"
#include "ibtwin/verbs_types.h"
#include "model/packet.h"

/* A span, as ranges of the host's memory. */
struct memory_ranges {
    uint32_t count;
    struct memory_range {
        uint64_t address;
        uint32_t bytes;
        bool is_relaxed;
    } ranges[IBTWIN_MAX_SGE];
    const uint8_t *inline_bytes; /* in place of ranges: payload that came with the request */
};

enum dma_kind {
    DMA_FETCH,
    DMA_PLACE,
    DMA_COMPARE_SWAP,
    DMA_FETCH_ADD,
};

/* What one packet needs of memory. */
struct dma_job {
    enum dma_kind kind;
    struct hca_qp *qp;
    enum qp_side side;
    struct origin origin; /* unknown to the fetch for a Read's response */
    /* The packet that it fills, or that brought it. A sender and a PSN pair a fetch with
     * placements. */
    const struct hca_qp *sender;
    uint32_t psn, bytes;
    uint8_t opcode;
    bool resent, starts_message;
    struct packet *packet;  /* a fetch fills its payload */
    const uint8_t *payload; /* of a placement; NULL if it is only counted */
    uint64_t swap_add, compare;
    uint64_t original; /* an atomic's result */
};

struct dma_queued {
    struct dma_job job;
    uint8_t *payload_copy;
    uint64_t read_ps; /* when an atomic reads */
};

/* A job that has to wait moves its memory in steps, and a last one reports it. */
struct dma_step {
    struct dma_step *next;
    enum {
        DMA_STEP_MOVE,
        DMA_STEP_ATOMIC_WRITE,
        DMA_STEP_REPORT
    } kind;
    uint32_t offset; /* of the range in the payload */
    uint64_t due_ps;
    struct dma_queued *queued;
    struct memory_range range;
};

/* One direction of one adapter: its steps by time, and then in the order in which they were added.
 */
struct dma_channel {
    struct alarm alarm;
    struct dma_step *first, *last;
};

/* What the channels of one world share. */
struct dma_pools {
    struct pool jobs, steps;
};

struct dma_pools dma_pools_in(struct arena *arena);
void dma_channel_init(struct dma_channel *channel, struct kernel *kernel);

/*
 * Returns true if the job was due at once with nothing ahead of it, and is done. Otherwise it is
 * copied, payload and all, and hca_dma_finished() follows.
 */
bool dma_submit(struct dma_channel *channel, struct dma_job *job,
                const struct memory_ranges *memory, uint64_t due_ps);

/* False when memory is out. */
bool dma_add_step(struct dma_channel *channel, struct dma_step step);

static inline void dma_job_describe(struct dma_job *job, const struct packet *packet)
{
    job->sender = packet->sender;
    job->psn = packet->wire.psn;
    job->opcode = packet->wire.opcode;
    job->resent = packet->resent;
    job->starts_message = wire_traits(job->opcode) & WIRE_STARTS;
}

static inline bool dma_job_ends_write(const struct dma_job *job)
{
    uint32_t traits = WIRE_IS_WRITE | WIRE_ENDS;
    return (wire_traits(job->opcode) & traits) == traits;
}

#endif

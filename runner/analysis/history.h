/* The latest things that happened to the memory of all hosts. No two hosts share an address. */
#ifndef IBTWIN_RUNNER_ANALYSIS_HISTORY_H
#define IBTWIN_RUNNER_ANALYSIS_HISTORY_H

#include "hca/verbs/objects.h"
#include "runner/analysis/deeds.h"

enum {
    HISTORY_EVENTS = 1 << 16,
    HISTORY_PAGE_EVENTS = 1 << 7,
};

/* A request of a send queue. It is unknown if `qp` is NULL. */
struct past_request {
    const struct hca_qp *qp;
    struct deed deed;
    uint64_t number, posted_ps;
    uint32_t first_psn, psn_count, receive_number;
    bool is_inline;
    /* Indexes of events. 0 if the post is forgotten, or if it has not completed with success. */
    uint64_t post, success;
};

enum memory_event_kind {
    MEMORY_STORE = 1 << 0,
    MEMORY_PLACEMENT = 1 << 1,
    MEMORY_ATOMIC_WRITE = 1 << 2,
    MEMORY_FETCH = 1 << 3,
    MEMORY_ATOMIC_READ = 1 << 4,
    MEMORY_POST = 1 << 5,
    MEMORY_FINISH = 1 << 6,
    MEMORY_WRITES = MEMORY_STORE | MEMORY_PLACEMENT | MEMORY_ATOMIC_WRITE,
};

/* Part of a packet's DMA. */
struct past_transfer {
    const struct hca_qp *qp, *sender;
    const struct hca_qp *requester; /* NULL if that QP is unknown */
    uint32_t psn, offset;
    enum qp_side side;
    bool resent, is_relaxed;
};

struct memory_event {
    enum memory_event_kind kind;
    uint64_t index, time_ps; /* indexes count from 1, and order the events of one instant */
    struct extent extent;    /* for a finish, the target of a Write */
    union {
        struct {
            struct deed deed;
            uint64_t loaded_before; /* if it updates what it loaded, the index after that; or 0 */
        } store;
        struct past_transfer transfer;
        struct past_request request; /* of a post or a finish */
    };
};

struct history {
    struct cluster *cluster;
    uint64_t end; /* the next index */
    struct memory_event *pages[HISTORY_EVENTS / HISTORY_PAGE_EVENTS];
};

/* Stamps the event and keeps it, in place of the oldest if need be. */
void history_add(struct history *history, const struct memory_event *event);
struct past_transfer past_transfer_of(const struct dma_job *job, struct memory_range range,
                                      uint32_t offset);
struct past_request past_request_of(const struct hca_qp *qp, const struct send_request *request);

/* Each of these gives NULL where the history has no such event. */
const struct memory_event *history_at(const struct history *history, uint64_t index);
/* The nearest event of one of these kinds that overlaps the extent, before or after an index. */
const struct memory_event *history_before(const struct history *history, uint64_t index,
                                          uint32_t kinds, struct extent extent);
const struct memory_event *history_after(const struct history *history, uint64_t index,
                                         uint32_t kinds, struct extent extent);

static inline bool history_is_whole(const struct history *history)
{
    return history->end <= HISTORY_EVENTS + 1;
}

/* Fills in `post`. */
struct past_request history_with_post(const struct history *history, struct past_request request);
/* The request that a packet belonged to at that time. */
struct past_request history_request_of(const struct history *history,
                                       const struct past_transfer *transfer, uint64_t time_ps);
/* The request of an RC QP that used the peer's receive of that number, from 1. */
struct past_request history_request_for_receive(const struct history *history,
                                                const struct hca_qp *qp, uint32_t receive_number,
                                                uint64_t time_ps);

/* How a byte came by its value. Any part may be missing, and then so are those after it. */
struct provenance {
    const struct memory_event *write;
    struct past_request request;      /* unless a processor wrote it */
    const struct memory_event *fetch; /* or an atomic's read */
    uint64_t source;                  /* the byte that was fetched */
};
struct provenance history_trace(const struct history *history, uint64_t address, uint64_t before);

/* The store or the request behind a write, in words. */
struct phrase history_writer_text(const struct history *history, const struct memory_event *write);

static inline uint32_t past_traits(const struct past_request *request)
{
    return wr_opcodes[request->deed.operation].traits;
}

static inline bool is_same_request(const struct past_request *a, const struct past_request *b)
{
    return a->qp && a->qp == b->qp && a->number == b->number;
}

#endif

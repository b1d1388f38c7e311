/*
 * What an adapter's own parts take of time: its processing units, its QP cache and its bus. Each
 * serves in order of arrival, so a packet books it, and learns at once when it will be through.
 */
#ifndef IBTWIN_HCA_TIMING_H
#define IBTWIN_HCA_TIMING_H

#include "hca/dma.h"
#include "hca/pcie.h"
#include "hca/qp_cache.h"
#include "model/waits.h"

struct hca;

/* An atomic locks its cache line's place in a page, so lines a page apart share a lock. */
enum {
    ATOMIC_LOCKS = 64
};

/* Fetching and sending, or receiving and placing. */
struct timed_direction {
    uint64_t unit_free_ps, bus_free_ps;
    uint64_t context_ready_ps; /* when the latest QP to miss the cache has been read */
    uint64_t latency_ps;
    uint64_t last_done_ps; /* of a transfer: none overtakes another */
    struct pcie_path bus;
};

struct hca_timing {
    struct timed_direction out, in;
    struct pace copy_pace;
    uint64_t message_ps, miss_ps, atomic_ps, atomic_address_ps;
    struct qp_cache cache;
    uint64_t unit_held_ps, bus_held_ps; /* for hca_receive_held_ps() */
    uint64_t atomics;
    uint64_t atomic_free_ps, locks_free_ps[ATOMIC_LOCKS];
};

/* Leaves hca->timing NULL for an adapter in which none of this takes time. False without memory. */
bool timing_init(struct hca *hca);

/* How far ahead of the wire packets must be made, for the wire never to wait for a delay. */
uint64_t timing_lookahead_ps(const struct hca *hca);
/* How much of that a packet stands for: its time in the slowest stage, the wire included. */
uint64_t timing_stage_ps(const struct hca *hca, const struct packet *packet);

/* What becomes of a packet that has just been made. */
struct booking {
    uint64_t ready_ps;
    uint64_t queued_ps;          /* of the time until then, what an idle adapter would not take */
    enum wait_reason queued_for; /* the most of that */
};
struct booking timing_book_packet(struct hca_qp *qp, const struct packet *packet,
                                  uint32_t fetched_bytes);

/* When a placement or an atomic that is accepted now is done. */
uint64_t timing_book_placement(struct hca *hca, const struct dma_job *job, bool is_relaxed);

/* How long in all arriving packets were kept in the port's buffer: WAIT_PCIE, WAIT_MESSAGE_RATE. */
uint64_t hca_receive_held_ps(const struct hca *hca, enum wait_reason reason);

#endif

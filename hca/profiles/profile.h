/* What distinguishes one model of adapter from another. */
#ifndef IBTWIN_HCA_PROFILES_PROFILE_H
#define IBTWIN_HCA_PROFILES_PROFILE_H

#include "model/base.h"

/* What a requester does with a Read or atomic while max_rd_atomic is 0 (R15). */
enum depth_zero {
    DEPTH_ZERO_WAITS,
    DEPTH_ZERO_REFUSES,
    DEPTH_ZERO_AS_ONE,
};

struct hca_profile {
    const char *name;
    uint32_t ack_every;           /* every so many request packets, at the latest, has AckReq */
    uint32_t max_qp_rd_atom;      /* the limit on a QP's max_dest_rd_atomic */
    uint32_t max_qp_init_rd_atom; /* the limit on a QP's max_rd_atomic */
    uint32_t min_timeout;         /* a lower timeout exponent, but for 0, is raised to this (R10) */
    uint32_t timeout_factor;      /* the timer fires after this many timeouts, 1 to 4 (R9) */
    uint32_t depth_zero;          /* an enum depth_zero */
    bool round_depths;            /* Read depths go up to a power of two (R15) */
    bool refuse_early_sends; /* a send before RTS fails, where hardware takes it and loses it */
    uint32_t
        advertise_credits_every; /* so many posted receives draw an unsolicited ACK; 0 never (K5) */
    uint64_t buffer_bytes;       /* what its port advertises for each VL */
    uint64_t dma_read_latency_ps;  /* from asking for payload to having it */
    uint64_t dma_write_latency_ps; /* from accepting payload to its being in memory */
};

extern const struct hca_profile hca_profiles[];
extern const size_t hca_profile_count;

#endif

/* What distinguishes one model of adapter from another. */
#ifndef IBTWIN_HCA_PROFILES_PROFILE_H
#define IBTWIN_HCA_PROFILES_PROFILE_H

#include "model/base.h"

struct hca_profile {
    const char *name;
    uint32_t ack_every;           /* every so many request packets, at the latest, has AckReq */
    uint32_t max_qp_rd_atom;      /* the limit on a QP's max_dest_rd_atomic */
    uint32_t max_qp_init_rd_atom; /* the limit on a QP's max_rd_atomic */
    uint32_t min_timeout;         /* a lower timeout exponent, but for 0, is raised to this (R10) */
    uint32_t timeout_factor;      /* the timer fires after this many timeouts, 1 to 4 (R9) */
    uint64_t buffer_bytes;        /* what its port advertises for each VL */
    uint64_t dma_read_latency_ps; /* from asking for payload to having it */
    uint64_t dma_write_latency_ps; /* from accepting payload to its being in memory */
};

extern const struct hca_profile hca_profiles[];
extern const size_t hca_profile_count;

#endif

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

/* Whether the software and its memory are on the adapter's socket. */
enum numa_placement {
    NUMA_LOCAL,
    NUMA_REMOTE,
};

/* The most that any profile may allow. */
enum {
    HCA_MOST_QPS = (1 << 24) - 2,
    HCA_MOST_COMPLETIONS = 1 << 30,
};

enum figure_basis {
    BASIS_MEASURED, /* on this model, or reported by it or its maker */
    BASIS_FITTED,   /* so that the model repeats published runs */
    BASIS_ASSUMED,
};

/* Where one figure of a profile comes from. */
struct figure_note {
    size_t offset; /* in struct hca_profile */
    enum figure_basis basis;
    const char *source;
};

struct hca_profile {
    const char *name;
    const struct figure_note *notes; /* one for each figure below, but none in `ideal` */
    size_t note_count;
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
    uint32_t max_qp, max_qp_wr, max_sge, max_cqe;

    /* Processor time. */
    uint64_t doorbell_cost_ps; /* for each call that posts sends */
    uint64_t post_cost_ps;     /* for each request in that call, and for each receive */
    uint64_t inline_cost_ps;   /* for each 64 bytes of inline data */
    uint64_t poll_cost_ps;     /* for each completion */
    uint64_t event_cost_ps;    /* for each wake-up by a completion channel */
    uint64_t register_cost_ps, register_page_cost_ps;
    uint64_t create_qp_cost_ps;
    uint64_t kernel_packet_cost_ps;  /* for each IP packet that the kernel sends or receives */
    uint64_t kernel_copy_bits_per_s; /* between a socket and its user; 0 for at once */

    /* Delays, which hold nothing else up. */
    uint64_t doorbell_latency_ps;   /* from the post until the adapter acts on it */
    uint64_t receive_latency_ps;    /* from a packet's tail until the transport has it */
    uint64_t dma_read_latency_ps;   /* from asking for payload to having it */
    uint64_t dma_write_latency_ps;  /* from accepting payload to its being in memory */
    uint64_t completion_latency_ps; /* to make a completion entry */
    uint64_t event_latency_ps;      /* from that entry until a sleeping thread runs */
    uint64_t copy_bits_per_s;       /* at which payload is stored and forwarded; 0 for at once */

    /* The bus. */
    uint32_t pcie_generation; /* 0 for a bus without a limit */
    uint32_t pcie_width;
    uint64_t pcie_payload_bytes;
    uint64_t ordered_write_time_ps; /* the least for each PCIe write without relaxed ordering */
    uint32_t numa;                  /* an enum numa_placement */
    uint64_t numa_latency_ps;
    uint64_t numa_bits_per_s; /* 0 for no limit */

    /* The processing units. A rate is in a second, and 0 is no limit. */
    uint64_t message_rate;
    uint64_t atomic_rate, atomic_address_rate;
    uint32_t qp_cache; /* the QPs whose state it holds; 0 for all */
    uint64_t qp_miss_time_ps;
};

extern const struct hca_profile hca_ideal, hca_connectx_3, hca_connectx_5, hca_connectx_6,
    hca_connectx_7;
extern const struct hca_profile *const hca_profiles[];
extern const size_t hca_profile_count;

#endif

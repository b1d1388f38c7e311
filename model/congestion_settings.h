/*
 * The settings of congestion control, for switches and adapters: InfiniBand's (C1, C2) under
 * OpenSM's names, and RoCE's (C4, C5) under those of the DCQCN paper.
 */
#ifndef IBTWIN_MODEL_CONGESTION_SETTINGS_H
#define IBTWIN_MODEL_CONGESTION_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

struct dcqcn_settings {
    /* Switches: the chance of a mark rises from 0 at Kmin to Pmax at Kmax, and is 1 beyond. */
    uint64_t kmin_bytes, kmax_bytes;
    double pmax;
    /* Receivers. */
    uint64_t cnp_interval_ps;
    /* Senders. Rates are in bits a second. */
    double g;
    uint64_t alpha_timer_ps, rate_timer_ps, byte_counter_bytes;
    uint32_t fast_recovery_steps;
    uint64_t rate_ai_bps, rate_hai_bps, min_rate_bps;
};

struct congestion_settings {
    uint32_t threshold;    /* 15 marks from a sixteenth of a buffer on, 1 from fifteen; 0 never */
    uint32_t packet_size;  /* in 64-byte blocks: smaller packets are not marked */
    uint32_t marking_rate; /* the mean number of packets between two marks */
    bool victim_mask;      /* ports to hosts mark even while they lack credits */
    uint32_t ccti_increase, ccti_limit, ccti_min;
    uint32_t ccti_timer;         /* in 1.024 us */
    struct dcqcn_settings dcqcn; /* on RoCE, where all the above are 0 */
};

#endif

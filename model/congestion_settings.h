/* The settings of congestion control, for switches (C1) and adapters (C2), under OpenSM's names. */
#ifndef IBTWIN_MODEL_CONGESTION_SETTINGS_H
#define IBTWIN_MODEL_CONGESTION_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

struct congestion_settings {
    uint32_t threshold;    /* 15 marks from a sixteenth of a buffer on, 1 from fifteen; 0 never */
    uint32_t packet_size;  /* in 64-byte blocks: smaller packets are not marked */
    uint32_t marking_rate; /* the mean number of packets between two marks */
    bool victim_mask;      /* ports to hosts mark even while they lack credits */
    uint32_t ccti_increase, ccti_limit, ccti_min;
    uint32_t ccti_timer; /* in 1.024 us */
};

#endif

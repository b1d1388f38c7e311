/*
 * DCQCN's reaction point: the rate of one flow (C5). Its two timers cost no events, since their
 * steps are taken when the rate is next needed. Times given to it must never go back.
 */
#ifndef IBTWIN_HCA_DCQCN_RATE_H
#define IBTWIN_HCA_DCQCN_RATE_H

#include "model/congestion_settings.h"

struct dcqcn_rate {
    const struct dcqcn_settings *settings;
    double line_bps, current_bps, target_bps;
    double alpha;                     /* as the latest CNP left it */
    uint64_t cut_ps;                  /* when that came: both timers run from then */
    uint64_t timer_steps, byte_steps; /* up, since then */
    uint64_t counted_bytes;           /* towards the next step */
};

/* At the line's rate, for a flow whose first CNP is here. */
struct dcqcn_rate dcqcn_rate_start(const struct dcqcn_settings *settings, double line_bps,
                                   uint64_t now_ps);

/* A CNP has come. */
void dcqcn_rate_cut(struct dcqcn_rate *rate, uint64_t now_ps);
/* So many bytes have been sent. */
void dcqcn_rate_count(struct dcqcn_rate *rate, uint64_t now_ps, uint32_t bytes);

double dcqcn_rate_bps(struct dcqcn_rate *rate, uint64_t now_ps);

/* When the timer next raises it, after the latest time given. */
static inline uint64_t dcqcn_rate_next_step_ps(const struct dcqcn_rate *rate)
{
    return rate->cut_ps + (rate->timer_steps + 1) * rate->settings->rate_timer_ps;
}

#endif

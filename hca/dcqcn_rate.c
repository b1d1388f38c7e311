#include "hca/dcqcn_rate.h"

#include <math.h>

#include "model/base.h"

/* Halving the distance would never get there. */
#define NEAR_ENOUGH_BPS 1000.0

struct dcqcn_rate dcqcn_rate_start(const struct dcqcn_settings *settings, double line_bps,
                                   uint64_t now_ps)
{
    return (struct dcqcn_rate){.settings = settings,
                               .line_bps = line_bps,
                               .current_bps = line_bps,
                               .target_bps = line_bps,
                               .alpha = 1,
                               .cut_ps = now_ps};
}

/* Fast recovery, then additive increase once one counter is past it, and hyper once both are. */
static void step_up(struct dcqcn_rate *rate)
{
    const struct dcqcn_settings *settings = rate->settings;
    uint64_t fewer = min_u64(rate->timer_steps, rate->byte_steps);
    if (fewer > settings->fast_recovery_steps)
        rate->target_bps +=
            (double)(fewer - settings->fast_recovery_steps) * (double)settings->rate_hai_bps;
    else if (max_u64(rate->timer_steps, rate->byte_steps) > settings->fast_recovery_steps)
        rate->target_bps += (double)settings->rate_ai_bps;
    rate->target_bps = fmin(rate->target_bps, rate->line_bps);
    rate->current_bps = (rate->current_bps + rate->target_bps) / 2;
    if (rate->line_bps - rate->current_bps < NEAR_ENOUGH_BPS)
        rate->current_bps = rate->line_bps;
}

double dcqcn_rate_bps(struct dcqcn_rate *rate, uint64_t now_ps)
{
    while (rate->current_bps < rate->line_bps && dcqcn_rate_next_step_ps(rate) <= now_ps) {
        rate->timer_steps++;
        step_up(rate);
    }
    return rate->current_bps;
}

/* By squaring, which unlike pow() gives the same bits with every C library. */
static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent; exponent /= 2) {
        result *= exponent % 2 ? base : 1;
        base *= base;
    }
    return result;
}

void dcqcn_rate_cut(struct dcqcn_rate *rate, uint64_t now_ps)
{
    const struct dcqcn_settings *settings = rate->settings;
    uint64_t quiet_periods = (now_ps - rate->cut_ps) / settings->alpha_timer_ps;
    double alpha = rate->alpha * power(1 - settings->g, quiet_periods);
    rate->target_bps = dcqcn_rate_bps(rate, now_ps);
    rate->current_bps = fmax(rate->target_bps * (1 - alpha / 2),
                             fmin((double)settings->min_rate_bps, rate->line_bps));
    rate->alpha = (1 - settings->g) * alpha + settings->g;
    rate->cut_ps = now_ps;
    rate->timer_steps = rate->byte_steps = rate->counted_bytes = 0;
}

void dcqcn_rate_count(struct dcqcn_rate *rate, uint64_t now_ps, uint32_t bytes)
{
    if (dcqcn_rate_bps(rate, now_ps) == rate->line_bps)
        return;
    for (rate->counted_bytes += bytes; rate->counted_bytes >= rate->settings->byte_counter_bytes;
         rate->counted_bytes -= rate->settings->byte_counter_bytes) {
        rate->byte_steps++;
        step_up(rate);
    }
}

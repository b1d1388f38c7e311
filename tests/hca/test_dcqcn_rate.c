/* C5, step by step. Rates are in Gb/s, on a link of 100. */
#include <math.h>

#include "hca/dcqcn_rate.h"
#include "model/time.h"
#include "tests/support/check.h"

#define G (1.0 / 256)
#define PERIOD_PS (55 * PS_PER_US)
#define CHECK_GBPS(rate, time_ps, gbps) CHECK_NEAR(dcqcn_rate_bps(rate, time_ps) / 1e9, gbps, 1e-9)

enum {
    STEP_BYTES = 10000000
};

static struct dcqcn_rate after_cnps(uint32_t count)
{
    static const struct dcqcn_settings settings = {.g = G,
                                                   .alpha_timer_ps = PERIOD_PS,
                                                   .rate_timer_ps = PERIOD_PS,
                                                   .byte_counter_bytes = STEP_BYTES,
                                                   .fast_recovery_steps = 5,
                                                   .rate_ai_bps = 40000000,
                                                   .rate_hai_bps = 400000000,
                                                   .min_rate_bps = 100000000};
    struct dcqcn_rate rate = dcqcn_rate_start(&settings, 100e9, 0);
    while (count--)
        dcqcn_rate_cut(&rate, 0);
    return rate;
}

static void cnps_in_a_row_halve_it_down_to_the_minimum(void)
{
    for (uint32_t count = 1; count <= 12; count++) {
        struct dcqcn_rate rate = after_cnps(count);
        CHECK_GBPS(&rate, PERIOD_PS - 1, fmax(100 / pow(2, count), 0.1));
    }
}

static void five_steps_halve_the_distance_and_later_ones_move_the_target(void)
{
    struct dcqcn_rate rate = after_cnps(2);
    for (uint32_t step = 1; step <= 5; step++)
        CHECK_GBPS(&rate, step * PERIOD_PS, 50 - 25 / pow(2, step));
    CHECK_GBPS(&rate, 6 * PERIOD_PS, (50 - 25.0 / 32 + 50.04) / 2);
    /* In the end it trails the target by one step. */
    CHECK_GBPS(&rate, 105 * PERIOD_PS, 50 + 99 * 0.04);
    CHECK_EQUAL(dcqcn_rate_next_step_ps(&rate), 106 * PERIOD_PS);
}

static void bytes_take_steps_too(void)
{
    struct dcqcn_rate rate = after_cnps(2);
    dcqcn_rate_count(&rate, 0, STEP_BYTES - 1);
    CHECK_GBPS(&rate, 0, 25);
    dcqcn_rate_count(&rate, 0, 1);
    CHECK_GBPS(&rate, 0, 37.5);
    dcqcn_rate_count(&rate, 0, 5 * STEP_BYTES);
    CHECK_NEAR(rate.target_bps, 50.04e9, 1e-9);
}

static void it_gains_faster_once_both_counters_pass_five(void)
{
    struct dcqcn_rate rate = after_cnps(2);
    dcqcn_rate_count(&rate, 0, 8 * STEP_BYTES);
    dcqcn_rate_bps(&rate, 5 * PERIOD_PS);
    CHECK_NEAR(rate.target_bps, 50e9 + (3 + 5) * 0.04e9, 1e-9);
    dcqcn_rate_bps(&rate, 9 * PERIOD_PS);
    CHECK_NEAR(rate.target_bps, 50.32e9 + (1 + 2 + 3 + 3) * 0.4e9, 1e-9);
}

static void quiet_periods_soften_the_next_cut(void)
{
    struct dcqcn_rate rate = after_cnps(1);
    uint64_t later_ps = 200 * PERIOD_PS + PERIOD_PS / 2;
    double alpha = pow(1 - G, 200);
    dcqcn_rate_cut(&rate, later_ps);
    CHECK_GBPS(&rate, later_ps, 100 * (1 - alpha / 2));
    dcqcn_rate_cut(&rate, later_ps);
    double target = 100 * (1 - alpha / 2);
    double cut = target * (1 - ((1 - G) * alpha + G) / 2);
    /* A CNP starts the timer afresh. */
    CHECK_GBPS(&rate, later_ps + PERIOD_PS - 1, cut);
    CHECK_GBPS(&rate, later_ps + PERIOD_PS, (cut + target) / 2);
}

static void idle_time_costs_no_more_steps_than_recovery_takes(void)
{
    struct dcqcn_rate rate = after_cnps(12);
    CHECK_GBPS(&rate, TIME_MAX_PS, 100);
    CHECK_BETWEEN(rate.timer_steps, 99.9 / 0.04, 100 / 0.04 + 30);
}

int main(void)
{
    return RUN_TESTS(TEST(cnps_in_a_row_halve_it_down_to_the_minimum),
                     TEST(five_steps_halve_the_distance_and_later_ones_move_the_target),
                     TEST(bytes_take_steps_too), TEST(it_gains_faster_once_both_counters_pass_five),
                     TEST(quiet_periods_soften_the_next_cut),
                     TEST(idle_time_costs_no_more_steps_than_recovery_takes));
}

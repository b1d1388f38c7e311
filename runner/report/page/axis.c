#include "runner/report/page/axis.h"

#include <math.h>

enum {
    WIDE_RATIO = 30,
    LINEAR_STEPS = 6, /* at most */
    LOG_STEPS = 7,
};

void axis_include(struct axis *axis, double value)
{
    axis->least = axis->has_values ? fmin(axis->least, value) : value;
    axis->most = axis->has_values ? fmax(axis->most, value) : value;
    if (value > 0 && (axis->least_positive == 0 || value < axis->least_positive))
        axis->least_positive = value;
    axis->has_values = true;
}

/* The numbers 1, 2, 5, 10, 20..., counted from 0 for 1, and backwards for fractions. */
static double round_number(int32_t index)
{
    static const double leads[] = {1, 2, 5};
    int32_t lead = (index % 3 + 3) % 3;
    int32_t decade = (index - lead) / 3;
    return leads[lead] * pow(10, decade);
}

static int32_t round_index_above(double value)
{
    int32_t index = 3 * (int32_t)floor(log10(value));
    while (round_number(index) < value * (1 - 1e-9))
        index++;
    return index;
}

static void add_tick(struct axis *axis, double value)
{
    if (axis->tick_count < COUNT_OF(axis->round_ticks))
        axis->round_ticks[axis->tick_count++] = value;
}

static void fit_linear(struct axis *axis)
{
    axis->least = fmin(axis->least, 0);
    axis->most = axis->most > axis->least ? axis->most : axis->least + 1;
    double step = round_number(round_index_above((axis->most - axis->least) / LINEAR_STEPS));
    axis->most += (axis->most - axis->least) * 0.04;
    for (int64_t i = (int64_t)ceil(axis->least / step); (double)i * step <= axis->most; i++)
        add_tick(axis, (double)i * step);
}

static void fit_log(struct axis *axis)
{
    int32_t first = round_index_above(axis->least_positive * 0.999) - 1;
    int32_t last = round_index_above(axis->most);
    axis->least = round_number(first);
    axis->most = round_number(last) * 1.1;
    int32_t stride = last - first <= LOG_STEPS ? 1 : 3 * (1 + (last - first) / (3 * LOG_STEPS));
    for (int32_t index = first; index <= last; index++)
        if (index % stride == 0)
            add_tick(axis, round_number(index));
}

/* Leaves a margin around the given ticks. */
static void fit_given(struct axis *axis)
{
    double least = axis->given_ticks[0].value;
    double most = axis->given_ticks[axis->tick_count - 1].value;
    double share = axis->tick_count < 4 ? 0.15 : 0.06;
    double margin = most > least ? (most - least) * share : 1;
    double factor = axis->scale == SCALE_LOG ? pow(most / least, share) : 1;
    axis->least = axis->scale == SCALE_LOG ? least / factor : least - margin;
    axis->most = axis->scale == SCALE_LOG ? most * factor : most + margin;
}

void axis_fit(struct axis *axis)
{
    for (size_t i = 0; axis->given_ticks && i < axis->tick_count; i++)
        axis_include(axis, axis->given_ticks[i].value);
    bool is_wide = axis->least > 0 && axis->most > WIDE_RATIO * axis->least;
    bool is_log = axis->scale == SCALE_FITTING ? is_wide : axis->scale == SCALE_LOG;
    axis->scale = is_log && axis->least_positive > 0 ? SCALE_LOG : SCALE_LINEAR;
    if (axis->given_ticks)
        fit_given(axis);
    else if (axis->scale == SCALE_LOG)
        fit_log(axis);
    else
        fit_linear(axis);
}

double axis_place(const struct axis *axis, double value)
{
    if (axis->scale == SCALE_LOG)
        return log(fmax(value, axis->least) / axis->least) / log(axis->most / axis->least);
    return (value - axis->least) / (axis->most - axis->least);
}

struct figure_text axis_text(enum axis_unit unit, double value)
{
    static const char *const endings[][4] = {[UNIT_PLAIN] = {"", "k", "M", "G"},
                                             [UNIT_NS] = {" ns", " µs", " ms", " s"},
                                             [UNIT_SHARE] = {"%"}};
    size_t power = 0;
    if (unit == UNIT_SHARE)
        value *= 100;
    else if (unit == UNIT_NS || fabs(value) >= 1e4)
        for (; power + 1 < COUNT_OF(*endings) && fabs(value) >= 999.95; power++)
            value /= 1000;
    struct figure_text result;
    snprintf(result.text, sizeof result.text, "%.4g%s", value,
             value == 0 ? "" : endings[unit][power]);
    return result;
}

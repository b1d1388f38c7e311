#include "model/series.h"

#include <stdlib.h>

bool series_init(struct series *series)
{
    *series = (struct series){.width_ps = 1};
    series->intervals = calloc(SERIES_MAX_INTERVALS, sizeof *series->intervals);
    return series->intervals != NULL;
}

/* Widths go 1, 2, 10, 20, 100..., so that times in the traces are round. */
static uint32_t next_merge_factor(uint64_t width_ps)
{
    while (width_ps % 10 == 0)
        width_ps /= 10;
    return width_ps == 1 ? 2 : 5;
}

static bool coarsen(struct series *series)
{
    uint32_t factor = next_merge_factor(series->width_ps);
    bool merged = true;
    for (uint32_t i = 1; i < series->count; i++) {
        struct series_interval *from = &series->intervals[i];
        struct series_interval *into = &series->intervals[i / factor];
        into->bytes += from->bytes;
        from->bytes = 0;
        merged &= histogram_merge(&into->latency_ps, &from->latency_ps);
        histogram_free(&from->latency_ps);
    }
    series->width_ps *= factor;
    series->count = (uint32_t)divide_up(series->count, factor);
    series->latest /= factor;
    return merged;
}

bool series_extend(struct series *series, uint64_t end_ps)
{
    while (divide_up(end_ps, series->width_ps) > SERIES_MAX_INTERVALS)
        if (!coarsen(series))
            return false;
    series->count = (uint32_t)max_u64(series->count, divide_up(end_ps, series->width_ps));
    return true;
}

/* Makes `latest` the interval that holds this time. */
static bool seek(struct series *series, uint64_t time_ps)
{
    time_ps = max_u64(time_ps, 1);
    if (series->count && time_ps - 1 - series->latest * series->width_ps < series->width_ps)
        return true;
    if (!series_extend(series, time_ps))
        return false;
    series->latest = (uint32_t)((time_ps - 1) / series->width_ps);
    return true;
}

bool series_add_bytes(struct series *series, uint64_t start_ps, uint64_t end_ps, uint32_t bytes)
{
    if (!seek(series, end_ps))
        return false;
    double left = bytes;
    uint32_t i = series->latest;
    for (uint64_t until_ps = end_ps; i * series->width_ps > start_ps; i--) {
        uint64_t from_ps = i * series->width_ps;
        double part = bytes * (double)(until_ps - from_ps) / (double)(end_ps - start_ps);
        series->intervals[i].bytes += part;
        left -= part;
        until_ps = from_ps;
    }
    series->intervals[i].bytes += left;
    return true;
}

bool series_add_latency(struct series *series, uint64_t time_ps, uint64_t latency_ps)
{
    return seek(series, time_ps) &&
           histogram_add(&series->intervals[series->latest].latency_ps, latency_ps);
}

void series_free(struct series *series)
{
    for (uint32_t i = 0; i < series->count; i++)
        histogram_free(&series->intervals[i].latency_ps);
    free(series->intervals);
    *series = (struct series){0};
}

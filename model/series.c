#include "model/series.h"

#include <stdlib.h>

void series_init(struct series *series)
{
    *series = (struct series){.width_ps = 1};
}

const struct series_interval *series_at(const struct series *series, uint32_t interval)
{
    static const struct series_interval empty;
    const struct series_interval *page = series->pages[interval / SERIES_PAGE_INTERVALS];
    return page ? &page[interval % SERIES_PAGE_INTERVALS] : &empty;
}

/* NULL when memory is out. */
static struct series_interval *open_interval(struct series *series, uint32_t interval)
{
    struct series_interval **page = &series->pages[interval / SERIES_PAGE_INTERVALS];
    if (!*page)
        *page = calloc(SERIES_PAGE_INTERVALS, sizeof **page);
    return *page ? &(*page)[interval % SERIES_PAGE_INTERVALS] : NULL;
}

static void free_pages_from(struct series *series, uint64_t first)
{
    for (uint64_t page = first; page < SERIES_PAGES; page++) {
        for (uint32_t i = 0; series->pages[page] && i < SERIES_PAGE_INTERVALS; i++)
            histogram_free(&series->pages[page][i].latency_ps);
        free(series->pages[page]);
        series->pages[page] = NULL;
    }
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
        struct series_interval *page = series->pages[i / SERIES_PAGE_INTERVALS];
        if (!page)
            continue;
        struct series_interval *from = &page[i % SERIES_PAGE_INTERVALS];
        if (from->bytes == 0 && !from->latency_ps.count)
            continue;
        struct series_interval *into = open_interval(series, i / factor);
        if (!into)
            return false;
        into->bytes += from->bytes;
        from->bytes = 0;
        merged &= histogram_merge(&into->latency_ps, &from->latency_ps);
        histogram_free(&from->latency_ps);
    }
    series->width_ps *= factor;
    series->count = (uint32_t)divide_up(series->count, factor);
    series->latest /= factor;
    free_pages_from(series, divide_up(series->count, SERIES_PAGE_INTERVALS));
    return merged;
}

RARE_PATH bool series_extend(struct series *series, uint64_t end_ps)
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

static bool add_to(struct series *series, uint32_t index, double bytes)
{
    struct series_interval *interval = open_interval(series, index);
    if (interval)
        interval->bytes += bytes;
    return interval != NULL;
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
        if (!add_to(series, i, part))
            return false;
        left -= part;
        until_ps = from_ps;
    }
    return add_to(series, i, left);
}

bool series_add_latency(struct series *series, uint64_t time_ps, uint64_t latency_ps)
{
    struct series_interval *interval =
        seek(series, time_ps) ? open_interval(series, series->latest) : NULL;
    return interval && histogram_add(&interval->latency_ps, latency_ps);
}

void series_free(struct series *series)
{
    free_pages_from(series, 0);
    *series = (struct series){0};
}

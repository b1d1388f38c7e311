/* Throughput and latency over time, in bounded memory, without knowing how long a run will be. */
#ifndef IBTWIN_MODEL_SERIES_H
#define IBTWIN_MODEL_SERIES_H

#include "model/histogram.h"

/* When time outgrows the intervals, neighbours merge, by twos and by fives in turn. */
enum {
    SERIES_MAX_INTERVALS = 1000,
    SERIES_PAGE_INTERVALS = 32,
    SERIES_PAGES = (SERIES_MAX_INTERVALS + SERIES_PAGE_INTERVALS - 1) / SERIES_PAGE_INTERVALS,
};

struct series_interval {
    double bytes;
    struct histogram latency_ps;
};

/* Interval i runs from just after i * width_ps up to (i + 1) * width_ps. */
struct series {
    uint64_t width_ps;
    uint32_t count;
    uint32_t latest; /* the interval last used, which the next sample most likely falls in */
    /* NULL until it has a sample: a run may have thousands of series, each idle for most of it. */
    struct series_interval *pages[SERIES_PAGES];
};

void series_init(struct series *series);
const struct series_interval *series_at(const struct series *series, uint32_t interval);

/* These return false when memory is out. */
/* Spreads the bytes evenly over the time that they took to arrive. */
bool series_add_bytes(struct series *series, uint64_t start_ps, uint64_t end_ps, uint32_t bytes);
bool series_add_latency(struct series *series, uint64_t time_ps, uint64_t latency_ps);
/* Makes the intervals cover a run of this length. Series with one end have the same intervals. */
bool series_extend(struct series *series, uint64_t end_ps);

void series_free(struct series *series);

#endif

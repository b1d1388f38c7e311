/* Percentiles in bounded memory. A zeroed histogram is empty. */
#ifndef IBTWIN_MODEL_HISTOGRAM_H
#define IBTWIN_MODEL_HISTOGRAM_H

#include "model/base.h"

/* Each power of two has 128 buckets, and only the span of buckets in use is stored. */
struct histogram {
    uint64_t count;
    uint64_t min, max; /* exact */
    double sum;
    uint64_t median; /* exact, from an owner that kept the samples; 0 once another is added */
    uint64_t *buckets;
    uint32_t first_bucket, bucket_count;
};

/* These return false when memory is out. */
bool histogram_add(struct histogram *histogram, uint64_t value);
bool histogram_merge(struct histogram *histogram, const struct histogram *other);

/* The least value that `share` of the samples do not exceed, within 0.4%. It needs a sample. */
uint64_t histogram_percentile(const struct histogram *histogram, double share);

void histogram_free(struct histogram *histogram);

#endif

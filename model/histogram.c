#include "model/histogram.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FINE_BITS = 7,
    FINE_BUCKETS = 1 << FINE_BITS
};

/* Values below 256 have a bucket each. Above that, a bucket is at most 1/128 of its value wide. */
static uint32_t bucket_of(uint64_t value)
{
    uint32_t shift = (uint32_t)(63 - FINE_BITS - __builtin_clzll(value | FINE_BUCKETS));
    return shift * FINE_BUCKETS + (uint32_t)(value >> shift);
}

static uint64_t middle_of(uint32_t bucket)
{
    uint32_t shift = bucket < FINE_BUCKETS ? 0 : bucket / FINE_BUCKETS - 1;
    return ((uint64_t)(bucket - shift * FINE_BUCKETS) << shift) + (UINT64_C(1) << shift) / 2;
}

static bool cover(struct histogram *histogram, uint32_t first, uint32_t end)
{
    uint32_t old_first = histogram->first_bucket;
    uint32_t old_count = histogram->bucket_count;
    if (old_count) {
        if (first >= old_first && end <= old_first + old_count)
            return true;
        first = (uint32_t)min_u64(first, old_first);
        end = (uint32_t)max_u64(end, old_first + old_count);
    }
    /* In steps, so that a steady rise does not copy the buckets for every new one. */
    enum {
        STEP = 8
    };
    first -= first % STEP;
    uint32_t count = (uint32_t)divide_up(end - first, STEP) * STEP;
    uint64_t *buckets = calloc(max_u64(count, STEP), sizeof *buckets);
    if (!buckets)
        return false;
    if (old_count)
        memcpy(buckets + (old_first - first), histogram->buckets, old_count * sizeof *buckets);
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first_bucket = first;
    histogram->bucket_count = count;
    return true;
}

static void add_totals(struct histogram *histogram, const struct histogram *other)
{
    histogram->min = histogram->count ? min_u64(histogram->min, other->min) : other->min;
    histogram->max = max_u64(histogram->max, other->max);
    histogram->count += other->count;
    histogram->sum += other->sum;
    histogram->median = 0;
}

bool histogram_add(struct histogram *histogram, uint64_t value)
{
    uint32_t bucket = bucket_of(value);
    if (!cover(histogram, bucket, bucket + 1))
        return false;
    histogram->buckets[bucket - histogram->first_bucket]++;
    add_totals(histogram,
               &(struct histogram){.count = 1, .min = value, .max = value, .sum = (double)value});
    return true;
}

bool histogram_merge(struct histogram *histogram, const struct histogram *other)
{
    if (!other->count)
        return true;
    if (!cover(histogram, other->first_bucket, other->first_bucket + other->bucket_count))
        return false;
    for (uint32_t i = 0; i < other->bucket_count; i++)
        histogram->buckets[other->first_bucket - histogram->first_bucket + i] += other->buckets[i];
    add_totals(histogram, other);
    return true;
}

uint64_t histogram_percentile(const struct histogram *histogram, double share)
{
    assert(histogram->count > 0);
    if (histogram->median && share == 0.5)
        return histogram->median;
    /* The nudge keeps a product such as 0.07 * 100, which comes out above 7, from rounding up. */
    uint64_t rank = (uint64_t)ceil(share * (double)histogram->count * (1 - 1e-14));
    if (rank <= 1)
        return histogram->min;
    if (rank >= histogram->count)
        return histogram->max;
    uint32_t i = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank; seen += histogram->buckets[i])
        i++;
    return min_u64(max_u64(middle_of(histogram->first_bucket + i), histogram->min), histogram->max);
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct histogram){0};
}

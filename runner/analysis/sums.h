/* Sums under a large range of keys, of which few are used at a time. */
#ifndef IBTWIN_RUNNER_ANALYSIS_SUMS_H
#define IBTWIN_RUNNER_ANALYSIS_SUMS_H

#include "model/arena.h"

struct sums {
    double *by_key;
    uint32_t *keys; /* those in use, in the order of their first use */
    uint32_t count;
};

/* False when memory is out. */
static inline bool sums_init(struct sums *sums, size_t key_limit, struct arena *arena)
{
    *sums = (struct sums){arena_alloc(arena, key_limit, sizeof *sums->by_key),
                          arena_alloc(arena, key_limit, sizeof *sums->keys), 0};
    return sums->by_key && sums->keys;
}

static inline void sums_add(struct sums *sums, uint32_t key, double amount)
{
    if (amount <= 0)
        return;
    if (sums->by_key[key] == 0)
        sums->keys[sums->count++] = key;
    sums->by_key[key] += amount;
}

/* The key with the largest sum from `first` to below `end`; `first` if none is in use. */
static inline uint32_t sums_largest(const struct sums *sums, uint32_t first, uint32_t end)
{
    uint32_t best = first;
    for (const uint32_t *key = sums->keys; key < sums->keys + sums->count; key++)
        if (*key >= first && *key < end && sums->by_key[*key] > sums->by_key[best])
            best = *key;
    return best;
}

static inline void sums_clear(struct sums *sums)
{
    while (sums->count)
        sums->by_key[sums->keys[--sums->count]] = 0;
}

#endif

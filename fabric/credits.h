/*
 * A sender's account of link credits, in 64-byte blocks. Credits on their way back wait here with
 * their dates, and not in the event queue: that saves an event for every hop.
 */
#ifndef IBTWIN_FABRIC_CREDITS_H
#define IBTWIN_FABRIC_CREDITS_H

#include <assert.h>

#include "model/kernel.h"

struct credit_return {
    uint64_t date_ps;
    uint32_t blocks;
};

struct credits {
    struct credit_return *returns; /* a ring, sorted by date */
    uint32_t ring_size;            /* 0, or a power of two */
    uint32_t first, end;           /* they run on, and are masked for use */
    uint32_t free_blocks;
};

bool credits_grow(struct credits *credits, struct arena *arena);

/* When `blocks` will be free by the returns known so far, or TIME_NEVER. */
uint64_t credits_date_for(const struct credits *credits, uint32_t blocks);

/* The blocks that are free or on their way back. */
uint32_t credits_total(const struct credits *credits);

static inline struct credit_return *credits_return_at(const struct credits *credits, uint32_t index)
{
    return &credits->returns[index & (credits->ring_size - 1)];
}

/* A credit dated t is usable at t. */
static inline void credits_collect(struct credits *credits, uint64_t now_ps)
{
    struct credits copy = *credits; /* which the compiler can keep in registers */
    for (; copy.first != copy.end; copy.first++) {
        const struct credit_return *next = credits_return_at(&copy, copy.first);
        if (next->date_ps > now_ps)
            break;
        copy.free_blocks += next->blocks;
    }
    credits->first = copy.first;
    credits->free_blocks = copy.free_blocks;
}

/* The free blocks, or any number of them from `enough` up: collecting the rest can wait. */
static inline uint32_t credits_free_at(struct credits *credits, uint64_t now_ps, uint32_t enough)
{
    if (credits->free_blocks < enough)
        credits_collect(credits, now_ps);
    return credits->free_blocks;
}

static inline bool credits_ring_is_full(const struct credits *credits)
{
    return credits->end - credits->first == credits->ring_size;
}

PREFETCHER credits_prefetch(const struct credits *credits, uint32_t index)
{
    if (credits->returns)
        __builtin_prefetch(credits_return_at(credits, index));
}

/* What credits_collect() reads, unless there is much of it. */
PREFETCHER credits_prefetch_oldest(const struct credits *credits)
{
    credits_prefetch(credits, credits->first);
    credits_prefetch(credits,
                     credits->first + (uint32_t)(CACHE_LINE_BYTES / sizeof(struct credit_return)));
}

static inline void credits_spend(struct credits *credits, uint32_t blocks)
{
    assert(credits->free_blocks >= blocks);
    credits->free_blocks -= blocks;
}

/* When memory is out the credits are lost, and the arena says so. */
static inline void credits_return(struct credits *credits, struct kernel *kernel, uint64_t date_ps,
                                  uint32_t blocks)
{
    if (credits_ring_is_full(credits)) {
        credits_collect(credits, kernel->now_ps);
        if (credits_ring_is_full(credits) && !credits_grow(credits, &kernel->arena))
            return;
    }
    struct credits copy = *credits;
    uint32_t place = copy.end;
    for (; place != copy.first && credits_return_at(&copy, place - 1)->date_ps > date_ps; place--)
        *credits_return_at(&copy, place) = *credits_return_at(&copy, place - 1);
    *credits_return_at(&copy, place) = (struct credit_return){date_ps, blocks};
    credits->end = copy.end + 1;
}

#endif

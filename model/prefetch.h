/* Asking the processor for memory before it is needed. */
#ifndef IBTWIN_MODEL_PREFETCH_H
#define IBTWIN_MODEL_PREFETCH_H

#include "model/base.h"

/* GCC deletes a call to a function that only prefetches, unless it has inlined it first. */
#define PREFETCHER static inline __attribute__((always_inline)) void

PREFETCHER prefetch_bytes(const void *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
}

/* For one that is shorter than a cache line, but may lie across two. */
PREFETCHER prefetch_object(const void *start, size_t bytes)
{
    __builtin_prefetch(start);
    __builtin_prefetch((const char *)start + bytes - 1);
}

#endif

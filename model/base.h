/* Small helpers that every floor above the wire format uses. */
#ifndef IBTWIN_MODEL_BASE_H
#define IBTWIN_MODEL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CACHE_LINE_BYTES = 64
};

/* A hot path has every call inlined into it, but for those that are marked as rare. */
#define HOT_PATH __attribute__((flatten))
#define RARE_PATH __attribute__((noinline))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The struct of this type whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define CONST_CONTAINER_OF(pointer, type, member)                                                  \
    ((const type *)(const void *)((const char *)(pointer)-offsetof(type, member)))

#define PRINTF_LIKE(format_index, first_index)                                                     \
    __attribute__((format(printf, format_index, first_index)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return dividend / divisor + (dividend % divisor != 0);
}

#endif

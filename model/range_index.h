/* Ranges of addresses, which may overlap. Each call takes time logarithmic in their number. */
#ifndef IBTWIN_MODEL_RANGE_INDEX_H
#define IBTWIN_MODEL_RANGE_INDEX_H

#include "model/base.h"

/* `end` is just past its last byte. */
struct extent {
    uint64_t start, end;
};

/* An address that a request names need not be a real one, so the sum may not fit. */
static inline struct extent extent_of(uint64_t address, uint64_t bytes)
{
    return (struct extent){address, address + min_u64(bytes, UINT64_MAX - address)};
}

static inline struct extent extent_shared(struct extent a, struct extent b)
{
    return (struct extent){max_u64(a.start, b.start), min_u64(a.end, b.end)};
}

static inline bool extents_overlap(struct extent a, struct extent b)
{
    struct extent shared = extent_shared(a, b);
    return shared.start < shared.end;
}

static inline bool extent_holds(struct extent extent, uint64_t address)
{
    return address >= extent.start && address < extent.end;
}

/* The caller owns it, and sets `extent`. */
struct indexed_range {
    struct extent extent;
    struct indexed_range *children[2];
    uint64_t serial, furthest_end;
};

/* A zeroed one is empty. */
struct range_index {
    struct indexed_range *root;
    uint64_t added;
};

void range_index_add(struct range_index *index, struct indexed_range *range);
void range_index_remove(struct range_index *index, const struct indexed_range *range);

/* Up to `capacity` ranges that overlap `extent`, by address and then by age. Returns how many. */
uint32_t range_index_find(const struct range_index *index, struct extent extent,
                          struct indexed_range **found, uint32_t capacity);

#endif

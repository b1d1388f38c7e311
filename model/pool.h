/* Recycles items of one size, which come from an arena and are freed with it. */
#ifndef IBTWIN_MODEL_POOL_H
#define IBTWIN_MODEL_POOL_H

#include "model/arena.h"

struct pool {
    struct arena *arena;
    size_t item_bytes; /* at least a pointer's */
    struct pool_item {
        struct pool_item *next;
    } * spare;
};

#define POOL_OF(type, from_arena) ((struct pool){.arena = (from_arena), .item_bytes = sizeof(type)})

/* An item with unspecified contents, or NULL when memory is out. */
static inline void *pool_take(struct pool *pool)
{
    struct pool_item *item = pool->spare;
    if (!item)
        return arena_alloc(pool->arena, 1, pool->item_bytes);
    __builtin_memcpy(&pool->spare, item, sizeof(void *));
    return item;
}

static inline void pool_give(struct pool *pool, void *item)
{
    /* Copied as bytes, because the caller knows this memory under another type. */
    __builtin_memcpy(item, &pool->spare, sizeof(void *));
    pool->spare = item;
}

#endif

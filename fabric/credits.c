#include "fabric/credits.h"

RARE_PATH bool credits_grow(struct credits *credits, struct arena *arena)
{
    /* The old ring stays in the arena. With doubling, all of them weigh less than the last. */
    uint32_t ring_size = credits->ring_size ? 2 * credits->ring_size : 4;
    struct credit_return *returns = arena_alloc(arena, 1, ring_size * sizeof *returns);
    if (!returns)
        return false;
    for (uint32_t i = credits->first; i != credits->end; i++)
        returns[i & (ring_size - 1)] = *credits_return_at(credits, i);
    credits->returns = returns;
    credits->ring_size = ring_size;
    return true;
}

uint64_t credits_date_for(const struct credits *credits, uint32_t blocks)
{
    uint32_t free_blocks = credits->free_blocks;
    uint64_t date_ps = 0;
    for (uint32_t i = credits->first; free_blocks < blocks; i++) {
        if (i == credits->end)
            return TIME_NEVER;
        free_blocks += credits_return_at(credits, i)->blocks;
        date_ps = credits_return_at(credits, i)->date_ps;
    }
    return date_ps;
}

uint32_t credits_total(const struct credits *credits)
{
    uint32_t blocks = credits->free_blocks;
    for (uint32_t i = credits->first; i != credits->end; i++)
        blocks += credits_return_at(credits, i)->blocks;
    return blocks;
}

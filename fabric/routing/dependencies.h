/* On one lane, which links hold packets that wait for which. A cycle is a credit loop (L9). */
#ifndef IBTWIN_FABRIC_ROUTING_DEPENDENCIES_H
#define IBTWIN_FABRIC_ROUTING_DEPENDENCIES_H

#include "fabric/routing/graph.h"

/* For one link, a bit for each link of the switch that it leads to. */
struct turns {
    uint64_t bits[4];
};

static inline uint32_t turn_index(const struct graph *graph, uint32_t link, uint32_t next)
{
    return next - graph->first_link[graph->links[link].peer];
}

static inline bool turns_have(const struct turns *turns, uint32_t index)
{
    return turns->bits[index / 64] >> (index % 64) & 1;
}

static inline void turns_flip(struct turns *turns, uint32_t index)
{
    turns->bits[index / 64] ^= UINT64_C(1) << (index % 64);
}

/* Takes one turn out of a copy of `link`'s turns, and gives the link that it is to, or NO_LINK. */
static inline uint32_t turns_take(struct turns *turns, const struct graph *graph, uint32_t link)
{
    for (uint32_t word = 0; word < COUNT_OF(turns->bits); word++) {
        if (turns->bits[word]) {
            uint32_t index = 64 * word + (uint32_t)__builtin_ctzll(turns->bits[word]);
            turns_flip(turns, index);
            return graph->first_link[graph->links[link].peer] + index;
        }
    }
    return NO_LINK;
}

/*
 * `turns` and `cycle` have an entry for each link. Returns the length of the cycle found, which has
 * no shortcut back to its first link, or 0. The graph's arena tells if memory ran out.
 */
uint32_t dependencies_find_cycle(struct graph *graph, const struct turns *turns, uint32_t *cycle);

#endif

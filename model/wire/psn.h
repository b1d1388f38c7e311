/* Packet sequence numbers wrap at 24 bits (R1). */
#ifndef IBTWIN_MODEL_WIRE_PSN_H
#define IBTWIN_MODEL_WIRE_PSN_H

#include <stdint.h>

enum {
    PSN_MASK = 0xFFFFFF,
    PSN_HALF_RANGE = 0x800000, /* also the most that may be outstanding */
};

static inline uint32_t psn_add(uint32_t psn, uint32_t count)
{
    return (psn + count) & PSN_MASK;
}

static inline uint32_t psn_previous(uint32_t psn)
{
    return (psn - 1) & PSN_MASK;
}

/* How many steps forward lead from one PSN to the other. */
static inline uint32_t psn_distance(uint32_t from, uint32_t to)
{
    return (to - from) & PSN_MASK;
}

#endif

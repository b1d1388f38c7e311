/* A host's memory as DMA sees it, whatever holds the bytes. Counted payload has none: NULL. */
#ifndef IBTWIN_HCA_MEMORY_H
#define IBTWIN_HCA_MEMORY_H

#include "model/base.h"

struct memory {
    void (*read)(const struct memory *memory, uint64_t address, uint8_t *into, size_t bytes);
    /* False when the real machine's memory is out. */
    bool (*write)(struct memory *memory, uint64_t address, const uint8_t *from, size_t bytes);
};

/* The simulated hosts are little-endian, whatever the real one is. */
static inline uint64_t u64_from_bytes(const uint8_t *bytes)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < sizeof value; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static inline void u64_to_bytes(uint64_t value, uint8_t *bytes)
{
    for (uint32_t i = 0; i < sizeof value; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

#endif

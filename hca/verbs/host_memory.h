/* All that a host's addresses lead to: its own sparse bytes, and above them mappings of outside
 * memory. */
#ifndef IBTWIN_HCA_VERBS_HOST_MEMORY_H
#define IBTWIN_HCA_VERBS_HOST_MEMORY_H

#include "hca/sparse_memory.h"
#include "ibtwin/program.h"

enum {
    HOST_MEMORY_MOST_MAPPINGS = 32768
};

struct host_memory {
    struct memory memory;
    struct sparse_memory own;
    struct ibtwin_outside_memory *mappings;
    uint32_t mapping_count, mapping_capacity;
};

void host_memory_init(struct host_memory *memory);
void host_memory_free(struct host_memory *memory);

/* Gives the address of its offset 0, or 0 when the real machine's memory is out. */
uint64_t host_memory_map(struct host_memory *memory, const struct ibtwin_outside_memory *outside);
/* Whether the range lies within one mapping. */
bool host_memory_maps(const struct host_memory *memory, uint64_t address, uint64_t bytes);

/* The address as its owner knows it: in a mapping, the offset. */
static inline uint64_t host_memory_offset(uint64_t address)
{
    return address < SPARSE_MEMORY_BYTES ? address : address % IBTWIN_MAPPING_BYTES;
}

/* As sparse_memory_fill() and sparse_memory_span(). */
bool host_memory_fill(struct host_memory *memory, uint64_t address, uint64_t bytes, uint8_t value);
uint64_t host_memory_span(const struct host_memory *memory, uint64_t address, uint64_t bytes,
                          uint8_t value);

#endif

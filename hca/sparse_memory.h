/*
 * Real bytes in a tree of pages. Any part whose bytes are all alike is stored as that one byte, so
 * a 2 GiB region, or a copy of one, costs only what differs.
 */
#ifndef IBTWIN_HCA_SPARSE_MEMORY_H
#define IBTWIN_HCA_SPARSE_MEMORY_H

#include "hca/memory.h"

#define SPARSE_MEMORY_BYTES (UINT64_C(1) << 60)

struct sparse_node {
    void *parts; /* a page's bytes, or a table's nodes; NULL while all are `fill` */
    uint8_t fill;
};

struct sparse_memory {
    struct memory memory;
    struct sparse_node root;
};

/* It starts as zeros. Ranges must lie below SPARSE_MEMORY_BYTES. */
void sparse_memory_init(struct sparse_memory *sparse);
void sparse_memory_free(struct sparse_memory *sparse);

/* False when the real machine's memory is out. */
bool sparse_memory_fill(struct sparse_memory *sparse, uint64_t address, uint64_t bytes,
                        uint8_t value);

/* How many bytes from `address` on are `value`, up to `bytes`. */
uint64_t sparse_memory_span(const struct sparse_memory *sparse, uint64_t address, uint64_t bytes,
                            uint8_t value);

#endif

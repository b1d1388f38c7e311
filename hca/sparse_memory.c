#include "hca/sparse_memory.h"

#include <stdlib.h>
#include <string.h>

/* A node covers 2^bits bytes. */
enum {
    PAGE_BITS = 12,
    TABLE_BITS = 6,
    ROOT_BITS = 60,
    TABLE_NODES = 1 << TABLE_BITS
};

static uint64_t node_bytes(uint32_t bits)
{
    return UINT64_C(1) << bits;
}

static struct sparse_node *child_at(const struct sparse_node *table, uint32_t bits,
                                    uint64_t address)
{
    return (struct sparse_node *)table->parts + (address >> (bits - TABLE_BITS)) % TABLE_NODES;
}

static void make_uniform(struct sparse_node *node, uint32_t bits, uint8_t value)
{
    for (uint32_t i = 0; node->parts && bits > PAGE_BITS && i < TABLE_NODES; i++)
        make_uniform((struct sparse_node *)node->parts + i, bits - TABLE_BITS, value);
    free(node->parts);
    *node = (struct sparse_node){.fill = value};
}

static bool split(struct sparse_node *node, uint32_t bits)
{
    if (node->parts)
        return true;
    if (bits == PAGE_BITS) {
        node->parts = malloc(node_bytes(PAGE_BITS));
        return node->parts && memset(node->parts, node->fill, node_bytes(PAGE_BITS));
    }
    struct sparse_node *children = malloc(TABLE_NODES * sizeof *children);
    for (uint32_t i = 0; children && i < TABLE_NODES; i++)
        children[i] = (struct sparse_node){.fill = node->fill};
    node->parts = children;
    return children != NULL;
}

static bool are_alike(const uint8_t *bytes, size_t count)
{
    return memcmp(bytes, bytes + 1, count - 1) == 0;
}

static void join_if_uniform(struct sparse_node *node, uint32_t bits)
{
    if (bits == PAGE_BITS) {
        if (are_alike(node->parts, node_bytes(PAGE_BITS)))
            make_uniform(node, bits, *(const uint8_t *)node->parts);
        return;
    }
    const struct sparse_node *children = node->parts;
    for (uint32_t i = 0; i < TABLE_NODES; i++)
        if (children[i].parts || children[i].fill != children[0].fill)
            return;
    make_uniform(node, bits, children[0].fill);
}

/* Stores `from`, or `value` if that is NULL, in a range that lies within the node. */
static bool store(struct sparse_node *node, uint32_t bits, uint64_t address, uint64_t bytes,
                  const uint8_t *from, uint8_t value)
{
    if (!from && (bytes == node_bytes(bits) || (!node->parts && node->fill == value))) {
        make_uniform(node, bits, value);
        return true;
    }
    if (!split(node, bits))
        return false;
    uint64_t end = address + bytes;
    if (bits == PAGE_BITS) {
        uint8_t *into = (uint8_t *)node->parts + address % node_bytes(PAGE_BITS);
        if (from)
            memcpy(into, from, bytes);
        else
            memset(into, value, bytes);
    }
    for (uint64_t at = address; bits > PAGE_BITS && at < end;) {
        uint64_t child_bytes = node_bytes(bits - TABLE_BITS);
        uint64_t part = min_u64(end - at, child_bytes - at % child_bytes);
        if (!store(child_at(node, bits, at), bits - TABLE_BITS, at, part,
                   from ? from + (at - address) : NULL, value))
            return false;
        at += part;
    }
    /* Messages fill memory upwards, so a node is worth a look when its last byte is written. */
    if (end % node_bytes(bits) == 0)
        join_if_uniform(node, bits);
    return true;
}

/* The page or uniform node that holds the address, and how many of its bytes lie from there on. */
static const struct sparse_node *find(const struct sparse_memory *sparse, uint64_t address,
                                      uint64_t *left)
{
    const struct sparse_node *node = &sparse->root;
    uint32_t bits = ROOT_BITS;
    for (; node->parts && bits > PAGE_BITS; bits -= TABLE_BITS)
        node = child_at(node, bits, address);
    *left = node_bytes(bits) - address % node_bytes(bits);
    return node;
}

static const uint8_t *bytes_at(const struct sparse_node *page, uint64_t address)
{
    return (const uint8_t *)page->parts + address % node_bytes(PAGE_BITS);
}

static void read_bytes(const struct memory *memory, uint64_t address, uint8_t *into, size_t bytes)
{
    const struct sparse_memory *sparse = CONST_CONTAINER_OF(memory, struct sparse_memory, memory);
    for (uint64_t done = 0, part; done < bytes; done += part) {
        const struct sparse_node *node = find(sparse, address + done, &part);
        part = min_u64(part, bytes - done);
        if (node->parts)
            memcpy(into + done, bytes_at(node, address + done), part);
        else
            memset(into + done, node->fill, part);
    }
}

static bool write_bytes(struct memory *memory, uint64_t address, const uint8_t *from, size_t bytes)
{
    struct sparse_memory *sparse = CONTAINER_OF(memory, struct sparse_memory, memory);
    return !bytes || store(&sparse->root, ROOT_BITS, address, bytes,
                           are_alike(from, bytes) ? NULL : from, from[0]);
}

bool sparse_memory_fill(struct sparse_memory *sparse, uint64_t address, uint64_t bytes,
                        uint8_t value)
{
    return !bytes || store(&sparse->root, ROOT_BITS, address, bytes, NULL, value);
}

uint64_t sparse_memory_span(const struct sparse_memory *sparse, uint64_t address, uint64_t bytes,
                            uint8_t value)
{
    for (uint64_t done = 0, part; done < bytes; done += part) {
        const struct sparse_node *node = find(sparse, address + done, &part);
        part = min_u64(part, bytes - done);
        if (!node->parts && node->fill != value)
            return done;
        for (uint64_t i = 0; node->parts && i < part; i++)
            if (bytes_at(node, address + done)[i] != value)
                return done + i;
    }
    return bytes;
}

void sparse_memory_init(struct sparse_memory *sparse)
{
    *sparse = (struct sparse_memory){.memory = {read_bytes, write_bytes}};
}

void sparse_memory_free(struct sparse_memory *sparse)
{
    make_uniform(&sparse->root, ROOT_BITS, 0);
}

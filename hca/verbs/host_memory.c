#include "hca/verbs/host_memory.h"

#include <stdlib.h>
#include <string.h>

#include "model/grow.h"

enum {
    CHUNK_BYTES = 4096
};

static const struct ibtwin_outside_memory *mapping_of(const struct host_memory *memory,
                                                      uint64_t address, uint64_t bytes)
{
    uint64_t index = (address - SPARSE_MEMORY_BYTES) / IBTWIN_MAPPING_BYTES;
    return index < memory->mapping_count &&
                   bytes <= IBTWIN_MAPPING_BYTES - host_memory_offset(address)
               ? &memory->mappings[index]
               : NULL;
}

bool host_memory_maps(const struct host_memory *memory, uint64_t address, uint64_t bytes)
{
    return mapping_of(memory, address, bytes) != NULL;
}

static void read_bytes(const struct memory *base, uint64_t address, uint8_t *into, size_t bytes)
{
    const struct host_memory *memory = CONST_CONTAINER_OF(base, struct host_memory, memory);
    const struct ibtwin_outside_memory *outside = mapping_of(memory, address, bytes);
    if (outside)
        outside->read(outside->context, host_memory_offset(address), into, bytes);
    else if (address < SPARSE_MEMORY_BYTES)
        memory->own.memory.read(&memory->own.memory, address, into, bytes);
    else
        memset(into, 0, bytes);
}

static bool write_bytes(struct memory *base, uint64_t address, const uint8_t *from, size_t bytes)
{
    struct host_memory *memory = CONTAINER_OF(base, struct host_memory, memory);
    const struct ibtwin_outside_memory *outside = mapping_of(memory, address, bytes);
    if (outside)
        outside->write(outside->context, host_memory_offset(address), from, bytes);
    return address >= SPARSE_MEMORY_BYTES ||
           memory->own.memory.write(&memory->own.memory, address, from, bytes);
}

void host_memory_init(struct host_memory *memory)
{
    *memory = (struct host_memory){.memory = {read_bytes, write_bytes}};
    sparse_memory_init(&memory->own);
}

void host_memory_free(struct host_memory *memory)
{
    sparse_memory_free(&memory->own);
    free(memory->mappings);
}

uint64_t host_memory_map(struct host_memory *memory, const struct ibtwin_outside_memory *outside)
{
    if (!GROW(memory->mappings, memory->mapping_count, memory->mapping_capacity))
        return 0;
    memory->mappings[memory->mapping_count] = *outside;
    return SPARSE_MEMORY_BYTES + memory->mapping_count++ * IBTWIN_MAPPING_BYTES;
}

bool host_memory_fill(struct host_memory *memory, uint64_t address, uint64_t bytes, uint8_t value)
{
    if (address < SPARSE_MEMORY_BYTES)
        return sparse_memory_fill(&memory->own, address, bytes, value);
    uint8_t chunk[CHUNK_BYTES];
    memset(chunk, value, sizeof chunk);
    for (uint64_t done = 0; done < bytes; done += sizeof chunk)
        write_bytes(&memory->memory, address + done, chunk, min_u64(bytes - done, sizeof chunk));
    return true;
}

uint64_t host_memory_span(const struct host_memory *memory, uint64_t address, uint64_t bytes,
                          uint8_t value)
{
    if (address < SPARSE_MEMORY_BYTES)
        return sparse_memory_span(&memory->own, address, bytes, value);
    uint8_t chunk[CHUNK_BYTES];
    for (uint64_t done = 0; done < bytes; done++) {
        if (done % sizeof chunk == 0)
            read_bytes(&memory->memory, address + done, chunk, min_u64(bytes - done, sizeof chunk));
        if (chunk[done % sizeof chunk] != value)
            return done;
    }
    return bytes;
}

#include "runner/host/process/byte_queue.h"

#include <assert.h>
#include <string.h>

enum {
    CHUNK_BYTES = 4096
};

struct byte_chunk {
    struct byte_chunk *next;
    uint8_t bytes[CHUNK_BYTES];
};

bool byte_queue_add(struct byte_queue *queue, struct chunk_store *store, const void *from,
                    size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        size_t used = (queue->skipped_bytes + queue->bytes) % CHUNK_BYTES;
        if (!used) {
            struct byte_chunk *chunk =
                store->spares ? store->spares : arena_alloc(store->arena, 1, sizeof *chunk);
            if (!chunk)
                return false;
            store->spares = chunk->next;
            chunk->next = NULL;
            *(queue->first ? &queue->last->next : &queue->first) = chunk;
            queue->last = chunk;
        }
        part = min_u64(bytes - done, CHUNK_BYTES - used);
        memcpy(queue->last->bytes + used, (const uint8_t *)from + done, part);
        queue->bytes += part;
    }
    return true;
}

void byte_queue_copy(const struct byte_queue *queue, size_t offset, void *into, size_t bytes)
{
    assert(offset + bytes <= queue->bytes);
    const struct byte_chunk *chunk = queue->first;
    offset += queue->skipped_bytes;
    for (size_t done = 0, part; done < bytes; done += part, offset += part) {
        for (; offset >= CHUNK_BYTES; offset -= CHUNK_BYTES)
            chunk = chunk->next;
        part = min_u64(bytes - done, CHUNK_BYTES - offset);
        memcpy((uint8_t *)into + done, chunk->bytes + offset, part);
    }
}

void byte_queue_drop(struct byte_queue *queue, struct chunk_store *store, size_t bytes)
{
    assert(bytes <= queue->bytes);
    queue->bytes -= bytes;
    queue->skipped_bytes += bytes;
    while (queue->first && (queue->skipped_bytes >= CHUNK_BYTES || !queue->bytes)) {
        struct byte_chunk *chunk = queue->first;
        queue->first = chunk->next;
        chunk->next = store->spares;
        store->spares = chunk;
        queue->skipped_bytes = queue->bytes ? queue->skipped_bytes - CHUNK_BYTES : 0;
    }
}

/* A queue of bytes, in chunks that come from an arena and go back to a list of spares. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_BYTE_QUEUE_H
#define IBTWIN_RUNNER_HOST_PROCESS_BYTE_QUEUE_H

#include "model/arena.h"

struct chunk_store {
    struct arena *arena;
    struct byte_chunk *spares;
};

/* A zeroed one is empty. */
struct byte_queue {
    struct byte_chunk *first, *last;
    size_t skipped_bytes; /* at the start of the first */
    size_t bytes;
};

/* False when memory is out, and then only some have been added. */
bool byte_queue_add(struct byte_queue *queue, struct chunk_store *store, const void *from,
                    size_t bytes);
/* These two take no more than it holds. */
void byte_queue_copy(const struct byte_queue *queue, size_t offset, void *into, size_t bytes);
void byte_queue_drop(struct byte_queue *queue, struct chunk_store *store, size_t bytes);

#endif

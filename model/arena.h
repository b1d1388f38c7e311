/* Memory that is all freed together. A zeroed `struct arena` is ready for use. */
#ifndef IBTWIN_MODEL_ARENA_H
#define IBTWIN_MODEL_ARENA_H

#include <stdarg.h>

#include "model/base.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left_bytes;
    size_t total_bytes;
    bool failed; /* some allocation has failed */
};

/*
 * Zeroed room for `count` items, or NULL when memory is out. A count of 0 succeeds. Items whose
 * size is a multiple of a cache line start on one.
 */
void *arena_alloc(struct arena *arena, size_t count, size_t item_bytes);

/* Texts, or NULL when memory is out. */
char *arena_copy_text(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vformat(struct arena *arena, const char *format, va_list args) PRINTF_LIKE(2, 0);

void arena_free(struct arena *arena);

#endif

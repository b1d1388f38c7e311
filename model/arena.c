#include "model/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/huge_pages.h"

enum {
    SMALL_BLOCK_BYTES = 64 * 1024,
    HUGE_BLOCKS_FROM_BYTES = 1 << 20,
    LARGEST_BLOCK_BYTES = 8 * HUGE_PAGE_BYTES,
};

/* With a block for each allocation, the sanitizer catches overruns and a test can fail any one. */
#if defined(__SANITIZE_ADDRESS__) || defined(ARENA_SHARES_NO_BLOCKS)
#define SHARES_BLOCKS false
#elif defined(__has_feature) /* clang */
#define SHARES_BLOCKS (!__has_feature(address_sanitizer))
#else
#define SHARES_BLOCKS true
#endif

struct arena_block {
    struct arena_block *next;
    max_align_t room[];
};

static size_t padding_bytes(const char *address, size_t alignment)
{
    return -(uintptr_t)address & (alignment - 1);
}

/* Room that starts at a multiple of `alignment`. The padding is never touched. */
static char *add_block(struct arena *arena, size_t bytes, size_t alignment)
{
    if (SHARES_BLOCKS && bytes >= HUGE_PAGE_BYTES)
        alignment = HUGE_PAGE_BYTES;
    struct arena_block *block = calloc(1, sizeof *block + bytes + alignment - alignof(max_align_t));
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    arena->total_bytes += bytes;
    char *room = (char *)block->room;
    room += padding_bytes(room, alignment);
    huge_pages_advise(room, bytes);
    return room;
}

static size_t next_block_bytes(const struct arena *arena)
{
    if (arena->total_bytes < HUGE_BLOCKS_FROM_BYTES)
        return SMALL_BLOCK_BYTES;
    return min_u64(divide_up(arena->total_bytes / 4, HUGE_PAGE_BYTES) * HUGE_PAGE_BYTES,
                   LARGEST_BLOCK_BYTES);
}

RARE_PATH void *arena_alloc(struct arena *arena, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    size_t alignment = item_bytes % CACHE_LINE_BYTES ? alignof(max_align_t) : CACHE_LINE_BYTES;
    if (arena->left_bytes < bytes + alignment) {
        size_t block_bytes = next_block_bytes(arena);
        if (bytes >= block_bytes / 8 || !SHARES_BLOCKS)
            return add_block(arena, bytes, alignment);
        char *room = add_block(arena, block_bytes, alignment);
        if (!room)
            return NULL;
        arena->next = room;
        arena->left_bytes = block_bytes;
    }
    size_t padding = padding_bytes(arena->next, alignment);
    char *start = arena->next + padding;
    arena->next = start + bytes;
    arena->left_bytes -= padding + bytes;
    return start;
}

char *arena_copy_text(struct arena *arena, const char *text)
{
    size_t bytes = strlen(text) + 1;
    char *copy = arena_alloc(arena, bytes, 1);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

char *arena_vformat(struct arena *arena, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = arena_alloc(arena, bytes, 1);
    if (text)
        vsnprintf(text, bytes, format, args);
    return text;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vformat(arena, format, args);
    va_end(args);
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

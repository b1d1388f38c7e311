#include "model/event_wheel.h"

#include <stdlib.h>

#include "model/prefetch.h"

#define NO_SLOT UINT64_MAX

enum {
    FEWEST_TO_PROMOTE = 16
};

void event_wheel_init(struct event_wheel *wheel, struct arena *arena)
{
    wheel->slot_bits = WHEEL_SLOT_BITS;
    wheel->chunks = POOL_OF(struct slot_chunk, arena);
}

void event_wheel_free(struct event_wheel *wheel)
{
    event_heap_free(&wheel->late);
    event_heap_free(&wheel->far);
    free(wheel->sort_room);
}

_Static_assert(sizeof(struct slot_chunk) == WHEEL_CHUNK_BYTES, "a full chunk ends on a boundary");

static struct slot_chunk *chunk_ending_at(struct slot_event *end)
{
    char *last = (char *)(end - 1);
    return (struct slot_chunk *)(last - (uintptr_t)last % WHEEL_CHUNK_BYTES);
}

RARE_PATH static bool add_spare_chunks(struct event_wheel *wheel)
{
    enum {
        AT_ONCE = 16
    };
    char *room = arena_alloc(wheel->chunks.arena, AT_ONCE + 1, WHEEL_CHUNK_BYTES);
    for (size_t i = 0; room && i < AT_ONCE; i++)
        pool_give(&wheel->chunks,
                  room + -(uintptr_t)room % WHEEL_CHUNK_BYTES + i * WHEEL_CHUNK_BYTES);
    return room != NULL;
}

static inline void add_to_slot(struct event_wheel *wheel, struct event event)
{
    size_t index = (event.time_ps >> wheel->slot_bits) % WHEEL_SLOTS;
    struct slot_event *end = wheel->ends[index];
    if ((uintptr_t)end % WHEEL_CHUNK_BYTES == 0) {
        if (!wheel->chunks.spare && !add_spare_chunks(wheel)) {
            wheel->failed = true;
            return;
        }
        struct slot_chunk *chunk = pool_take(&wheel->chunks);
        chunk->older = end ? chunk_ending_at(end) : NULL;
        end = chunk->events;
        wheel->occupied[index / 64] |= UINT64_C(1) << index % 64;
        wheel->occupied_words[index / 64 / 64] |= UINT64_C(1) << index / 64 % 64;
    }
    *end = slot_event_from(event);
    wheel->ends[index] = end + 1;
}

/* Most events for the present slot are for this very instant, and belong near its front. */
static bool add_to_due(struct event_wheel *wheel, struct slot_event event)
{
    enum {
        MOST_PASSED = 24
    };
    if (wheel->due == wheel->sort_room ||
        (wheel->due_end - wheel->due > MOST_PASSED && wheel->due[MOST_PASSED].order < event.order))
        return false;
    struct slot_event *place = --wheel->due;
    for (; place + 1 != wheel->due_end && place[1].order < event.order; place++)
        place[0] = place[1];
    *place = event;
    return true;
}

RARE_PATH void event_wheel_push_slowly(struct event_wheel *wheel, uint64_t time_ps, uint32_t rank,
                                       void *subject)
{
    struct event event = {time_ps, rank, subject};
    uint64_t slot = time_ps >> wheel->slot_bits;
    if (event_wheel_reaches(wheel, slot))
        add_to_slot(wheel, event);
    else if (slot != wheel->slot || !add_to_due(wheel, slot_event_from(event)))
        wheel->failed |= !event_heap_push(slot <= wheel->slot ? &wheel->late : &wheel->far, event);
}

/* The first bit that is set at or after `from`, going round; NO_SLOT if there is none. */
static uint64_t next_bit(const uint64_t *words, size_t word_count, size_t from)
{
    size_t word = from / 64;
    uint64_t bits = words[word] & UINT64_MAX << from % 64;
    for (size_t tried = 0; !bits; tried++) {
        if (tried == word_count)
            return NO_SLOT;
        word = (word + 1) % word_count;
        bits = words[word];
    }
    return word * 64 + (uint64_t)__builtin_ctzll(bits);
}

static uint64_t next_occupied_slot(const struct event_wheel *wheel)
{
    size_t from = wheel->slot % WHEEL_SLOTS;
    uint64_t word = from / 64;
    uint64_t bits = wheel->occupied[word] & UINT64_MAX << from % 64;
    if (!bits) {
        word = next_bit(wheel->occupied_words, WHEEL_WORDS / 64, (word + 1) % WHEEL_WORDS);
        if (word == NO_SLOT)
            return NO_SLOT;
        bits = wheel->occupied[word];
    }
    return wheel->slot + (word * 64 + (uint64_t)__builtin_ctzll(bits) - from) % WHEEL_SLOTS;
}

/* What lies just before `run` must come before any event, so that the search needs no bound. */
static inline void sort_run(const struct slot_event *restrict events, size_t count,
                            struct slot_event *restrict run)
{
    for (size_t i = 0; i < count; i++) {
        struct slot_event *place = run + i;
        for (; events[i].order < place[-1].order; place--)
            place[0] = place[-1];
        *place = events[i];
    }
}

static void merge(const struct slot_event *left, const struct slot_event *middle,
                  const struct slot_event *end, struct slot_event *out)
{
    const struct slot_event *right = middle;
    while (left < middle && right < end) {
        /* Without a branch, since the processor could not predict it. */
        bool takes_right = right->order < left->order;
        *out++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    while (left < middle)
        *out++ = *left++;
    while (right < end)
        *out++ = *right++;
}

static bool make_sort_room(struct event_wheel *wheel, size_t count)
{
    if (count <= wheel->sort_capacity)
        return true;
    free(wheel->sort_room);
    wheel->sort_room = malloc((1 + 4 * count) * sizeof *wheel->sort_room);
    wheel->due = wheel->due_end = wheel->sort_room;
    wheel->sort_capacity = wheel->sort_room ? 2 * count : 0;
    wheel->failed |= !wheel->sort_room;
    return wheel->sort_room != NULL;
}

/* A merge sort, in which only the last run is short: so is only the newest chunk. */
static bool sort_slot(struct event_wheel *wheel, struct slot_event *end)
{
    struct slot_chunk *chunks = chunk_ending_at(end);
    size_t in_chunk = (size_t)(end - chunks->events);
    size_t count = in_chunk;
    for (const struct slot_chunk *chunk = chunks->older; chunk; chunk = chunk->older) {
        prefetch_bytes(chunk, sizeof *chunk);
        count += WHEEL_CHUNK_EVENTS;
    }
    if (!make_sort_room(wheel, count))
        return false;
    struct slot_event *from = wheel->sort_room + 1;
    struct slot_event *to = from + wheel->sort_capacity;
    for (struct slot_event *run = from + count; chunks; in_chunk = WHEEL_CHUNK_EVENTS) {
        struct slot_chunk *chunk = chunks;
        chunks = chunk->older;
        while (in_chunk) {
            size_t length = (in_chunk - 1) % WHEEL_RUN_EVENTS + 1;
            in_chunk -= length;
            run -= length;
            run[-1].order = 0;
            sort_run(chunk->events + in_chunk, length, run);
        }
        pool_give(&wheel->chunks, chunk);
    }
    for (size_t width = WHEEL_RUN_EVENTS; width < count; width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width)
            merge(from + start, from + min_u64(start + width, count),
                  from + min_u64(start + 2 * width, count), to + start);
        struct slot_event *merged = to;
        to = from;
        from = merged;
    }
    wheel->due = from;
    wheel->due_end = from + count;
    return true;
}

static uint64_t first_far_slot(const struct event_wheel *wheel)
{
    return wheel->far.count ? wheel->far.events[0].time_ps >> wheel->slot_bits : NO_SLOT;
}

PREFETCHER prefetch_slot(struct slot_event *end)
{
    if (end)
        prefetch_bytes(chunk_ending_at(end), (size_t)((char *)end - (char *)chunk_ending_at(end)));
}

static bool serve_next_slot(struct event_wheel *wheel)
{
    uint64_t slot = min_u64(next_occupied_slot(wheel), first_far_slot(wheel));
    if (slot == NO_SLOT)
        return false;
    while (first_far_slot(wheel) == slot)
        add_to_slot(wheel, event_heap_pop(&wheel->far));
    size_t index = slot % WHEEL_SLOTS;
    struct slot_event *end = wheel->ends[index];
    wheel->ends[index] = NULL;
    wheel->occupied[index / 64] &= ~(UINT64_C(1) << index % 64);
    if (!wheel->occupied[index / 64])
        wheel->occupied_words[index / 64 / 64] &= ~(UINT64_C(1) << index / 64 % 64);
    wheel->slot = slot;
    wheel->refills++;
    wheel->time_high_ps = slot << wheel->slot_bits >> 32 << 32;
    prefetch_slot(wheel->ends[(slot + 1) % WHEEL_SLOTS]);
    return end && sort_slot(wheel, end);
}

/*
 * Thousands of arrivals at one instant leave as many arbitrations in the heap. Those that are next
 * move to the room that served events have left, where the kernel can look ahead at them.
 */
static void promote_late(struct event_wheel *wheel)
{
    enum {
        MOST_PROMOTED = 128
    };
    struct slot_event promoted[MOST_PROMOTED];
    size_t room = min_u64((size_t)(wheel->due - wheel->sort_room), MOST_PROMOTED);
    size_t count = 0;
    for (; count < room && wheel->late.count; count++) {
        struct event next = wheel->late.events[0];
        if (next.time_ps >> wheel->slot_bits != wheel->slot ||
            (wheel->due != wheel->due_end && wheel->due->order < slot_event_from(next).order))
            break;
        promoted[count] = slot_event_from(event_heap_pop(&wheel->late));
    }
    wheel->refills += count >= FEWEST_TO_PROMOTE;
    while (count)
        *--wheel->due = promoted[--count];
}

RARE_PATH bool event_wheel_pop_slowly(struct event_wheel *wheel, struct event *event)
{
    if (wheel->due == wheel->due_end && !wheel->late.count && !serve_next_slot(wheel))
        return false;
    if (wheel->late.count >= FEWEST_TO_PROMOTE && wheel->sort_room &&
        (wheel->due == wheel->due_end ||
         slot_event_from(wheel->late.events[0]).order < wheel->due->order))
        promote_late(wheel);
    if (wheel->due != wheel->due_end) {
        *event = event_wheel_first_due(wheel);
        if (!wheel->late.count || !event_precedes(&wheel->late.events[0], event)) {
            wheel->due++;
            return true;
        }
    }
    *event = event_heap_pop(&wheel->late);
    return true;
}

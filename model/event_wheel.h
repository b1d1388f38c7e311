/*
 * A timing wheel that gives events in the same order as an event_heap. Pushing appends to the
 * event's slot, and a slot is sorted once, when its turn comes.
 */
#ifndef IBTWIN_MODEL_EVENT_WHEEL_H
#define IBTWIN_MODEL_EVENT_WHEEL_H

#include <stdalign.h>

#include "model/event_heap.h"
#include "model/pool.h"

/* Slots of about 8 ns reach 34 us ahead, which covers a hop on all but the longest cables. */
enum {
    WHEEL_SLOT_BITS = 13,
    WHEEL_FEWEST_SLOT_BITS = 10,
    WHEEL_SLOTS = 1 << 12,
    WHEEL_WORDS = WHEEL_SLOTS / 64,
    WHEEL_CHUNK_BYTES = 1024,
    WHEEL_RUN_EVENTS = 15, /* sorted by insertion, and then merged */
    WHEEL_CHUNK_EVENTS = 4 * WHEEL_RUN_EVENTS,
};

/* Within a slot one integer orders events: the low half of the time, and then the rank. */
struct slot_event {
    uint64_t order;
    void *subject;
};

/* It is aligned to its size, so a pointer into it tells both where it is and whether it is full. */
struct slot_chunk {
    alignas(WHEEL_CHUNK_BYTES) struct slot_chunk *older;
    alignas(CACHE_LINE_BYTES) struct slot_event events[WHEEL_CHUNK_EVENTS];
};

struct event_wheel {
    uint64_t slot;                    /* the one being served, counted from time 0 */
    uint64_t time_high_ps;            /* the high half of its events' times */
    struct slot_event *due, *due_end; /* what is left of it, sorted */
    uint64_t refills;                 /* counts the times that `due` has got a run of new events */
    struct event_heap late;           /* pushed after their slot was sorted */
    struct event_heap far;            /* beyond the wheel's reach */
    struct slot_event *sort_room;     /* one event, and twice sort_capacity */
    size_t sort_capacity;
    struct pool chunks;
    uint8_t slot_bits; /* a slot is 2^this picoseconds. It may be lowered before the first push */
    bool failed;       /* memory ran out, and an event was lost */
    uint64_t occupied_words[WHEEL_WORDS / 64];
    uint64_t occupied[WHEEL_WORDS];
    struct slot_event *ends[WHEEL_SLOTS]; /* of the events in each slot's newest chunk, or NULL */
};

/* `wheel` must be zeroed. */
void event_wheel_init(struct event_wheel *wheel, struct arena *arena);
void event_wheel_free(struct event_wheel *wheel);

void event_wheel_push_slowly(struct event_wheel *wheel, uint64_t time_ps, uint32_t rank,
                             void *subject);
bool event_wheel_pop_slowly(struct event_wheel *wheel, struct event *event);

static inline struct slot_event slot_event_from(struct event event)
{
    return (struct slot_event){event.time_ps << 32 | event.rank, event.subject};
}

static inline struct event event_wheel_first_due(const struct event_wheel *wheel)
{
    return (struct event){wheel->time_high_ps | wheel->due->order >> 32,
                          (uint32_t)wheel->due->order, wheel->due->subject};
}

static inline bool event_wheel_reaches(const struct event_wheel *wheel, uint64_t slot)
{
    return slot - wheel->slot - 1 < WHEEL_SLOTS - 1;
}

static inline void event_wheel_push(struct event_wheel *wheel, struct event event)
{
    uint64_t slot = event.time_ps >> wheel->slot_bits;
    struct slot_event *end = wheel->ends[slot % WHEEL_SLOTS];
    if (event_wheel_reaches(wheel, slot) && (uintptr_t)end % WHEEL_CHUNK_BYTES) {
        *end = slot_event_from(event);
        wheel->ends[slot % WHEEL_SLOTS] = end + 1;
    } else {
        event_wheel_push_slowly(wheel, event.time_ps, event.rank, event.subject);
    }
}

/* Returns false when no event is left. */
static inline bool event_wheel_pop(struct event_wheel *wheel, struct event *event)
{
    if (wheel->due == wheel->due_end || wheel->late.count) {
        struct event found; /* apart from the caller's, which can then stay in registers */
        bool is_found = event_wheel_pop_slowly(wheel, &found);
        if (is_found)
            *event = found;
        return is_found;
    }
    *event = event_wheel_first_due(wheel);
    wheel->due++;
    return true;
}

/* Whether an event would come before `bound`, whose time is that of the event last popped. */
static inline bool event_wheel_has_before(const struct event_wheel *wheel, struct event bound)
{
    if (wheel->late.count && event_precedes(&wheel->late.events[0], &bound))
        return true;
    if (wheel->due == wheel->due_end)
        return false;
    struct event first = event_wheel_first_due(wheel);
    return event_precedes(&first, &bound);
}

#endif

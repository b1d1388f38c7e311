#include "model/event_heap.h"

#include <assert.h>
#include <stdlib.h>

bool event_heap_push(struct event_heap *heap, struct event event)
{
    if (heap->count == heap->capacity) {
        size_t capacity = heap->capacity ? 2 * heap->capacity : 64;
        struct event *events = realloc(heap->events, capacity * sizeof *events);
        if (!events)
            return false;
        heap->events = events;
        heap->capacity = capacity;
    }
    size_t hole = heap->count++;
    for (; hole && event_precedes(&event, &heap->events[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap->events[hole] = heap->events[(hole - 1) / 2];
    heap->events[hole] = event;
    return true;
}

struct event event_heap_pop(struct event_heap *heap)
{
    assert(heap->count > 0);
    struct event *events = heap->events;
    struct event first = events[0];
    struct event last = events[--heap->count];
    size_t hole = 0;
    for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
        if (child + 1 < heap->count && event_precedes(&events[child + 1], &events[child]))
            child++;
        if (!event_precedes(&events[child], &last))
            break;
        events[hole] = events[child];
        hole = child;
    }
    events[hole] = last;
    return first;
}

void event_heap_free(struct event_heap *heap)
{
    free(heap->events);
    *heap = (struct event_heap){0};
}

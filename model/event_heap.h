/* A plain binary heap of events. It defines their order, and is the timing wheel's test oracle. */
#ifndef IBTWIN_MODEL_EVENT_HEAP_H
#define IBTWIN_MODEL_EVENT_HEAP_H

#include "model/base.h"

struct event {
    uint64_t time_ps;
    uint32_t rank; /* breaks ties, so that the order of insertion never matters */
    void *subject;
};

static inline bool event_precedes(const struct event *a, const struct event *b)
{
    return a->time_ps < b->time_ps || (a->time_ps == b->time_ps && a->rank < b->rank);
}

/* A zeroed heap is empty. The first event is events[0]. */
struct event_heap {
    struct event *events;
    size_t count, capacity;
};

/* Returns false when memory is out. */
bool event_heap_push(struct event_heap *heap, struct event event);
/* The heap must not be empty. */
struct event event_heap_pop(struct event_heap *heap);
void event_heap_free(struct event_heap *heap);

#endif

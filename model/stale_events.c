#include "model/stale_events.h"

static bool is_stale(struct event event)
{
    return event.rank >> RANK_ENTITY_BITS != PHASE_ARRIVAL &&
           CONTAINER_OF(event.subject, struct alarm, action)->queued_ps != event.time_ps;
}

void stale_events_drop(struct kernel *kernel, size_t *kept_count)
{
    struct event_heap *heap = &kernel->wheel.far;
    size_t count = heap->count;
    if (count <= 2 * *kept_count)
        return;
    /* The new heap grows in the old one's room, behind the place that is being read. */
    heap->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_stale(heap->events[i]))
            event_heap_push(heap, heap->events[i]);
    *kept_count = heap->count;
}

#include "model/kernel.h"

#include <stdlib.h>

enum {
    PREFETCH_BATCH_EVENTS = 128
};

struct kernel *kernel_create(void)
{

    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (kernel)
        event_wheel_init(&kernel->wheel, &kernel->arena);
    return kernel;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    event_wheel_free(&kernel->wheel);
    arena_free(&kernel->arena);
    free(kernel);
}

uint32_t kernel_new_ranks(struct kernel *kernel, enum phase phase, uint32_t count)
{
    uint32_t first = kernel->entity_counts[phase];
    kernel->entity_counts[phase] += count;
    assert(kernel->entity_counts[phase] < UINT32_C(1) << RANK_ENTITY_BITS);
    return (uint32_t)phase << RANK_ENTITY_BITS | first;
}

void alarm_init(struct alarm *alarm, struct kernel *kernel, enum phase phase,
                const struct action_type *type)
{
    assert(phase != PHASE_ARRIVAL);
    *alarm = (struct alarm){{type}, TIME_NEVER, TIME_NEVER, kernel_new_ranks(kernel, phase, 1)};
}

/* An event for an alarm that was moved or cancelled does nothing, not even advance the clock. */
static bool alarm_is_due(struct alarm *alarm, struct kernel *kernel, uint64_t time_ps)
{
    if (time_ps != alarm->queued_ps)
        return false;
    if (time_ps == alarm->due_ps)
        return true;
    alarm->queued_ps = TIME_NEVER;
    alarm_set(alarm, kernel, alarm->due_ps);
    return false;
}

/*
 * Takes the coming events a step at a time, so that their cache misses overlap, and a type at a
 * time, so that the processor can predict the branches.
 */
RARE_PATH static void prefetch_batch(struct kernel *kernel)
{
    const struct slot_event *events = kernel->wheel.due;
    size_t count = min_u64((size_t)(kernel->wheel.due_end - events), PREFETCH_BATCH_EVENTS);
    kernel->prefetched_refills = kernel->wheel.refills;
    kernel->prefetched_end = events + count;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(events[i].subject);
    const struct action *batches[PREFETCH_GROUPS][PREFETCH_BATCH_EVENTS];
    const struct action_type *types[PREFETCH_GROUPS] = {0};
    size_t counts[PREFETCH_GROUPS] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct action *action = events[i].subject;
        uint32_t group = action->type->prefetch_group;
        types[group] = action->type;
        batches[group][counts[group]++] = action;
    }
    for (uint32_t step = 0; count; step++) {
        count = 0;
        for (uint32_t group = 1; group < PREFETCH_GROUPS; group++) {
            if (types[group] && counts[group])
                counts[group] = types[group]->prefetch(batches[group], counts[group], step);
            count += counts[group];
        }
    }
}

static inline enum kernel_halt run_events(struct kernel *kernel, uint64_t limit_ps,
                                          uint64_t event_budget, bool prefetches)
{
    uint64_t last_count = kernel->event_count + min_u64(event_budget, INT64_MAX);
    while (!kernel->stopping) {
        struct event event;
        if (kernel->event_count == last_count)
            return KERNEL_OUT_OF_BUDGET;
        if (!event_wheel_pop(&kernel->wheel, &event))
            return KERNEL_IDLE;
        if (prefetches && (kernel->wheel.refills != kernel->prefetched_refills ||
                           kernel->wheel.due > kernel->prefetched_end))
            prefetch_batch(kernel);
        struct action *action = event.subject;
        bool is_alarm = event.rank >> RANK_ENTITY_BITS != PHASE_ARRIVAL;
        struct alarm *alarm = is_alarm ? CONTAINER_OF(action, struct alarm, action) : NULL;
        if (is_alarm && !alarm_is_due(alarm, kernel, event.time_ps))
            continue;
        if (event.time_ps > limit_ps) {
            event_wheel_push(&kernel->wheel, event);
            kernel->now_ps = max_u64(kernel->now_ps, limit_ps);
            return KERNEL_AT_TIME_LIMIT;
        }
        if (is_alarm)
            alarm->due_ps = alarm->queued_ps = TIME_NEVER;
        kernel->now_ps = event.time_ps;
        kernel->event_count++;
        action->type->run(action);
    }
    kernel->stopping = false;
    return KERNEL_STOPPED;
}

HOT_PATH enum kernel_halt kernel_run(struct kernel *kernel, uint64_t limit_ps,
                                     uint64_t event_budget)
{
    limit_ps = min_u64(limit_ps, TIME_MAX_PS);
    enum kernel_halt halt = kernel->prefetches ? run_events(kernel, limit_ps, event_budget, true)
                                               : run_events(kernel, limit_ps, event_budget, false);
    kernel->out_of_memory |= kernel->wheel.failed || kernel->arena.failed;
    return kernel->out_of_memory ? KERNEL_OUT_OF_MEMORY : halt;
}

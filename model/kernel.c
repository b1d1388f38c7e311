#include "model/kernel.h"

#include <stdlib.h>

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

uint32_t kernel_new_rank(struct kernel *kernel, enum phase phase)
{
    assert(kernel->entity_counts[phase] < UINT32_C(1) << RANK_ENTITY_BITS);
    return (uint32_t)phase << RANK_ENTITY_BITS | kernel->entity_counts[phase]++;
}

void alarm_init(struct alarm *alarm, struct kernel *kernel, enum phase phase,
                void (*run)(struct action *action))
{
    assert(phase != PHASE_ARRIVAL);
    *alarm = (struct alarm){{run}, TIME_NEVER, TIME_NEVER, kernel_new_rank(kernel, phase)};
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

static enum kernel_halt run_events(struct kernel *kernel, uint64_t limit_ps, uint64_t event_budget)
{
    uint64_t last_count = kernel->event_count + min_u64(event_budget, INT64_MAX);
    while (!kernel->stopping) {
        struct event event;
        if (kernel->event_count == last_count)
            return KERNEL_OUT_OF_BUDGET;
        if (!event_wheel_pop(&kernel->wheel, &event))
            return KERNEL_IDLE;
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
        action->run(action);
    }
    kernel->stopping = false;
    return KERNEL_STOPPED;
}

enum kernel_halt kernel_run(struct kernel *kernel, uint64_t limit_ps, uint64_t event_budget)
{
    enum kernel_halt halt = run_events(kernel, min_u64(limit_ps, TIME_MAX_PS), event_budget);
    kernel->out_of_memory |= kernel->wheel.failed || kernel->arena.failed;
    return kernel->out_of_memory ? KERNEL_OUT_OF_MEMORY : halt;
}

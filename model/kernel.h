/* The clock and the event loop. */
#ifndef IBTWIN_MODEL_KERNEL_H
#define IBTWIN_MODEL_KERNEL_H

#include <assert.h>

#include "model/event_wheel.h"
#include "model/prefetch.h"
#include "model/time.h"

/* At one instant, events run by phase and then by entity. Together those are an event's rank. */
enum phase {
    PHASE_FAULT,
    PHASE_ARRIVAL,      /* the only phase of one-off actions; the others are for alarms */
    PHASE_LATE_ARRIVAL, /* of packets that a host's port held back */
    PHASE_DMA,
    PHASE_TIMER,
    PHASE_SOFTWARE,
    PHASE_ARBITRATION, /* last, so that it sees everything that became ready at that instant */
    PHASE_COUNT,
};

enum {
    RANK_ENTITY_BITS = 28
};

/* What an event does. Embed it, and find the whole with CONTAINER_OF. */
struct action {
    const struct action_type *type;
};

enum {
    PREFETCH_GROUPS = 5
};

struct action_type {
    void (*run)(struct action *action);
    /*
     * Optional, and without effect on results. A large fabric is bound by cache misses, so the
     * kernel calls this for a batch of coming events with step 0, then 1, and so on. Each step
     * follows the pointers that the one before it fetched. It moves the actions that need another
     * step to the front, and counts them.
     */
    size_t (*prefetch)(const struct action **batch, size_t count, uint32_t step);
    uint32_t prefetch_group; /* from 1, and shared with no other type; 0 without `prefetch` */
};

/* The body of a `prefetch`. `one` takes an action, and says whether that needs another step. */
static inline size_t prefetch_each(const struct action **batch, size_t count, uint32_t step,
                                   bool (*one)(const struct action *action, uint32_t step))
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        batch[kept] = batch[i];
        kept += one(batch[i], step);
    }
    return kept;
}

/* An action that can be moved or cancelled. Putting it off costs no event. */
struct alarm {
    struct action action;
    uint64_t due_ps;    /* TIME_NEVER when it is not set */
    uint64_t queued_ps; /* when its one live event comes, no later than due_ps */
    uint32_t rank;
};

struct kernel {
    uint64_t now_ps;
    uint64_t event_count;
    bool stopping;
    bool out_of_memory;
    bool prefetches; /* worth its cost only when the world outgrows the processor's cache */
    uint64_t prefetched_refills;
    const struct slot_event *prefetched_end;
    struct arena arena; /* for whatever lasts as long as the simulation */
    uint32_t entity_counts[PHASE_COUNT];
    struct event_wheel wheel;
};

enum kernel_halt {
    KERNEL_IDLE,    /* no event is left */
    KERNEL_STOPPED, /* by kernel_stop() */
    KERNEL_AT_TIME_LIMIT,
    KERNEL_OUT_OF_BUDGET,
    KERNEL_OUT_OF_MEMORY,
};

struct kernel *kernel_create(void);
void kernel_free(struct kernel *kernel);

/* Runs at most `event_budget` events, none later than the limit. It may be called again. */
enum kernel_halt kernel_run(struct kernel *kernel, uint64_t limit_ps, uint64_t event_budget);

/* Ends kernel_run() after the present event. */
static inline void kernel_stop(struct kernel *kernel)
{
    kernel->stopping = true;
}

/* For a device that could not allocate. It must stay safe to call until the event ends. */
static inline void kernel_run_out_of_memory(struct kernel *kernel)
{
    kernel->out_of_memory = true;
    kernel->stopping = true;
}

/* The first of `count` ranks for new entities, after those that were made before them. */
uint32_t kernel_new_ranks(struct kernel *kernel, enum phase phase, uint32_t count);

/* `rank` is of PHASE_ARRIVAL, and no other action may have the same time and rank. */
static inline void kernel_schedule(struct kernel *kernel, uint64_t time_ps, uint32_t rank,
                                   struct action *action)
{
    assert(time_ps >= kernel->now_ps);
    event_wheel_push(&kernel->wheel, (struct event){time_ps, rank, action});
}

/* Whether anything with a lower rank is still to run at this instant. */
static inline bool kernel_has_due_before(const struct kernel *kernel, uint32_t rank)
{
    return event_wheel_has_before(&kernel->wheel, (struct event){kernel->now_ps, rank, NULL});
}

void alarm_init(struct alarm *alarm, struct kernel *kernel, enum phase phase,
                const struct action_type *type);

/* TIME_NEVER cancels. An alarm is no longer set when it runs. */
static inline void alarm_set(struct alarm *alarm, struct kernel *kernel, uint64_t time_ps)
{
    alarm->due_ps = time_ps;
    if (time_ps < alarm->queued_ps) {
        alarm->queued_ps = time_ps;
        kernel_schedule(kernel, time_ps, alarm->rank, &alarm->action);
    }
}

/* Sets the alarm, unless it is set to run sooner. */
static inline void alarm_hasten(struct alarm *alarm, struct kernel *kernel, uint64_t time_ps)
{
    if (time_ps < alarm->due_ps)
        alarm_set(alarm, kernel, time_ps);
}

#endif

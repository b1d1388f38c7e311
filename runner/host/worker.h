/*
 * A thread of generated traffic. It posts requests and takes completions one at a time, each at
 * its cost on the host's cores. A chore that costs nothing, with nothing ahead of it, runs at once.
 */
#ifndef IBTWIN_RUNNER_HOST_WORKER_H
#define IBTWIN_RUNNER_HOST_WORKER_H

#include "hca/profiles/costs.h"
#include "runner/host/cluster.h"

/* Embed it. It may be used again as soon as `run` is called. */
struct chore {
    void (*run)(struct chore *chore); /* when its cost has been paid */
    uint64_t cost_ps;                 /* set for `run`, unless it ran at once */

    /* The worker's own. */
    struct chore *next;
    uint64_t due_ps;
};

struct chore_line {
    struct chore *first, *last;
};

struct worker {
    struct host *host;
    struct core_job job;
    struct alarm alarm;
    struct chore_line ready;  /* the first is being paid for */
    struct chore_line unseen; /* completions on their way to memory, by time */
    bool uses_events;         /* it sleeps on a completion channel, and does not poll */
    bool is_running, is_engaged, is_spinning;
};

void worker_init(struct worker *worker, struct host *host, bool uses_events);

static inline bool worker_would_do_at_once(const struct worker *worker, uint64_t cost_ps)
{
    return !cost_ps && !worker->ready.first;
}

/* After what the thread already has to do. hca/profiles/costs.h gives the costs of calls. */
void worker_do(struct worker *worker, struct chore *chore, uint64_t cost_ps);
/* The same, but from within one of the thread's chores it goes ahead of the others. */
void worker_do_next(struct worker *worker, struct chore *chore, uint64_t cost_ps);

/*
 * For a completion that the adapter has just made, from a callback of `struct qp_owner`. The chore
 * runs when the entry has reached memory, and the thread has polled it or been woken for it,
 * and has paid `cost_ps` on top.
 */
void worker_handle_completion(struct worker *worker, struct chore *chore, enum completion_kind kind,
                              uint64_t cost_ps);

static inline void worker_take_completion(struct worker *worker, struct chore *chore,
                                          enum completion_kind kind)
{
    worker_handle_completion(worker, chore, kind, 0);
}

/* While it is engaged, a thread that polls spins whenever it has nothing else to do. */
void worker_engage(struct worker *worker, bool is_engaged);

#endif

/*
 * Which waiting programs a change on their host concerns. A host may have thousands, and only those
 * that watch what changed try their conditions again.
 */
#ifndef IBTWIN_RUNNER_HOST_WATCHES_H
#define IBTWIN_RUNNER_HOST_WATCHES_H

#include "model/range_index.h"

struct cluster;
struct host;
struct ibtwin_cq;
struct ibtwin_program;

enum watch_kind {
    WATCH_ANYTHING,
    WATCH_MEMORY,
    WATCH_CQ,
};

/* What has to change before a condition that was false can hold. A zeroed one is anything. */
struct watch {
    enum watch_kind kind;
    struct extent extent; /* of the memory; a CQ's is its own address */
};

/* Where a program stands among the watchers. */
struct watch_entry {
    struct range_index *index; /* NULL while it watches nothing */
    struct indexed_range range;
};

static inline struct watch watch_of_cq(const struct ibtwin_cq *cq)
{
    return (struct watch){WATCH_CQ, extent_of((uintptr_t)cq, 1)};
}

/* It lasts until the program is told of a change, or stops it. */
void watch_start(struct ibtwin_program *program, struct watch watch);
void watch_stop(struct ibtwin_program *program);

/* Each of these has the programs that it concerns try their conditions again. */
void host_changed(struct host *host);          /* in something other than its memory and CQs */
void cluster_changed(struct cluster *cluster); /* likewise, on every host */
void host_memory_changed(struct host *host, struct extent extent);
void host_cq_changed(struct host *host, const struct ibtwin_cq *cq);

/* The adapter may now write here. Loads of it are hazards, so none is left out from now on. */
void host_memory_lent(struct host *host, struct extent extent);

uint64_t host_last_change_ps(const struct host *host);

#endif

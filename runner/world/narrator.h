/* Turns what the fabric, the adapters and the programs do into happenings, for the trace hook. */
#ifndef IBTWIN_RUNNER_WORLD_NARRATOR_H
#define IBTWIN_RUNNER_WORLD_NARRATOR_H

#include "fabric/link.h"
#include "model/happening.h"
#include "runner/host/cluster.h"

enum {
    /* A packet may fill each piece of a scatter list, and its GRH do the same. */
    NARRATOR_MAX_DEFERRED = 2 * IBTWIN_MAX_SGE,
};

struct narrator {
    struct cluster *cluster;
    struct link_watcher watcher;
    struct observer observer;
    bool is_heard;
    uint64_t last_serial;

    /* While a core has a packet or a timeout. What it does to memory is told after the cause. */
    bool is_in_core;
    struct qp before;
    struct happening deferred[NARRATOR_MAX_DEFERRED];
    uint32_t deferred_count;
};

/* Does nothing unless the cluster's hooks ask for happenings. False when memory is out. */
bool narrator_attach(struct cluster *cluster);
/* Tells of the stalls that never ended, and then of nothing more. */
void narrator_finish(struct cluster *cluster);
/* Tells nothing more, since the listeners of a run that failed may be gone. */
void narrator_detach(struct cluster *cluster);

/* For the narrator's own files. */
struct narrator *narrator_of(const struct hca *hca);
struct happening narrator_begin(const struct narrator *narrator, enum happening_kind kind,
                                uint32_t node);
struct happening narrator_begin_at_qp(enum happening_kind kind, const struct hca_qp *qp);
void narrator_describe_packet(struct happening *happening, const struct packet *packet);
void narrator_describe_sender(struct happening *happening, const struct packet *packet);
void narrator_tell(struct narrator *narrator, const struct happening *happening);

extern const struct hca_probe narrator_probe;
extern const struct observer narrator_observer;

#endif

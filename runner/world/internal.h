/* What the files that build, watch and run a world share. */
#ifndef IBTWIN_RUNNER_WORLD_INTERNAL_H
#define IBTWIN_RUNNER_WORLD_INTERNAL_H

#include "fabric/control.h"
#include "runner/host/manager.h"
#include "runner/host/traffic.h"
#include "runner/world/convergence.h"
#include "runner/world/faults.h"
#include "runner/world/packet_log.h"
#include "runner/world/world.h"

struct world {
    const struct scenario *scenario;
    struct kernel *kernel;
    struct routing routing;
    struct network *network;
    struct cluster cluster;
    struct traffic *traffic;
    struct faults faults;
    struct convergence convergence; /* these two on Ethernet */
    struct packet_log packet_log;
    struct sweep_listener first_sweep;
    bool has_started;
    struct trace_hooks hooks;
    struct results results;
    stall_judge *judge;
    uint64_t next_judging_ps;
    bool is_interrupted;
    enum verdict stall; /* what the judge said */
    bool has_c_programs;
    uint64_t next_progress_count; /* of events */
    size_t kept_event_count;      /* for stale_events_drop() */
    enum {
        RUNNING,
        ENDED,
        ABANDONED,
        OUT_OF_MEMORY
    } stage;
};

/* Tells the QP that sent it. */
void world_note_loss(const struct packet *packet);

/* Has each packet that a host sends looked at, if a fault, a choice or a trace needs that. */
void world_attach_inspector(struct world *world);

#endif

/* Who waits for whom in a run that has stalled, and whether they form a cycle. */
#ifndef IBTWIN_RUNNER_ANALYSIS_WAIT_GRAPH_H
#define IBTWIN_RUNNER_ANALYSIS_WAIT_GRAPH_H

#include "runner/analysis/stall.h"

/* A program, a QP, or one VL of a link. */
struct party {
    const struct ibtwin_program *program;
    struct trap trap; /* unless it is blocked */
    const struct hca_qp *qp;
    enum hold hold; /* none for a ping-pong that waits for a lost message */
    struct cable_end port;
    uint32_t lane;

    struct party_link {
        struct party_link *next;
        struct party *party;
    } * providers; /* those who could end its wait, if they could move themselves */

    struct party *next;
    /* The search's own. */
    struct party *parent;
    const struct party_link *unvisited;
    bool is_reached, is_on_path, is_listed;
};

/* Fills in the stall and adds findings, unless an error has already said why the run is stuck. */
enum verdict wait_graph_explain(struct standstill *standstill, struct stall *stall);

#endif

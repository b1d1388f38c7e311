/* What each program and each QP needs in order to go on, and what it gives if it does. */
#ifndef IBTWIN_RUNNER_ANALYSIS_PARTIES_H
#define IBTWIN_RUNNER_ANALYSIS_PARTIES_H

#include "fabric/network.h"
#include "runner/analysis/step_signals.h"

/* `trap` is its loop, if it is in one that it cannot leave. */
void program_needs(const struct ibtwin_program *program, struct trap trap,
                   struct signal_sink *sink);
void program_gives(const struct ibtwin_program *program, struct trap trap,
                   struct signal_sink *sink);

/* What keeps the oldest request of a QP from ever finishing, unless someone helps. */
enum hold {
    HOLD_NONE,
    HOLD_READ_DEPTH,
    HOLD_DRAINED,
    HOLD_RNR,
    HOLD_SILENCE,   /* no answer will come, and no timer runs */
    HOLD_NO_WEIGHT, /* its VL is in no arbitration table */
    HOLD_FABRIC,
};

uint8_t qp_vl(const struct hca_qp *qp);

/* With `is_idle`, no event is left, so whatever has work is held by something. */
enum hold qp_hold(const struct hca_qp *qp, const struct network *network, bool is_idle);
void qp_needs(const struct hca_qp *qp, enum hold hold, struct signal_sink *sink);
/* `traps` is by program, or NULL. */
void qp_gives(const struct hca_qp *qp, const struct trap *traps, struct signal_sink *sink);

/* What is under way at a host with no request to show for it: late DMA, and packets with no ACK. */
void host_gives(const struct host *host, struct signal_sink *sink);

static inline bool qp_has_work(const struct hca_qp *qp)
{
    return qp->core.requester.first != NULL;
}

#endif

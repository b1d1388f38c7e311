/* Tells a run that can never finish from one that is merely slow, and says who waits for what. */
#ifndef IBTWIN_RUNNER_ANALYSIS_STALL_H
#define IBTWIN_RUNNER_ANALYSIS_STALL_H

#include "runner/analysis/parties.h"
#include "runner/world/world.h"

stall_judge stall_judge_world;

/* A run at the moment that it is judged. */
struct standstill {
    struct cluster *cluster;
    const struct network *network;
    bool is_idle, is_at_time_limit;
    struct arena arena;
    struct signal_set given; /* all that can still happen */
    struct trap *traps;      /* by program */
};

/* Whether it will run again, if only to go round its trap. */
bool program_can_run(const struct standstill *standstill, const struct ibtwin_program *program);
/* Whether it is in a trap that it will neither leave nor fail in. */
bool program_is_caught(const struct standstill *standstill, const struct ibtwin_program *program);
/* HOLD_NONE if it has no work, or can go on, or something that can happen would release it. */
enum hold qp_lasting_hold(const struct standstill *standstill, const struct hca_qp *qp);

#endif

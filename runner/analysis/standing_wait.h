/*
 * Causes travel with the packets that leave a buffer. Behind an adapter that has all but stopped
 * none leaves, so the wait that still stands when a run is stopped must be read from the queues.
 */
#ifndef IBTWIN_RUNNER_ANALYSIS_STANDING_WAIT_H
#define IBTWIN_RUNNER_ANALYSIS_STANDING_WAIT_H

#include "runner/analysis/flow_paths.h"

/* Adds to `waits` the time that an unfinished flow has stood in queues for such an adapter. */
void standing_wait_charge(struct waits *waits, const struct network *network,
                          const struct flow_result *flow);

#endif

/* Has a world explain itself: its stalls, its hazards and the bytes behind a failed assertion. */
#ifndef IBTWIN_RUNNER_ANALYSIS_ANALYSIS_H
#define IBTWIN_RUNNER_ANALYSIS_ANALYSIS_H

#include "runner/world/world.h"

/* Before the run. Without it, a livelock runs until the time limit. False when memory is out. */
bool analysis_attach(struct world *world);

#endif

/* Why a run without any error was slow, where the transport itself held a QP back. */
#ifndef IBTWIN_RUNNER_ANALYSIS_SLOWNESS_H
#define IBTWIN_RUNNER_ANALYSIS_SLOWNESS_H

#include "runner/world/world.h"

/* After the run: adds notes to its findings. False when memory is out. */
bool slowness_explain(struct world *world, const struct results *results);

#endif

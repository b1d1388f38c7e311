/* Warns of uses of memory that are right only by luck of timing, whatever came of them. */
#ifndef IBTWIN_RUNNER_ANALYSIS_HAZARDS_H
#define IBTWIN_RUNNER_ANALYSIS_HAZARDS_H

#include "runner/host/cluster.h"

/* Before the run. False when memory is out. */
bool hazards_attach(struct cluster *cluster);

#endif

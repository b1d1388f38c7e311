/* Keeps the history of memory, and tells from it what lay behind a failed assertion. */
#ifndef IBTWIN_RUNNER_ANALYSIS_FORENSICS_H
#define IBTWIN_RUNNER_ANALYSIS_FORENSICS_H

#include "runner/host/cluster.h"

/* Before the run. False when memory is out. */
bool forensics_attach(struct cluster *cluster);

#endif

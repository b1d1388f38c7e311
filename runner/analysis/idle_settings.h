/* Warns of settings that differ from their defaults, and that a run gave nothing to act on. */
#ifndef IBTWIN_RUNNER_ANALYSIS_IDLE_SETTINGS_H
#define IBTWIN_RUNNER_ANALYSIS_IDLE_SETTINGS_H

#include "runner/world/world.h"

/* After the run. False when memory is out. */
bool idle_settings_warn(struct world *world);

#endif

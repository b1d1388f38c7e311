/* What other readers and commands need to know of adapters. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTION_HCA_H
#define IBTWIN_RUNNER_SCENARIO_SECTION_HCA_H

#include "fabric/speed.h"
#include "hca/profiles/profile.h"

/* The adapter that was sold for links of that speed, or else the nearest. */
const struct hca_profile *profile_for_generation(enum link_generation generation);

#endif

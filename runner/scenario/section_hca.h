/* What other readers and commands need to know of adapters. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTION_HCA_H
#define IBTWIN_RUNNER_SCENARIO_SECTION_HCA_H

#include "fabric/speed.h"
#include "hca/profiles/profile.h"

/* The adapter that was sold for links of that speed, or else the nearest. */
const struct hca_profile *profile_for_generation(enum link_generation generation);

struct arena;

struct hca_figure {
    const char *key, *value;        /* as a scenario spells them */
    const struct figure_note *note; /* NULL if its profile gives no source */
    bool is_changed;                /* from its profile */
};

/* One for each key of `hca` but `profile`, and then one without a key. NULL when memory is out. */
const struct hca_figure *hca_figures(const struct hca_profile *hca, struct arena *arena);

#endif

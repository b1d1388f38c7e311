/* Puts a replay's choices into words. */
#ifndef IBTWIN_RUNNER_ANALYSIS_EXPLORE_NOTES_H
#define IBTWIN_RUNNER_ANALYSIS_EXPLORE_NOTES_H

#include "runner/world/world.h"

extern const struct finding_kind unusual_choice;

/* After the run: a note for each choice that it took, and a warning for each that it did not. */
bool explore_note_choices(struct world *world, struct error *error);

#endif

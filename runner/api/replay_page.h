/* The page of the failure that exploring found. */
#ifndef IBTWIN_RUNNER_API_REPLAY_PAGE_H
#define IBTWIN_RUNNER_API_REPLAY_PAGE_H

#include "runner/analysis/explore.h"

/*
 * Repeats the explorer's latest run, since exploring keeps no ladder and finds no limits. The page
 * lives in `arena`. NULL, with no error, if the explorer's may_go_on() abandons the run.
 */
const char *replay_page(const struct explorer *explorer, struct arena *arena, struct error *error);

#endif

/* What an Ethernet's buffers have to tell, before a run and after it. Nothing on InfiniBand. */
#ifndef IBTWIN_RUNNER_WORLD_PFC_FINDINGS_H
#define IBTWIN_RUNNER_WORLD_PFC_FINDINGS_H

#include "fabric/network.h"
#include "runner/scenario/description.h"

extern const struct finding_kind pause_storm;

void warn_of_headroom(const struct network *network, const struct scenario *scenario,
                      struct findings *findings);

/* Of full buffers, and of watchdogs. */
void warn_of_drops(const struct network *network, const struct scenario *scenario,
                   struct findings *findings);

/* For a run that ends unfinished: follows each adapter's pause upstream. False without memory. */
bool warn_of_standing_storms(const struct network *network, struct findings *findings);

#endif

/* The hidden folder in which results are written, and what killed runs leave of theirs. */
#ifndef IBTWIN_RUNNER_REPORT_STAGE_H
#define IBTWIN_RUNNER_REPORT_STAGE_H

#include "model/arena.h"

struct stage {
    const char *path; /* NULL until it exists; holds the next two */
    const char *incoming, *outgoing;
    int lock;            /* held for as long as its owner lives */
    bool keeps_outgoing; /* since that may hold the only copy of an earlier result */
};

/* Sets errno on failure. Remove it either way. */
bool stage_make(struct stage *stage, const char *parent, struct arena *arena);
void stage_remove(const struct stage *stage);

/*
 * Removes the stages in `parent` whose owners are dead. Earlier results that one of them had taken
 * out of `parent` go only if they have since been replaced.
 */
void stages_remove_stale(const char *parent, bool are_results_replaced);

#endif

/* Puts a stall into words: what each party waits for, and the findings with their remedies. */
#ifndef IBTWIN_RUNNER_ANALYSIS_STALL_WORDS_H
#define IBTWIN_RUNNER_ANALYSIS_STALL_WORDS_H

#include "runner/analysis/wait_graph.h"

/* Its texts are in the arena of the findings. */
struct waiter stall_waiter(const struct standstill *standstill, const struct party *party);

/* Adds a finding, and gives true, if the party's wait has a cause of its own. */
bool stall_add_cause(const struct standstill *standstill, const struct party *party);
void stall_add_cycle(const struct standstill *standstill, const struct stall *stall,
                     const struct party *first);
/* For a program that waits for what nothing is going to do. */
void stall_add_unprovided(const struct standstill *standstill, const struct party *party);

/* For a run that the time limit stopped while it was still getting on. */
void stall_add_slow(const struct standstill *standstill);

#endif

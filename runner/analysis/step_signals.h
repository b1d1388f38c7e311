/* What a step program may still do, read from its steps. */
#ifndef IBTWIN_RUNNER_ANALYSIS_STEP_SIGNALS_H
#define IBTWIN_RUNNER_ANALYSIS_STEP_SIGNALS_H

#include "runner/analysis/signals.h"
#include "runner/host/step_machine.h"

/* The signals that can change the value of an expression. */
void expression_needs(const struct machine *machine, const struct expression *expression,
                      struct signal_sink *sink);

/* A `while` that the program is in, and whose condition nothing that is `given` can make false. */
struct trap {
    const struct step_cursor *loop; /* NULL if it is in none */
    bool is_inert; /* it only looks, with waits, polls or Reads, and its turns change nothing */
};
struct trap steps_find_trap(const struct machine *machine, const struct signal_set *given);

/* What its steps from here on give, up to the end of the program or of the trap. */
void steps_give(const struct machine *machine, struct trap trap, struct signal_sink *sink);

#endif

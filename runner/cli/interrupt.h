/* Holds back or catches Ctrl-C and its like, so that staged files can be saved or cleaned up. */
#ifndef IBTWIN_RUNNER_CLI_INTERRUPT_H
#define IBTWIN_RUNNER_CLI_INTERRUPT_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

struct interrupts {
    sigset_t held;
};

void interrupts_hold(struct interrupts *interrupts);
bool interrupts_pending(const struct interrupts *interrupts);
/* A signal that came in the meantime now ends the process, as the shell expects it to. */
void interrupts_release(const struct interrupts *interrupts);

/* From now on the first signal only sets this flag, and a second ends the process. */
const atomic_bool *interrupts_catch(void);
/* Whether that signal was any but Ctrl-C's, which alone asks for the results so far. */
bool interrupts_were_a_kill(void);
void interrupts_end_if_killed(void);

#endif

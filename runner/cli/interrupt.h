/* Holds back Ctrl-C and its like while files are staged, so that they can be cleaned up first. */
#ifndef IBTWIN_RUNNER_CLI_INTERRUPT_H
#define IBTWIN_RUNNER_CLI_INTERRUPT_H

#include <signal.h>
#include <stdbool.h>

struct interrupts {
    sigset_t held;
};

void interrupts_hold(struct interrupts *interrupts);
bool interrupts_pending(const struct interrupts *interrupts);
/* A signal that came in the meantime now ends the process, as the shell expects it to. */
void interrupts_release(const struct interrupts *interrupts);

#endif

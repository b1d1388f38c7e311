/*
 * Linux changes a control register at each switch between a task whose cycle counter traps and one
 * whose does not. In a virtual machine that costs twice as much as the rest of a hand-over. So the
 * simulator's traps too, until its next look at a real clock, which then goes ahead as usual.
 */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_CYCLE_TRAP_H
#define IBTWIN_RUNNER_HOST_PROCESS_CYCLE_TRAP_H

/* Before each hand-over. It takes over SIGSEGV, and passes on any that it did not cause. */
void cycle_trap_set(void);
/* Children would inherit the trap, so this must come before the next fork(). */
void cycle_trap_remove(void);

#endif

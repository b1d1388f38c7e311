/* What Linux says of a process that need not be our child, and how to wake one. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_REAL_PROCESS_H
#define IBTWIN_RUNNER_HOST_PROCESS_REAL_PROCESS_H

#include <stdatomic.h>
#include <sys/types.h>

#include "model/base.h"

/* 0 if there is no such process. */
pid_t real_parent_of(pid_t pid);
/* Whether all of its threads have ended. The status is 0 if it has been reaped already. */
bool real_process_has_ended(pid_t pid, int32_t *wait_status);
bool real_thread_has_ended(pid_t pid, pid_t thread);
/* Any thread that has not ended; 0 if there is none. */
pid_t real_live_thread(pid_t pid);

/* Whether any of its threads has a processor, or waits for one. */
bool real_process_is_running(pid_t pid);
/* That all its threads have used; 0 if it has gone. */
uint64_t real_processor_ms(pid_t pid);

/* Bit 0 is signal 1. */
struct real_signals {
    uint64_t ignored, caught;
};
struct real_signals real_signals_of(pid_t pid);

void futex_wake(_Atomic uint32_t *word);
/* While the word is 0, for so long at most. */
void futex_wait(_Atomic uint32_t *word, uint32_t timeout_us);

/*
 * A hand-over is several times faster when both sides share a core. This keeps the caller, and what
 * it starts from now on, to the core that the fewest other runs have. They tell each other by locks
 * on `fd`, a file that all have open, and the claim lasts until that is closed.
 */
void core_claim(int fd);
void core_release(void);

/* Each command takes six of our descriptors. Programs get the limit that ibtwin was given. */
void file_limit_raise(void);
void file_limit_restore(void);

#endif

/* How the preloaded library asks the simulator, and finds the functions that it stands in for. */
#ifndef IBTWIN_RUNNER_PRELOAD_CALL_H
#define IBTWIN_RUNNER_PRELOAD_CALL_H

#include <stdbool.h>
#include <stddef.h>

#include "runner/preload/message.h"

/* On a definition that takes the place of a library's. All else is hidden. */
#define STAND_IN __attribute__((visibility("default")))

/* The function that a stand-in hides, as in REAL(read)(fd, into, bytes). */
#define REAL(name)                                                                                 \
    (__extension__({                                                                               \
        static __typeof__(&(name)) real_function;                                                  \
        if (!real_function)                                                                        \
            real_function = (__typeof__(&(name)))real_symbol(#name);                               \
        real_function;                                                                             \
    }))
void *real_symbol(const char *name);

/*
 * False outside `ibtwin exec`, in a thread that has left it, and in the handler of a real signal
 * that came in the middle of a hand-over: stand-ins then pass calls on.
 */
bool is_simulated(void);

/*
 * Hands over, and returns when this thread may run again: with the result, or a negated errno. The
 * reply's body goes to `reply`, cut to `reply_bytes`; the two buffers may be one, or NULL at size
 * 0. Signals that came with the reply have been handled by then. It leaves errno alone.
 */
int64_t simulator_call(const char *name, enum message_family family, uint32_t operation,
                       const void *request, size_t request_bytes, void *reply, size_t reply_bytes);

/* The C library's convention: -1 with errno for a negative result, and otherwise the result. */
int64_t with_errno(int64_t result);

/* Has the simulator warn, once for each name. Sets errno to EOPNOTSUPP, and gives that. */
int refuse_unsupported(const char *name);

/* The virtual time: that of the latest reply, and what this thread has spent since. */
uint64_t virtual_now_ps(void);
void spend_ps(uint64_t duration_ps);
bool has_spent_time(void);

/*
 * First thing in a new thread or a forked child, with the slot from thread_add() or
 * process_add_child(). It returns at the thread's first turn. After execve() nothing is needed but
 * the variables that hand_over.h names.
 */
void thread_attach(uint32_t slot);
/*
 * Last thing in a thread. Nobody else runs until it has really gone. The last thread of a process
 * stays simulated, since it goes on to exit().
 */
void thread_leave(void);

/* What the hand-over needs from the family of system calls. */

/* Once in each program, in its first thread, as soon as calls can be made. */
void system_attached(void);
/* It ends a thread that has been cancelled, if the call is a place for that. */
void system_before_call(const char *name);
/*
 * With the `signals` of a reply, which it makes pending, and the thread's own mask. It may make
 * calls. True if a call of that name starts again when these cut it short, as with SA_RESTART.
 */
bool system_take_signals(const char *name, uint64_t signals, uint64_t blocked);

#endif

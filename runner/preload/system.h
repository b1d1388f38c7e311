/* What the stand-ins for the C library share. */
#ifndef IBTWIN_RUNNER_PRELOAD_SYSTEM_H
#define IBTWIN_RUNNER_PRELOAD_SYSTEM_H

#include <signal.h>
#include <time.h>
#include <ucontext.h>

#include "runner/preload/call.h"
#include "runner/preload/kernel_call.h"
#include "runner/preload/message_system.h"

/* For a stand-in that has a second name, such as open64(). */
#define ALSO_NAMED(name, other) STAND_IN __typeof__(name)(other) __attribute__((alias(#name)))

/* Starts a stand-in that returns a value. */
#define UNLESS_SIMULATED(name, ...)                                                                \
    do {                                                                                           \
        if (!is_simulated())                                                                       \
            return REAL(name)(__VA_ARGS__);                                                        \
    } while (false)

static inline int64_t system_ask(const char *name, enum system_operation operation,
                                 struct system_request request, void *reply, size_t reply_bytes)
{
    return simulator_call(name, FAMILY_SYSTEM, operation, &request, sizeof request, reply,
                          reply_bytes);
}

static inline int64_t system_call(const char *name, enum system_operation operation,
                                  struct system_request request)
{
    return system_ask(name, operation, request, NULL, 0);
}

static inline pid_t kernel_thread_id(void)
{
    return (pid_t)kernel_call(SYS_gettid, 0, 0, 0, 0);
}

static inline void *address_as_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* clocks.c */

#define PS_IN_A_SECOND UINT64_C(1000000000000)

/* The time, once the thread has paid for asking. */
uint64_t clock_read_ps(const char *name);
/* Lets every other thread run that can, at the price of a clock's reading. */
void yield_turn(const char *name);
/* Lets the time pass that the thread has spent, so that no other runs before its next call acts. */
void settle_time(const char *name);
/* While it is set, yield_turn() does nothing. */
void keep_turn(bool keeps);
void clock_note_timer(uint64_t due_ps);
void trap_cycle_counter(bool is_trapped);
/* False if the fault was not a reading of the cycle counter. */
bool emulate_cycle_counter(const siginfo_t *info, ucontext_t *context);

static inline bool timespec_is_valid(const struct timespec *time)
{
    return time->tv_nsec >= 0 && time->tv_nsec < 1000000000;
}
struct timespec timespec_of_ps(uint64_t time_ps);
struct timeval timeval_of_ps(uint64_t time_ps);
/* These saturate far beyond the end of any run. The deadlines are SYSTEM_NEVER for NULL. */
uint64_t ps_of_timespec(const struct timespec *time);
uint64_t deadline_at_ps(clockid_t clock, const struct timespec *time);
uint64_t deadline_in_ps(const struct timespec *duration);

/* identity.c */

struct system_identity identify(const char *name);

/* chance.c */

void fill_randomly(const char *name, void *into, size_t bytes);

/* locks.c */

/* Gives 0, ETIMEDOUT or EINTR. */
int await_word(const char *name, const void *word, uint32_t value, uint64_t deadline_ps);
int mutex_lock_until(const char *name, pthread_mutex_t *mutex, uint64_t deadline_ps);

/* conditions.c */

int64_t futex_call(const uint32_t *word, int operation, uint32_t value,
                   const struct timespec *time);

/* traps.c: the signals that the library needs for itself. */

enum {
    TICK_SIGNAL = SIGURG /* ignored by default, so one that outlives execve() does no harm */
};

void traps_install(void);
/* Ticks are blocked in the library's handlers until this, which precedes any hand-over. */
void allow_ticks(void);
/* Until allow_ticks(), round a real call that one would cut short. */
void hold_ticks(void);
/* `mask` without them, in `copy`; NULL for NULL. */
const sigset_t *without_traps(const sigset_t *mask, sigset_t *copy);

/* spin.c */

void spin_watch_thread(void);
void spin_forget_thread(void);
void spin_note_hand_over(void);
void spin_tick(ucontext_t *context);
/* These give false if the thread was not being stepped. */
bool spin_step(ucontext_t *context);
bool spin_abandon(ucontext_t *context);

/* children.c and programs.c, once in each program. */

void children_prepare(void);
void programs_note_environment(void);

#endif

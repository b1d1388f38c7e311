/* The calls of FAMILY_SYSTEM. Each takes a struct system_request, unless it says otherwise. */
#ifndef IBTWIN_RUNNER_PRELOAD_MESSAGE_SYSTEM_H
#define IBTWIN_RUNNER_PRELOAD_MESSAGE_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

/* The date at which every run starts: 2024-01-01 00:00:00 UTC. Monotonic clocks start at 0. */
#define REALTIME_START_S INT64_C(1704067200)
#define SYSTEM_NEVER UINT64_MAX

enum {
    CYCLE_PS = 400,
    /* Above any that Linux gives, so that one which reaches the kernel names no real process. */
    FIRST_VIRTUAL_ID = 5000000,
    CANCELLING_SIGNAL = 32, /* which the C library keeps for the same purpose */
    MAX_WATCHED_WORDS = 512,
};

enum system_operation {
    /* Lets the time pass that was spent. Replies with when the next timer is due. */
    SYSTEM_CATCH_UP,
    SYSTEM_YIELD, /* the same, and then every other thread runs that can */
    SYSTEM_SLEEP, /* until `time_ps` */
    SYSTEM_USAGE, /* replies with a struct system_usage */

    SYSTEM_IDENTIFY,    /* replies with a struct system_identity */
    SYSTEM_RANDOM,      /* replies with `count` bytes */
    SYSTEM_OPEN_RANDOM, /* as descriptor `id` */

    SYSTEM_AWAIT_WORD, /* until the 32 bits at `address` are not `value`, or until `time_ps` */
    SYSTEM_PARK,       /* takes a list of struct watched_word, and waits until one differs */
    SYSTEM_NEW_QUEUE,  /* gives a number that is unique on the host */
    SYSTEM_QUEUE_WAIT, /* in queue `value`, until `time_ps` at most */
    SYSTEM_QUEUE_WAKE, /* the first `count` of queue `value`; gives how many there were */
    SYSTEM_FUTEX_WAIT, /* as SYSTEM_AWAIT_WORD; a private one (`count` is 0) needs waking */
    SYSTEM_FUTEX_WAKE, /* `count` of those that wait at `address` */

    SYSTEM_NEW_THREAD,  /* gives the new thread's slot */
    SYSTEM_NAME_THREAD, /* slot `id`, or the caller for -1, has the pthread_t `value`; 0 if none */
    SYSTEM_JOIN,        /* the pthread_t `value`, until `time_ps` at most */
    SYSTEM_SIGNAL_THREAD, /* `signal` to the pthread_t `value`, or else to thread `id` */

    SYSTEM_KILL,          /* `signal` to `id`, which is as for kill() */
    SYSTEM_AWAIT_SIGNAL,  /* until one is sent that the mask `value` has, or until `time_ps` */
    SYSTEM_SIGNAL_ORIGIN, /* replies with a struct signal_origin for the latest `signal` */
    SYSTEM_NEW_TIMER,     /* for `signal`, to thread `id` unless that is 0; gives its number */
    /* Timer `id`, for `time_ps` and then each `value`. Both reply with a struct system_timer. */
    SYSTEM_SET_TIMER,
    SYSTEM_GET_TIMER,
    SYSTEM_DELETE_TIMER,

    SYSTEM_FORK,        /* gives the slot of the child's thread */
    SYSTEM_FORKED,      /* slot `id` has the real pid `value`, or 0, and the mask `address` */
    SYSTEM_REAL_PID,    /* of child `id` */
    SYSTEM_VIRTUAL_PID, /* of the child whose real one is `id` */
    SYSTEM_AWAIT_CHILD, /* until another ends */
    SYSTEM_SET_GROUP,   /* of process `id` to `value`, as for setpgid() */
    SYSTEM_GET_GROUP,

    SYSTEM_DENIED, /* the real machine has refused `id`, an enum denial */
};

enum denial {
    DENIED_CYCLE_TRAP,
    DENIED_TIMER,
    DENIAL_COUNT,
};

enum {
    ALARM_TIMER = 0 /* the one that alarm() and setitimer() share */
};

struct system_request {
    uint64_t time_ps, address, value;
    int32_t id, signal;
    uint32_t count;
};

struct system_usage {
    uint64_t thread_ps, process_ps, host_ps; /* spent other than asleep */
};

struct system_identity {
    int32_t pid, parent_pid, thread_id;
    uint32_t core_count;
    char host[64];
};

struct watched_word {
    uint64_t address, value;
};

struct signal_origin {
    uint64_t value; /* as the timer or sigqueue() was given it */
    int32_t pid;    /* 0 for a timer */
};

static inline uint64_t signal_bit(int32_t number)
{
    return UINT64_C(1) << (number - 1);
}

struct system_timer {
    uint64_t left_ps, interval_ps; /* before the call */
};

#endif

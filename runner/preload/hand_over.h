/* The mapping that the simulator and all processes of a run share, and the calls that keep it. */
#ifndef IBTWIN_RUNNER_PRELOAD_HAND_OVER_H
#define IBTWIN_RUNNER_PRELOAD_HAND_OVER_H

#include <stdatomic.h>

#include "runner/preload/message.h"

/* Its value is the path of the mapping. A program that execve() starts needs it, and LD_PRELOAD. */
#define MAPPING_VARIABLE "IBTWIN_MAPPING"

/*
 * In the mode of the pipes that take a command's output. Those drain by the wall clock, so a writer
 * really blocks on one: to yield whenever it was full would make runs differ.
 */
#define OUTPUT_PIPE_MARK S_ISVTX

enum {
    MAPPING_VERSION = 1,
    THREAD_SLOTS = 4096,

    BELL_MESSAGE = 1,
    BELL_PROCESS_ENDED = 2,
};

struct mapping {
    uint32_t version;
    int32_t simulator_pid;
    _Atomic uint32_t bell; /* the simulator's futex */
    /* Whose turn it is. That is how a program finds its slot after execve(). */
    _Atomic int32_t running_pid;
    _Atomic uint32_t running_slot;
    _Atomic uint32_t turns[THREAD_SLOTS]; /* each thread's futex: 1 from a reply until it wakes */
    struct message message;
};

enum {
    FAMILY_HAND_OVER = FAMILY_COUNT
};

enum hand_over_operation {
    HAND_OVER_ATTACH, /* a program's first message */
    HAND_OVER_REFUSE,
    HAND_OVER_LEAVE, /* with the real thread ID as an int32_t. Gives 1 if the thread must stay */
};

#endif

/*
 * What passes between a real process and the simulator. Only one thread runs at a time, so the
 * whole run has one message. Each family's operations and bodies are in its own message_FAMILY.h.
 */
#ifndef IBTWIN_RUNNER_PRELOAD_MESSAGE_H
#define IBTWIN_RUNNER_PRELOAD_MESSAGE_H

#include <stdalign.h>
#include <stdint.h>

enum message_family {
    FAMILY_SYSTEM,      /* time, threads, signals and processes */
    FAMILY_DESCRIPTORS, /* simulated files of every kind */
    FAMILY_SOCKETS,
    FAMILY_VERBS,
    FAMILY_CM,
    FAMILY_COUNT,
};

enum {
    MESSAGE_BODY_BYTES = 16384,
    MESSAGE_CALL_BYTES = 48,
};

struct message {
    /* From the process. */
    uint32_t family, operation;
    uint64_t spent_ps; /* by reading clocks since its latest message */
    uint64_t blocked_signals;
    char call[MESSAGE_CALL_BYTES]; /* the function that the program called, for reports */

    /* From the simulator. */
    int64_t result; /* or a negated errno */
    uint64_t now_ps;
    uint64_t signals; /* a bit for each that the thread must now take; bit 0 is signal 1 */

    uint32_t body_bytes;
    alignas(16) uint8_t body[MESSAGE_BODY_BYTES];
};

#endif

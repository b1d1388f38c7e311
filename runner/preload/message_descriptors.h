/* The calls of FAMILY_DESCRIPTORS. A deadline of UINT64_MAX is none. */
#ifndef IBTWIN_RUNNER_PRELOAD_MESSAGE_DESCRIPTORS_H
#define IBTWIN_RUNNER_PRELOAD_MESSAGE_DESCRIPTORS_H

#include <poll.h>

#include "runner/preload/message.h"

enum descriptor_operation {
    /* With a struct descriptor_request. */
    DESCRIPTOR_CLOSE,
    DESCRIPTOR_DUPLICATE, /* `fd` as `other_fd` */
    DESCRIPTOR_NEXT,      /* gives the first from `fd` on, or -ENOENT; replies with its kind */
    DESCRIPTOR_READ,
    DESCRIPTOR_WRITE,
    DESCRIPTOR_STIR, /* a real pipe or eventfd has been read, written or closed */
    DESCRIPTOR_EPOLL_CREATE,
    DESCRIPTOR_TIMER_CREATE,

    DESCRIPTOR_POLL,          /* struct poll_request, both ways; gives how many are ready */
    DESCRIPTOR_EPOLL_CONTROL, /* struct epoll_control_request */
    DESCRIPTOR_EPOLL_TAKE,    /* struct descriptor_request; `bytes` counts events. Never blocks */
    DESCRIPTOR_TIMER_SET,     /* struct timer_request, which comes back with the old setting */
};

enum descriptor_kind {
    DESCRIPTOR_REAL,
    DESCRIPTOR_SIMULATED,
    DESCRIPTOR_EPOLL, /* both: the real one watches real descriptors, and the simulator the rest */
};

enum {
    DESCRIPTOR_LIMIT = 1 << 20, /* above the number of any simulated descriptor */
    POLL_MAX_SIMULATED = 2000,
};

struct descriptor_request {
    int32_t fd, other_fd;
    uint32_t may_block;
    uint64_t address, bytes;
};

/*
 * The simulator cannot see into real pipes. It counts the stirs on each host, and ends a wait that
 * involves any once the count differs from that before the thread last looked for itself.
 */
struct poll_request {
    uint64_t deadline_ps;
    uint64_t stir_count;
    uint32_t real_count;
    struct pollfd first_real; /* for reports */
    uint32_t count;
    struct pollfd simulated[];
};

struct epoll_control_request {
    int32_t epoll_fd, fd;
    int32_t operation;
    uint32_t events;
    uint64_t data;
};

struct timer_request {
    int32_t fd;
    uint32_t only_asks;
    uint64_t first_ps, interval_ps; /* from now; a `first_ps` of 0 disarms */
};

#endif

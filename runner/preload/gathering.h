/* An array of struct iovec as one buffer, which is all that the simulator takes. */
#ifndef IBTWIN_RUNNER_PRELOAD_GATHERING_H
#define IBTWIN_RUNNER_PRELOAD_GATHERING_H

#include <stdbool.h>
#include <sys/uio.h>

struct gathering {
    void *bytes;
    size_t byte_count;
    const struct iovec *parts;
    size_t part_count;
    bool is_outgoing;
};

/* False with errno. */
bool gathering_start(struct gathering *whole, const struct iovec *parts, size_t count,
                     bool is_outgoing);
/* Scatters what has come in. It takes the call's result, and gives that. */
ssize_t gathering_end(struct gathering *whole, ssize_t result);

#endif

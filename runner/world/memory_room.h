/* How much memory the system will give. `root` goes before /proc and /sys: "" but in tests. */
#ifndef IBTWIN_RUNNER_WORLD_MEMORY_ROOM_H
#define IBTWIN_RUNNER_WORLD_MEMORY_ROOM_H

#include "model/base.h"

struct memory_room {
    uint64_t bytes;    /* UINT64_MAX if no limit is known */
    const char *limit; /* what sets it, in words */
};

/* The most that this process could ever add, with swap, and if others gave theirs up. */
struct memory_room memory_room_of_process(const char *root);

/* What several processes can have between them now, without swapping. */
uint64_t memory_room_to_share(const char *root);

#endif

/* A simulated file has a real descriptor as a placeholder, which holds its number and its flags. */
#ifndef IBTWIN_RUNNER_PRELOAD_DESCRIPTORS_H
#define IBTWIN_RUNNER_PRELOAD_DESCRIPTORS_H

#include <stdbool.h>

/*
 * A new placeholder, or -1 with errno. `flags` may have O_NONBLOCK and O_CLOEXEC. The call that
 * makes the file then tells the simulator its number. close() ends it, even if that call failed.
 */
int descriptor_reserve(int flags);
bool descriptor_is_simulated(int fd);
bool descriptor_may_block(int fd);

#endif

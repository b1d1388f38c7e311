/* A simulated file has a real descriptor as a placeholder, which holds its number and its flags. */
#ifndef IBTWIN_RUNNER_PRELOAD_DESCRIPTORS_H
#define IBTWIN_RUNNER_PRELOAD_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/types.h>

#include "runner/preload/message_descriptors.h"

/*
 * A new placeholder, or -1 with errno. `flags` may have O_NONBLOCK and O_CLOEXEC. The call that
 * makes the file then tells the simulator its number. close() ends it, even if that call failed.
 */
int descriptor_reserve(int flags);
bool descriptor_is_simulated(int fd);
bool descriptor_may_block(int fd);

/* The rest is for the stand-ins for descriptors and sockets. */

enum descriptor_kind descriptor_kind(int fd);
/* Takes a real descriptor, or -1, as a placeholder. Gives it, or -1 with errno. */
int descriptor_adopt(int fd, enum descriptor_kind kind);
/* Ends a call that makes a file: gives `fd`, or closes it and fails if `result` is negative. */
int descriptor_made(int fd, int64_t result);
int64_t descriptor_call(const char *name, enum descriptor_operation operation,
                        struct descriptor_request request);

/* A real pipe, eventfd or the like, on which one simulated thread may wait for another. */
bool descriptor_is_pipe(int fd);
/* Has those that wait on such look again. */
void pipes_stir(void);

/* read() and write(), under the name by which the program called them. */
ssize_t descriptor_read(const char *name, int fd, void *into, size_t bytes);
ssize_t descriptor_write(const char *name, int fd, const void *from, size_t bytes);
/* As with_errno(). It charges for a call that found nothing, and may raise SIGPIPE. */
ssize_t transfer_result(int64_t result, bool raises_signal);

/* poll() until a deadline. Gives how many are ready, or a negated errno. */
int64_t poll_until(const char *name, struct pollfd *entries, nfds_t count, uint64_t deadline_ps);
/* Lets time pass after a call that found nothing, so that a loop round it lets others run. */
void pay_for_nothing(void);
/* Likewise for one that began at `call_ps`. Gives how long the thread has spent on nothing else. */
uint64_t pay_for_nothing_since(uint64_t call_ps);

/* Has the C library's streams use the stand-ins. */
void streams_divert(void);
/* Has the C library look up users, hosts and services in files only. */
void lookups_use_files(void);

#endif

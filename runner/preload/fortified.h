/* What programs that were built with _FORTIFY_SOURCE call in place of read() and its kin. */
#ifndef IBTWIN_RUNNER_PRELOAD_FORTIFIED_H
#define IBTWIN_RUNNER_PRELOAD_FORTIFIED_H

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/socket.h>

ssize_t fortified_read(int fd, void *into, size_t bytes, size_t room_bytes) __asm__("__read_chk");
ssize_t fortified_recv(int fd, void *into, size_t bytes, size_t room_bytes,
                       int flags) __asm__("__recv_chk");
ssize_t fortified_recvfrom(int fd, void *into, size_t bytes, size_t room_bytes, int flags,
                           __SOCKADDR_ARG source,
                           socklen_t *source_bytes) __asm__("__recvfrom_chk");
int fortified_poll(struct pollfd *entries, nfds_t count, int timeout_ms,
                   size_t room_bytes) __asm__("__poll_chk");
int fortified_ppoll(struct pollfd *entries, nfds_t count, const struct timespec *timeout,
                    const sigset_t *mask, size_t room_bytes) __asm__("__ppoll_chk");
int fortified_dprintf(int fd, int level, const char *format, ...) __asm__("__dprintf_chk")
    __attribute__((format(printf, 3, 4)));
int fortified_vdprintf(int fd, int level, const char *format,
                       va_list arguments) __asm__("__vdprintf_chk")
    __attribute__((format(printf, 3, 0)));

_Noreturn void fortified_fail(void) __asm__("__chk_fail");

static inline void fortified_check(size_t needed, size_t room)
{
    if (needed > room)
        fortified_fail();
}

#endif

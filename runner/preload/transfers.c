/* Reading and writing. A real pipe is touched only when that cannot block the real thread. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/fortified.h"
#include "runner/preload/gathering.h"
#include "runner/preload/system.h"

ssize_t transfer_result(int64_t result, bool raises_signal)
{
    if (result == -EAGAIN)
        pay_for_nothing();
    if (result == -EPIPE && raises_signal)
        raise(SIGPIPE);
    return with_errno(result);
}

static ssize_t transfer(const char *name, enum descriptor_operation operation, int fd,
                        const void *buffer, size_t bytes)
{
    struct descriptor_request request = {.fd = fd,
                                         .may_block = descriptor_may_block(fd),
                                         .address = (uintptr_t)buffer,
                                         .bytes = bytes};
    return transfer_result(descriptor_call(name, operation, request), true);
}

/* False with errno. One that the real call would fail on at once counts as ready. */
static bool await_pipe(const char *name, int fd, short event)
{
    int flags = REAL(fcntl)(fd, F_GETFL);
    if (flags & O_NONBLOCK || (flags & O_ACCMODE) == (event == POLLIN ? O_WRONLY : O_RDONLY))
        return true;
    struct pollfd entry = {.fd = fd, .events = event};
    return REAL(poll)(&entry, 1, 0) > 0 ||
           with_errno(poll_until(name, &entry, 1, SYSTEM_NEVER)) > 0;
}

/* Takes what a real call on a pipe gave. */
static ssize_t after_pipe(ssize_t result)
{
    bool found_nothing = result < 0 && errno == EAGAIN;
    if (found_nothing)
        pay_for_nothing();
    if (found_nothing || result > 0)
        pipes_stir();
    return result;
}

ssize_t descriptor_read(const char *name, int fd, void *into, size_t bytes)
{
    if (descriptor_is_simulated(fd))
        return transfer(name, DESCRIPTOR_READ, fd, into, bytes);
    if (!bytes || !descriptor_is_pipe(fd))
        return REAL(read)(fd, into, bytes);
    return await_pipe(name, fd, POLLIN) ? after_pipe(REAL(read)(fd, into, bytes)) : -1;
}

/* POLLOUT promises room for PIPE_BUF bytes and no more. */
static ssize_t write_pipe(const char *name, int fd, const char *from, size_t bytes)
{
    size_t done = 0;
    while (done < bytes && await_pipe(name, fd, POLLOUT)) {
        ssize_t result;
        do {
            result =
                REAL(write)(fd, from + done, bytes - done < PIPE_BUF ? bytes - done : PIPE_BUF);
            done += result > 0 ? (size_t)result : 0;
        } while (result > 0 && done < bytes &&
                 REAL(poll)(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) > 0);
        if (after_pipe(result) <= 0)
            break;
    }
    return done ? (ssize_t)done : -1;
}

/* A command's output may really block, and a tick would then make the count depend on real time. */
static ssize_t write_plain(int fd, const struct iovec *parts, int count)
{
    hold_ticks();
    ssize_t result = REAL(writev)(fd, parts, count);
    allow_ticks();
    return result;
}

ssize_t descriptor_write(const char *name, int fd, const void *from, size_t bytes)
{
    if (descriptor_is_simulated(fd))
        return transfer(name, DESCRIPTOR_WRITE, fd, from, bytes);
    struct iovec whole = {address_as_pointer((uintptr_t)from), bytes};
    if (!bytes || !descriptor_is_pipe(fd))
        return bytes <= PIPE_BUF ? REAL(write)(fd, from, bytes) : write_plain(fd, &whole, 1);
    return descriptor_may_block(fd) ? write_pipe(name, fd, from, bytes)
                                    : after_pipe(REAL(write)(fd, from, bytes));
}

STAND_IN ssize_t read(int fd, void *into, size_t bytes)
{
    return descriptor_read(__func__, fd, into, bytes);
}

STAND_IN ssize_t write(int fd, const void *from, size_t bytes)
{
    return descriptor_write(__func__, fd, from, bytes);
}

STAND_IN ssize_t fortified_read(int fd, void *into, size_t bytes, size_t room_bytes)
{
    fortified_check(bytes, room_bytes);
    return read(fd, into, bytes);
}

STAND_IN int eventfd_read(int fd, eventfd_t *value)
{
    return descriptor_read(__func__, fd, value, sizeof *value) == sizeof *value ? 0 : -1;
}

STAND_IN int eventfd_write(int fd, eventfd_t value)
{
    return descriptor_write(__func__, fd, &value, sizeof value) == sizeof value ? 0 : -1;
}

static bool is_plain(int fd)
{
    return !descriptor_is_simulated(fd) && !descriptor_is_pipe(fd);
}

STAND_IN ssize_t readv(int fd, const struct iovec *parts, int count)
{
    if (is_plain(fd))
        return REAL(readv)(fd, parts, count);
    struct gathering whole;
    if (!gathering_start(&whole, parts, (size_t)count, false))
        return -1;
    return gathering_end(&whole, descriptor_read(__func__, fd, whole.bytes, whole.byte_count));
}

STAND_IN ssize_t writev(int fd, const struct iovec *parts, int count)
{
    if (is_plain(fd))
        return write_plain(fd, parts, count);
    struct gathering whole;
    if (!gathering_start(&whole, parts, (size_t)count, true))
        return -1;
    return gathering_end(&whole, descriptor_write(__func__, fd, whole.bytes, whole.byte_count));
}

STAND_IN ssize_t sendfile(int to_fd, int from_fd, off_t *offset, size_t bytes)
{
    if (is_plain(to_fd) && is_plain(from_fd))
        return REAL(sendfile)(to_fd, from_fd, offset, bytes);
    if (!is_plain(from_fd))
        return with_errno(-EINVAL);
    off_t start = offset ? *offset : lseek(from_fd, 0, SEEK_CUR);
    char part[PIPE_BUF];
    size_t done = 0;
    ssize_t result = 0;
    while (done < bytes) {
        size_t part_bytes = bytes - done < sizeof part ? bytes - done : sizeof part;
        result = pread(from_fd, part, part_bytes, start + (off_t)done);
        if (result <= 0 || (result = descriptor_write(__func__, to_fd, part, (size_t)result)) <= 0)
            break;
        done += (size_t)result;
    }
    if (offset)
        *offset += (off_t)done;
    else if (done)
        lseek(from_fd, (off_t)done, SEEK_CUR);
    return done ? (ssize_t)done : result;
}
ALSO_NAMED(sendfile, sendfile64);

/* EINVAL tells callers to fall back on read() and write(). */
STAND_IN ssize_t splice(int from_fd, loff_t *from_offset, int to_fd, loff_t *to_offset,
                        size_t bytes, unsigned flags)
{
    UNLESS_SIMULATED(splice, from_fd, from_offset, to_fd, to_offset, bytes, flags);
    return with_errno(-EINVAL);
}

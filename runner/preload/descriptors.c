/* Which descriptors are simulated, and the calls that close, copy and control them. */
#include "runner/preload/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/preload/hand_over.h"
#include "runner/preload/message_sockets.h"
#include "runner/preload/system.h"

static uint8_t kinds[DESCRIPTOR_LIMIT];
static unsigned kind_count; /* none from here on has ever been simulated */
static bool has_inherited;

int64_t descriptor_call(const char *name, enum descriptor_operation operation,
                        struct descriptor_request request)
{
    return simulator_call(name, FAMILY_DESCRIPTORS, operation, &request, sizeof request, NULL, 0);
}

static void set_kind(int fd, enum descriptor_kind kind)
{
    kinds[fd] = (uint8_t)kind;
    if ((unsigned)fd >= kind_count)
        kind_count = (unsigned)fd + 1;
}

/* Another library may already have opened a file under the number of one that execve() closed. */
static bool has_survived_exec(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && !(status.st_mode & S_IFMT) && REAL(fcntl)(fd, F_GETFD) == 0;
}

static void inherit(void)
{
    has_inherited = true;
    int saved_errno = errno;
    struct descriptor_request request = {0};
    for (;; request.fd++) {
        uint8_t kind = DESCRIPTOR_SIMULATED;
        request.fd = (int32_t)simulator_call("execve", FAMILY_DESCRIPTORS, DESCRIPTOR_NEXT,
                                             &request, sizeof request, &kind, sizeof kind);
        if (request.fd < 0)
            break;
        if (has_survived_exec(request.fd))
            set_kind(request.fd, kind);
        else
            descriptor_call("execve", DESCRIPTOR_CLOSE, request);
    }
    errno = saved_errno;
}

enum descriptor_kind descriptor_kind(int fd)
{
    if (!is_simulated())
        return DESCRIPTOR_REAL;
    if (!has_inherited)
        inherit();
    return (unsigned)fd < kind_count ? kinds[fd] : DESCRIPTOR_REAL;
}

__attribute__((constructor)) static void start_descriptors(void)
{
    if (!is_simulated())
        return;
    int saved_errno = errno;
    descriptor_kind(0);
    streams_divert();
    lookups_use_files();
    errno = saved_errno;
}

bool descriptor_is_simulated(int fd)
{
    return descriptor_kind(fd) != DESCRIPTOR_REAL;
}

bool descriptor_may_block(int fd)
{
    return !(REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK);
}

bool descriptor_is_pipe(int fd)
{
    struct stat status;
    int saved_errno = errno;
    bool is_open = is_simulated() && !descriptor_is_simulated(fd) && fstat(fd, &status) == 0;
    errno = saved_errno;
    return is_open && !(status.st_mode & OUTPUT_PIPE_MARK) &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || !(status.st_mode & S_IFMT));
}

void pipes_stir(void)
{
    descriptor_call("pipe", DESCRIPTOR_STIR, (struct descriptor_request){0});
}

/* For a number whose placeholder has gone. */
static void forget(const char *name, int fd)
{
    if (!descriptor_is_simulated(fd))
        return;
    kinds[fd] = DESCRIPTOR_REAL;
    descriptor_call(name, DESCRIPTOR_CLOSE, (struct descriptor_request){.fd = fd});
}

int descriptor_adopt(int fd, enum descriptor_kind kind)
{
    if (fd >= DESCRIPTOR_LIMIT) {
        REAL(close)(fd);
        return (int)with_errno(-EMFILE);
    }
    if (fd >= 0) {
        forget("close", fd); /* in case a bare system call closed it */
        set_kind(fd, kind);
    }
    return fd;
}

int descriptor_reserve(int flags)
{
    descriptor_kind(0);
    return descriptor_adopt(eventfd(0, flags & (O_NONBLOCK | O_CLOEXEC)), DESCRIPTOR_SIMULATED);
}

int descriptor_made(int fd, int64_t result)
{
    if (result < 0)
        close(fd);
    return result < 0 ? (int)with_errno(result) : fd;
}

/* The placeholder goes last: other threads may run meanwhile, and must not get its number. */
STAND_IN int close(int fd)
{
    bool is_pipe = descriptor_is_pipe(fd);
    forget(__func__, fd);
    int result = REAL(close)(fd);
    if (is_pipe)
        pipes_stir();
    return result;
}

STAND_IN int close_range(unsigned first, unsigned last, int flags)
{
    if (!is_simulated() || flags & (int)CLOSE_RANGE_CLOEXEC)
        return REAL(close_range)(first, last, flags);
    for (unsigned fd = first; fd <= last && fd < kind_count; fd++)
        forget(__func__, (int)fd);
    int result = REAL(close_range)(first, last, flags);
    pipes_stir();
    return result;
}

STAND_IN void closefrom(int first)
{
    close_range(first < 0 ? 0 : (unsigned)first, UINT_MAX, 0);
}

/* `copy` is what the real call gave. */
static int note_copy(const char *name, int fd, int copy)
{
    if (copy < 0 || copy == fd)
        return copy;
    if (!descriptor_is_simulated(fd)) {
        forget(name, copy);
        return copy;
    }
    if (descriptor_adopt(copy, descriptor_kind(fd)) < 0)
        return -1;
    struct descriptor_request request = {.fd = fd, .other_fd = copy};
    return descriptor_made(copy, descriptor_call(name, DESCRIPTOR_DUPLICATE, request));
}

STAND_IN int dup(int fd)
{
    return note_copy(__func__, fd, REAL(dup)(fd));
}

STAND_IN int dup3(int fd, int copy, int flags)
{
    bool replaces_pipe = descriptor_is_pipe(copy);
    int result = note_copy(__func__, fd, REAL(dup3)(fd, copy, flags));
    if (replaces_pipe)
        pipes_stir();
    return result;
}

STAND_IN int dup2(int fd, int copy)
{
    return fd == copy ? REAL(dup2)(fd, copy) : dup3(fd, copy, 0);
}

/* SIGIO would come from the real kernel, which knows neither simulated files nor turns. */
static bool refuses_signals(int fd)
{
    return (descriptor_is_simulated(fd) || descriptor_is_pipe(fd)) && refuse_unsupported("O_ASYNC");
}

/* The kernel keeps the owner, and knows a process by its real ID. */
static int set_owner(int fd, pid_t owner)
{
    if (owner && owner != getpid())
        return (int)with_errno(-refuse_unsupported("F_SETOWN with another process"));
    return REAL(fcntl)(fd, F_SETOWN, owner ? REAL(getpid)() : 0);
}

STAND_IN int fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command == F_SETFL && (uintptr_t)argument & O_ASYNC && refuses_signals(fd))
        return -1;
    if (command == F_SETOWN && is_simulated())
        return set_owner(fd, (pid_t)(uintptr_t)argument);
    int result = REAL(fcntl)(fd, command, argument);
    if (command == F_GETOWN && result == REAL(getpid)())
        return getpid();
    bool copies = command == F_DUPFD || command == F_DUPFD_CLOEXEC;
    return copies ? note_copy(__func__, fd, result) : result;
}
ALSO_NAMED(fcntl, fcntl64);

/* The placeholder takes FIONBIO and FIOCLEX, and refuses what is for other kinds of file. */
STAND_IN int ioctl(int fd, unsigned long command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    int *argument = va_arg(arguments, int *);
    va_end(arguments);
    if (command == FIOASYNC && argument && *argument && refuses_signals(fd))
        return -1;
    if (command != FIONREAD || !descriptor_is_simulated(fd))
        return REAL(ioctl)(fd, command, argument);
    struct socket_request request = {.fd = fd};
    int64_t bytes = simulator_call(__func__, FAMILY_SOCKETS, SOCKET_UNREAD_BYTES, &request,
                                   sizeof request, NULL, 0);
    if (bytes < 0)
        return (int)with_errno(-ENOTTY);
    if (!bytes)
        pay_for_nothing();
    *argument = (int)bytes;
    return 0;
}

/* Sockets, all of which are the simulator's. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/fortified.h"
#include "runner/preload/gathering.h"
#include "runner/preload/message_sockets.h"
#include "runner/preload/system.h"

enum {
    FILE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

/* Starts a stand-in that takes a socket. */
#define UNLESS_SOCKET(name, fd, ...)                                                               \
    do {                                                                                           \
        if (!descriptor_is_simulated(fd))                                                          \
            return REAL(name)(fd, __VA_ARGS__);                                                    \
    } while (false)

static int64_t ask(const char *name, enum socket_operation operation,
                   struct socket_request *request)
{
    return simulator_call(name, FAMILY_SOCKETS, operation, request, sizeof *request, request,
                          sizeof *request);
}

static struct socket_request request_with(int fd, const void *value, socklen_t bytes)
{
    struct socket_request request = {.fd = fd, .may_block = descriptor_may_block(fd)};
    if (value) {
        request.value_bytes = bytes < sizeof request.value ? bytes : sizeof request.value;
        memcpy(request.value, value, request.value_bytes);
    }
    return request;
}

/* An address that does not fit is cut short, and its whole length is told. */
static void give_address(const struct socket_request *reply, void *into, socklen_t *bytes)
{
    if (!into || !bytes)
        return;
    memcpy(into, reply->value, *bytes < reply->value_bytes ? *bytes : reply->value_bytes);
    *bytes = reply->value_bytes;
}

STAND_IN int socket(int family, int type, int protocol)
{
    UNLESS_SIMULATED(socket, family, type, protocol);
    int fd = descriptor_reserve(type & FILE_FLAGS);
    struct socket_request request = {.fd = fd, .arguments = {family, type & ~FILE_FLAGS, protocol}};
    return fd < 0 ? -1 : descriptor_made(fd, ask(__func__, SOCKET_CREATE, &request));
}

STAND_IN int socketpair(int family, int type, int protocol, int fds[2])
{
    UNLESS_SIMULATED(socketpair, family, type, protocol, fds);
    int one = descriptor_reserve(type & FILE_FLAGS);
    if (one < 0)
        return -1;
    int other = descriptor_reserve(type & FILE_FLAGS);
    if (other < 0)
        return descriptor_made(one, -errno);
    struct socket_request request = {
        one, other, {family, type & ~FILE_FLAGS, protocol}, .bytes = 0};
    int64_t result = ask(__func__, SOCKET_PAIR, &request);
    descriptor_made(other, result);
    if (descriptor_made(one, result) < 0)
        return -1;
    fds[0] = one;
    fds[1] = other;
    return 0;
}

STAND_IN int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t bytes)
{
    UNLESS_SOCKET(bind, fd, address, bytes);
    struct socket_request request = request_with(fd, address.__sockaddr__, bytes);
    return (int)with_errno(ask(__func__, SOCKET_BIND, &request));
}

STAND_IN int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t bytes)
{
    UNLESS_SOCKET(connect, fd, address, bytes);
    struct socket_request request = request_with(fd, address.__sockaddr__, bytes);
    int64_t result = ask(__func__, SOCKET_CONNECT, &request);
    if (result == -EALREADY)
        pay_for_nothing();
    return (int)with_errno(result);
}

STAND_IN int listen(int fd, int backlog)
{
    UNLESS_SOCKET(listen, fd, backlog);
    struct socket_request request = {.fd = fd, .arguments = {backlog}};
    return (int)with_errno(ask(__func__, SOCKET_LISTEN, &request));
}

STAND_IN int shutdown(int fd, int how)
{
    UNLESS_SOCKET(shutdown, fd, how);
    struct socket_request request = {.fd = fd, .arguments = {how}};
    return (int)with_errno(ask(__func__, SOCKET_SHUTDOWN, &request));
}

/* It takes no number while it waits, so a cancelled or forking thread leaves none behind. */
static int accept_with(const char *name, int fd, void *address, socklen_t *bytes, int flags)
{
    if (flags & ~FILE_FLAGS)
        return (int)with_errno(-EINVAL);
    for (;;) {
        struct socket_request request = request_with(fd, NULL, 0);
        if (transfer_result(ask(name, SOCKET_AWAIT_CALLER, &request), false) < 0 ||
            (request.other_fd = descriptor_reserve(flags)) < 0)
            return -1;
        int64_t result = ask(name, SOCKET_ACCEPT, &request);
        if (result == 0)
            give_address(&request, address, bytes);
        int accepted = descriptor_made(request.other_fd, result);
        if (result != -EAGAIN)
            return accepted;
    }
}

STAND_IN int accept(int fd, __SOCKADDR_ARG address, socklen_t *bytes)
{
    UNLESS_SOCKET(accept, fd, address, bytes);
    return accept_with(__func__, fd, address.__sockaddr__, bytes, 0);
}

STAND_IN int accept4(int fd, __SOCKADDR_ARG address, socklen_t *bytes, int flags)
{
    UNLESS_SOCKET(accept4, fd, address, bytes, flags);
    return accept_with(__func__, fd, address.__sockaddr__, bytes, flags);
}

static int get_name(const char *name, enum socket_operation operation, int fd, void *address,
                    socklen_t *bytes)
{
    struct socket_request request = {.fd = fd};
    int64_t result = ask(name, operation, &request);
    if (result == 0)
        give_address(&request, address, bytes);
    return (int)with_errno(result);
}

STAND_IN int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *bytes)
{
    UNLESS_SOCKET(getsockname, fd, address, bytes);
    return get_name(__func__, SOCKET_OWN_NAME, fd, address.__sockaddr__, bytes);
}

STAND_IN int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *bytes)
{
    UNLESS_SOCKET(getpeername, fd, address, bytes);
    return get_name(__func__, SOCKET_PEER_NAME, fd, address.__sockaddr__, bytes);
}

STAND_IN int getsockopt(int fd, int level, int option, void *value, socklen_t *bytes)
{
    UNLESS_SOCKET(getsockopt, fd, level, option, value, bytes);
    struct socket_request request = {.fd = fd, .arguments = {level, option}};
    int64_t result = value && bytes ? ask(__func__, SOCKET_GET_OPTION, &request) : -EFAULT;
    if (result == 0) {
        *bytes = *bytes < request.value_bytes ? *bytes : request.value_bytes;
        memcpy(value, request.value, *bytes);
    }
    return (int)with_errno(result);
}

STAND_IN int setsockopt(int fd, int level, int option, const void *value, socklen_t bytes)
{
    UNLESS_SOCKET(setsockopt, fd, level, option, value, bytes);
    struct socket_request request = request_with(fd, value, bytes);
    request.arguments[0] = level;
    request.arguments[1] = option;
    return (int)with_errno(ask(__func__, SOCKET_SET_OPTION, &request));
}

static ssize_t move_data(const char *name, enum socket_operation operation,
                         struct socket_request *request, const void *data, size_t bytes, int flags)
{
    request->address = (uintptr_t)data;
    request->bytes = bytes;
    request->arguments[0] = flags;
    return transfer_result(ask(name, operation, request), !(flags & MSG_NOSIGNAL));
}

STAND_IN ssize_t send(int fd, const void *from, size_t bytes, int flags)
{
    UNLESS_SOCKET(send, fd, from, bytes, flags);
    struct socket_request request = request_with(fd, NULL, 0);
    return move_data(__func__, SOCKET_SEND, &request, from, bytes, flags);
}

STAND_IN ssize_t sendto(int fd, const void *from, size_t bytes, int flags,
                        __CONST_SOCKADDR_ARG address, socklen_t address_bytes)
{
    UNLESS_SOCKET(sendto, fd, from, bytes, flags, address, address_bytes);
    struct socket_request request = request_with(fd, address.__sockaddr__, address_bytes);
    return move_data(__func__, SOCKET_SEND, &request, from, bytes, flags);
}

STAND_IN ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    UNLESS_SOCKET(sendmsg, fd, message, flags);
    if (message->msg_controllen) {
        refuse_unsupported("sendmsg with control messages");
        return -1;
    }
    struct socket_request request = request_with(fd, message->msg_name, message->msg_namelen);
    struct gathering whole;
    if (!gathering_start(&whole, message->msg_iov, message->msg_iovlen, true))
        return -1;
    return gathering_end(
        &whole, move_data(__func__, SOCKET_SEND, &request, whole.bytes, whole.byte_count, flags));
}

STAND_IN ssize_t recv(int fd, void *into, size_t bytes, int flags)
{
    UNLESS_SOCKET(recv, fd, into, bytes, flags);
    struct socket_request request = request_with(fd, NULL, 0);
    return move_data(__func__, SOCKET_RECEIVE, &request, into, bytes, flags);
}

STAND_IN ssize_t recvfrom(int fd, void *into, size_t bytes, int flags, __SOCKADDR_ARG source,
                          socklen_t *source_bytes)
{
    UNLESS_SOCKET(recvfrom, fd, into, bytes, flags, source, source_bytes);
    struct socket_request request = request_with(fd, NULL, 0);
    ssize_t result = move_data(__func__, SOCKET_RECEIVE, &request, into, bytes, flags);
    if (result >= 0)
        give_address(&request, source.__sockaddr__, source_bytes);
    return result;
}

STAND_IN ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    UNLESS_SOCKET(recvmsg, fd, message, flags);
    struct socket_request request = request_with(fd, NULL, 0);
    struct gathering whole;
    if (!gathering_start(&whole, message->msg_iov, message->msg_iovlen, false))
        return -1;
    ssize_t result =
        move_data(__func__, SOCKET_RECEIVE, &request, whole.bytes, whole.byte_count, flags);
    if (result >= 0) {
        give_address(&request, message->msg_name, &message->msg_namelen);
        message->msg_controllen = 0;
        message->msg_flags = request.arguments[0];
    }
    return gathering_end(&whole, result);
}

STAND_IN ssize_t fortified_recv(int fd, void *into, size_t bytes, size_t room_bytes, int flags)
{
    fortified_check(bytes, room_bytes);
    return recv(fd, into, bytes, flags);
}

STAND_IN ssize_t fortified_recvfrom(int fd, void *into, size_t bytes, size_t room_bytes, int flags,
                                    __SOCKADDR_ARG source, socklen_t *source_bytes)
{
    fortified_check(bytes, room_bytes);
    return recvfrom(fd, into, bytes, flags, source, source_bytes);
}

STAND_IN int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    UNLESS_SOCKET(sendmmsg, fd, messages, count, flags);
    refuse_unsupported(__func__);
    return -1;
}

STAND_IN int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                      struct timespec *timeout)
{
    UNLESS_SOCKET(recvmmsg, fd, messages, count, flags, timeout);
    refuse_unsupported(__func__);
    return -1;
}

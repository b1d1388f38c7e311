/* A socket as a file: when it is ready, and the calls that move its data. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "runner/host/addresses.h"
#include "runner/host/process/socket.h"

enum {
    SEND_FLAGS = MSG_DONTWAIT | MSG_MORE | MSG_NOSIGNAL | MSG_EOR | MSG_DONTROUTE,
    RECEIVE_FLAGS =
        MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_NOSIGNAL | MSG_PEEK | MSG_WAITALL | MSG_TRUNC,
};

static bool is_udp(const struct socket *socket)
{
    return socket->type == SOCK_DGRAM && socket->family != AF_UNIX;
}

static uint32_t readiness(const struct open_file *file)
{
    const struct socket *socket = CONST_CONTAINER_OF(file, struct socket, file);
    uint32_t ready = socket->error ? POLLERR : 0;
    if (socket->state == SOCKET_LISTENING)
        return socket->callers ? POLLIN : 0;
    if (socket->state == SOCKET_CONNECTING)
        return 0;
    if (socket->arrived_bytes)
        ready |= POLLIN;
    if (socket->is_read_shut)
        ready |= POLLIN | POLLRDHUP | (socket->is_write_shut ? POLLHUP : 0U);
    if (socket->state == SOCKET_IDLE && !is_udp(socket))
        ready |= POLLHUP;
    if (socket->is_write_shut || !socket->peer || socket_room_bytes(socket))
        ready |= POLLOUT;
    return ready;
}

static void describe(const struct open_file *file, uint32_t events, char *text, size_t text_bytes)
{
    const struct socket *socket = CONST_CONTAINER_OF(file, struct socket, file);
    const char *lack = events & POLLOUT ? "room at" : "data from";
    if (socket->family == AF_UNIX)
        snprintf(text, text_bytes, "%s the other end of its socket pair", lack);
    else if (socket->state == SOCKET_CONNECTING)
        snprintf(text, text_bytes, "an answer from port %u", socket->far.port);
    else if (socket->state == SOCKET_LISTENING)
        snprintf(text, text_bytes, "a connection on port %u", socket->own.port);
    else if (socket->peer)
        snprintf(text, text_bytes, "%s port %u of %s%s", lack, socket->far.port,
                 host_name(socket->peer->host),
                 socket->peer->host->is_dead ? ", which was killed" : "");
    else
        snprintf(text, text_bytes, "%s on port %u", is_udp(socket) ? "a datagram" : "data",
                 socket->own.port);
}

int64_t socket_take_error(struct socket *socket)
{
    int32_t error = socket->error;
    socket->error = 0;
    return -error;
}

uint64_t socket_deadline_ps(const struct socket *socket, uint64_t timeout_ps)
{
    return timeout_ps ? socket->host->cluster->kernel->now_ps + timeout_ps : TIME_NEVER;
}

int64_t socket_await(struct process_thread *thread, struct socket *socket, uint32_t event,
                     bool may_block, uint64_t deadline_ps)
{
    int64_t result = may_block ? file_await(thread, &socket->file, event, deadline_ps) : -EAGAIN;
    return result == -ETIMEDOUT ? -EAGAIN : result;
}

static bool may_block(const struct socket_request *request)
{
    return request->may_block && !(request->arguments[0] & MSG_DONTWAIT);
}

static int64_t send_udp(struct process_thread *thread, struct socket *socket,
                        const struct socket_request *request)
{
    struct socket_address far = socket->far;
    int64_t result = socket_take_error(socket);
    if (result == 0 && request->value_bytes)
        result = socket_read_address(socket, request, &far);
    else if (result == 0 && socket->state != SOCKET_CONNECTED)
        result = -EDESTADDRREQ;
    if (result < 0 || socket->is_write_shut)
        return result < 0 ? result : -EPIPE;
    if (!process_read(thread->process, request->address, socket_scratch(socket), request->bytes))
        return -EFAULT;
    result = socket_transmit_udp(socket, far, socket_scratch(socket), request->bytes);
    return result < 0 ? result : (int64_t)request->bytes;
}

/* Sends what there is room for. A message goes whole as soon as there is any. */
static int64_t send_some(struct process_thread *thread, struct socket *socket, uint64_t address,
                         uint64_t bytes)
{
    if (socket->state == SOCKET_CONNECTING)
        return -EAGAIN;
    if (socket->error)
        return socket_take_error(socket);
    if (socket->is_write_shut || socket->state != SOCKET_CONNECTED)
        return -EPIPE;
    if (socket->type == SOCK_STREAM && !bytes)
        return 0;
    if (!socket_room_bytes(socket))
        return -EAGAIN;
    if (socket->type == SOCK_STREAM)
        bytes = min_u64(min_u64(bytes, socket_room_bytes(socket)), SOCKET_MAX_DATAGRAM_BYTES);
    if (!process_read(thread->process, address, socket_scratch(socket), bytes))
        return -EFAULT;
    int64_t result = socket_transmit(socket, socket_scratch(socket), bytes);
    socket->is_short_of_room |= !socket_room_bytes(socket);
    return result < 0 ? result : (int64_t)bytes;
}

int64_t socket_send(struct process_thread *thread, struct socket *socket,
                    struct socket_request *request)
{
    if (request->arguments[0] & ~SEND_FLAGS)
        return process_refuse(thread, "send with MSG_OOB or another rare flag");
    if (socket->type != SOCK_STREAM && request->bytes > SOCKET_MAX_DATAGRAM_BYTES)
        return -EMSGSIZE;
    if (is_udp(socket))
        return send_udp(thread, socket, request);
    uint64_t deadline_ps = socket_deadline_ps(socket, socket->options.send_timeout_ps);
    for (uint64_t done = 0;;) {
        int64_t result = send_some(thread, socket, request->address + done, request->bytes - done);
        if (result >= 0 && (done += (uint64_t)result) == request->bytes)
            return (int64_t)done;
        if (result == -EAGAIN)
            result = socket_await(thread, socket, POLLOUT, may_block(request), deadline_ps);
        if (result < 0)
            return done ? (int64_t)done : result;
    }
}

static bool copy_out(const struct process *process, const struct socket *socket, size_t offset,
                     uint64_t address, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        part = min_u64(bytes - done, SOCKET_MAX_DATAGRAM_BYTES);
        byte_queue_copy(&socket->inbox, offset + done, socket_scratch(socket), part);
        if (!process_write(process, address + done, socket_scratch(socket), part))
            return false;
    }
    return true;
}

static struct datagram_header first_header(const struct socket *socket)
{
    struct datagram_header header = {0};
    if (socket->arrived_bytes)
        byte_queue_copy(&socket->inbox, 0, &header, sizeof header);
    return header;
}

size_t socket_unread_bytes(const struct socket *socket)
{
    return socket->type == SOCK_STREAM ? socket->arrived_bytes : first_header(socket).bytes;
}

static int64_t take_message(const struct process *process, struct socket *socket, int32_t flags,
                            struct socket_request *request)
{
    struct datagram_header header = first_header(socket);
    size_t bytes = min_u64(header.bytes, request->bytes);
    if (!copy_out(process, socket, sizeof header, request->address, bytes))
        return -EFAULT;
    if (!(flags & MSG_PEEK))
        socket_consume(socket, sizeof header + header.bytes);
    if (is_udp(socket))
        socket_write_address(socket, header.source, request);
    request->arguments[0] = bytes < header.bytes ? MSG_TRUNC : 0;
    return flags & MSG_TRUNC ? header.bytes : (int64_t)bytes;
}

static int64_t take_bytes(const struct process *process, struct socket *socket, int32_t flags,
                          uint64_t address, uint64_t bytes)
{
    bytes = min_u64(bytes, socket->arrived_bytes);
    if (!(flags & MSG_TRUNC) && !copy_out(process, socket, 0, address, bytes))
        return -EFAULT;
    if (!(flags & MSG_PEEK))
        socket_consume(socket, bytes);
    return (int64_t)bytes;
}

/* What a read of an empty socket gives. */
static int64_t lack_of_data(struct socket *socket)
{
    if (socket->error == EPIPE || (!socket->error && socket->is_read_shut))
        return 0;
    if (socket->error)
        return socket_take_error(socket);
    bool is_unconnected = socket->state == SOCKET_IDLE || socket->state == SOCKET_LISTENING;
    return is_unconnected && !is_udp(socket) ? -ENOTCONN : -EAGAIN;
}

int64_t socket_receive(struct process_thread *thread, struct socket *socket,
                       struct socket_request *request)
{
    int32_t flags = request->arguments[0];
    bool is_blocking = may_block(request);
    if (flags & ~RECEIVE_FLAGS || (flags & MSG_PEEK && flags & MSG_WAITALL))
        return process_refuse(thread, "recv with MSG_OOB, MSG_ERRQUEUE or MSG_PEEK | MSG_WAITALL");
    request->arguments[0] = 0;
    request->value_bytes = 0;
    uint64_t deadline_ps = socket_deadline_ps(socket, socket->options.receive_timeout_ps);
    uint64_t done = 0;
    while (done < request->bytes || socket->type != SOCK_STREAM) {
        int64_t result;
        if (socket->arrived_bytes && socket->type != SOCK_STREAM)
            return take_message(thread->process, socket, flags, request);
        if (socket->arrived_bytes) {
            result = take_bytes(thread->process, socket, flags, request->address + done,
                                request->bytes - done);
            if (result < 0 || !(flags & MSG_WAITALL))
                return result;
            done += (uint64_t)result;
            continue;
        }
        result = done && socket->error ? 0 : lack_of_data(socket);
        if (result == -EAGAIN &&
            (result = socket_await(thread, socket, POLLIN, is_blocking, deadline_ps)) == 0)
            continue;
        return done ? (int64_t)done : result;
    }
    return (int64_t)done;
}

static int64_t read_socket(struct process_thread *thread, struct open_file *file, uint64_t address,
                           uint64_t bytes, bool is_blocking)
{
    struct socket_request request = {.may_block = is_blocking, .address = address, .bytes = bytes};
    return socket_receive(thread, CONTAINER_OF(file, struct socket, file), &request);
}

static int64_t write_socket(struct process_thread *thread, struct open_file *file, uint64_t address,
                            uint64_t bytes, bool is_blocking)
{
    struct socket_request request = {.may_block = is_blocking, .address = address, .bytes = bytes};
    return socket_send(thread, CONTAINER_OF(file, struct socket, file), &request);
}

static void closed(struct process_thread *thread, struct open_file *file)
{
    (void)thread;
    socket_close(CONTAINER_OF(file, struct socket, file));
}

const struct file_type socket_type = {.name = "socket",
                                      .readiness = readiness,
                                      .closed = closed,
                                      .read = read_socket,
                                      .write = write_socket,
                                      .describe = describe};

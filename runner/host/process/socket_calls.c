/* FAMILY_SOCKETS: making, connecting and naming sockets, and the names of hosts. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>

#include "runner/host/addresses.h"
#include "runner/host/process/socket.h"

enum {
    MAX_BACKLOG = 4096
};

static const struct finding_kind connection_refused = {
    "connection_refused", SEVERITY_WARNING,
    "Commands start in the order in which they are given, so list the server before its client. If "
    "it is first already, check the port, or let the client wait: sh -c \"sleep 1; COMMAND\"."};

static int64_t check_kind(struct process_thread *thread, const struct socket_request *request)
{
    int32_t family = request->arguments[0], type = request->arguments[1];
    int32_t protocol = request->arguments[2];
    char what[80];
    snprintf(what, sizeof what, "a socket of family %d, type %d and protocol %d", family, type,
             protocol);
    if (family != AF_INET && family != AF_INET6) {
        process_refuse(thread, family == AF_UNIX ? "an AF_UNIX socket other than a pair" : what);
        return -EAFNOSUPPORT;
    }
    if ((type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) ||
        (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP)))
        return 0;
    process_refuse(thread, what);
    return -EPROTONOSUPPORT;
}

static int64_t create(struct process_thread *thread, const struct socket_request *request)
{
    int64_t result = check_kind(thread, request);
    if (result < 0)
        return result;
    struct socket *socket =
        socket_create(thread->process->host, request->arguments[0], request->arguments[1]);
    return socket ? descriptor_install(thread->process, request->fd, &socket->file) : -ENOMEM;
}

static int64_t create_pair(struct process *process, const struct socket_request *request)
{
    int32_t type = request->arguments[1];
    if (request->arguments[0] != AF_UNIX)
        return -EOPNOTSUPP;
    if (type != SOCK_STREAM && type != SOCK_DGRAM && type != SOCK_SEQPACKET)
        return -ESOCKTNOSUPPORT;
    struct socket *one = socket_create(process->host, AF_UNIX, type);
    struct socket *other = socket_create(process->host, AF_UNIX, type);
    if (!one || !other)
        return -ENOMEM;
    socket_pair_up(one, other);
    int64_t result = descriptor_install(process, request->fd, &one->file);
    return result < 0 ? result : descriptor_install(process, request->other_fd, &other->file);
}

static int64_t bind_to(struct socket *socket, const struct socket_request *request)
{
    struct socket_address address;
    int64_t result = socket_read_address(socket, request, &address);
    if (result < 0)
        return result == -ENETUNREACH ? -EADDRNOTAVAIL : result;
    return socket_bind(socket, address);
}

static int64_t await_caller(struct process_thread *thread, struct socket *listener, bool may_block)
{
    uint64_t deadline_ps = socket_deadline_ps(listener, listener->options.receive_timeout_ps);
    while (listener->state == SOCKET_LISTENING && !listener->callers) {
        int64_t result = socket_await(thread, listener, POLLIN, may_block, deadline_ps);
        if (result < 0)
            return result;
    }
    return listener->callers ? 0 : -EINVAL;
}

static int64_t accept_caller(struct process *process, struct socket *listener,
                             struct socket_request *request)
{
    struct socket *socket = listener->callers;
    if (!socket)
        return -EAGAIN;
    int64_t result = descriptor_install(process, request->other_fd, &socket->file);
    if (result == 0)
        listener->callers = socket->next_caller;
    socket_write_address(socket, socket->far, request);
    return result;
}

/* A stream that has failed to connect may try again. */
static int64_t tell_outcome(struct socket *socket)
{
    socket->owes_outcome = false;
    if (socket->peer)
        return 0;
    socket->state = SOCKET_IDLE;
    socket->is_read_shut = socket->is_write_shut = false;
    return socket->error ? socket_take_error(socket) : -ECONNABORTED;
}

static int64_t start_connecting(struct process *process, struct socket *socket,
                                const struct socket_request *request)
{
    void **refusal = &process->families[FAMILY_SOCKETS];
    if (!*refusal && !(*refusal = process_alloc(process, 1, sizeof(struct connect_refusal))))
        return -ENOMEM;
    socket->refusal = *refusal;
    struct socket_address far;
    int64_t result = socket_read_address(socket, request, &far);
    return result < 0 ? result : socket_start_connecting(socket, far);
}

static int64_t connect_to(struct process_thread *thread, struct socket *socket,
                          const struct socket_request *request)
{
    if (socket->type != SOCK_STREAM)
        return start_connecting(thread->process, socket, request);
    int64_t unfinished = -EALREADY;
    if (socket->state == SOCKET_IDLE) {
        int64_t result = start_connecting(thread->process, socket, request);
        if (result < 0)
            return result;
        socket->owes_outcome = true;
        unfinished = -EINPROGRESS;
    }
    if (!socket->owes_outcome)
        return -EISCONN;
    uint64_t deadline_ps = socket_deadline_ps(socket, socket->options.send_timeout_ps);
    while (socket->state == SOCKET_CONNECTING) {
        int64_t result = socket_await(thread, socket, POLLOUT, request->may_block, deadline_ps);
        if (result < 0)
            return result == -EAGAIN ? unfinished : result;
    }
    return tell_outcome(socket);
}

static int64_t shut_down(struct socket *socket, int32_t how)
{
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
        return -EINVAL;
    if (socket->state == SOCKET_LISTENING && how != SHUT_WR) {
        socket_turn_away_callers(socket);
        socket->state = SOCKET_IDLE;
    } else if (socket->state == SOCKET_CONNECTED) {
        socket->is_read_shut |= how != SHUT_WR;
        if (how != SHUT_RD)
            socket_shut_writing(socket);
    } else {
        return -ENOTCONN;
    }
    socket_changed(socket);
    return 0;
}

static int64_t use_socket(struct process_thread *thread, struct socket *socket, uint32_t operation,
                          struct socket_request *request)
{
    switch (operation) {
    case SOCKET_BIND:
        return bind_to(socket, request);
    case SOCKET_LISTEN:
        if (socket->type != SOCK_STREAM)
            return -EOPNOTSUPP;
        return socket_listen(socket,
                             (uint32_t)min_u64((uint32_t)request->arguments[0], MAX_BACKLOG));
    case SOCKET_AWAIT_CALLER:
        return await_caller(thread, socket, request->may_block);
    case SOCKET_ACCEPT:
        return accept_caller(thread->process, socket, request);
    case SOCKET_CONNECT:
        return connect_to(thread, socket, request);
    case SOCKET_SEND:
        return socket_send(thread, socket, request);
    case SOCKET_RECEIVE:
        return socket_receive(thread, socket, request);
    case SOCKET_SHUTDOWN:
        return shut_down(socket, request->arguments[0]);
    case SOCKET_OWN_NAME:
        socket_write_address(socket, socket->own, request);
        return 0;
    case SOCKET_PEER_NAME:
        socket_write_address(socket, socket->far, request);
        return socket->state == SOCKET_CONNECTED ? 0 : -ENOTCONN;
    case SOCKET_GET_OPTION:
        return socket_get_option(thread, socket, request);
    case SOCKET_SET_OPTION:
        return socket_set_option(thread, socket, request);
    case SOCKET_UNREAD_BYTES:
        return (int64_t)socket_unread_bytes(socket);
    default:
        return -ENOSYS;
    }
}

static int64_t look_up(struct host *asker, uint32_t operation, struct host_entry *entry)
{
    entry->name[sizeof entry->name - 1] = '\0';
    const struct host *host = operation == SOCKET_HOST_BY_IP
                                  ? host_at_ip(asker, entry->ip)
                                  : host_named(asker->cluster, entry->name);
    if (!host)
        return -ENOENT;
    entry->ip = host_ip(host);
    snprintf(entry->name, sizeof entry->name, "%s", host_name(host));
    return 0;
}

static int64_t serve(struct process_thread *thread, uint32_t operation, struct call_body *body)
{
    if (operation == SOCKET_HOST_BY_NAME || operation == SOCKET_HOST_BY_IP) {
        body->reply_bytes = sizeof(struct host_entry);
        return look_up(thread->process->host, operation, body->bytes);
    }
    struct socket_request *request = body->bytes;
    body->reply_bytes = sizeof *request;
    if (operation == SOCKET_CREATE)
        return create(thread, request);
    if (operation == SOCKET_PAIR)
        return create_pair(thread->process, request);
    struct open_file *file = descriptor_find(thread->process, request->fd, &socket_type);
    return file ? use_socket(thread, CONTAINER_OF(file, struct socket, file), operation, request)
                : -ENOTSOCK;
}

/* A client that tries again, and gets through, or that copes, draws no finding. */
static void report_refusal(struct process_thread *last)
{
    struct process *process = last->process;
    const struct connect_refusal *refusal = process->families[FAMILY_SOCKETS];
    if (refusal && refusal->time_ps && process->wait_status)
        findings_add(process->host->cluster->findings, &connection_refused,
                     "%s failed after it was refused a connection: at %s nothing was listening on "
                     "port %u of %s.",
                     process->name, time_text(refusal->time_ps).text, refusal->far.port,
                     host_name(host_at_ip(process->host, refusal->far.ip)));
}

const struct call_family socket_calls = {.serve = serve, .ended = report_refusal};

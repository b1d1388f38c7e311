/* Addresses and options, between Linux's forms and a socket's. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include "runner/host/addresses.h"
#include "runner/host/process/socket.h"

enum {
    MIN_BUFFER_BYTES = 4096,
    MAX_BUFFER_BYTES = 8 * 1024 * 1024,
    US_PER_S = 1000000,
};

static int64_t give(struct socket_request *request, const void *value, size_t bytes)
{
    memcpy(request->value, value, bytes);
    request->value_bytes = (uint32_t)bytes;
    return 0;
}

static bool take(const struct socket_request *request, void *value, size_t bytes)
{
    memcpy(value, request->value, bytes);
    return request->value_bytes >= bytes;
}

int64_t socket_read_address(const struct socket *socket, const struct socket_request *request,
                            struct socket_address *address)
{
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    if (!take(request, &v4, sizeof v4) || socket->family == AF_UNIX)
        return -EINVAL;
    if (v4.sin_family != socket->family)
        return -EAFNOSUPPORT;
    *address = (struct socket_address){ntohl(v4.sin_addr.s_addr), ntohs(v4.sin_port), false};
    if (socket->family == AF_INET)
        return 0;
    if (!take(request, &v6, sizeof v6))
        return -EINVAL;
    address->is_v6 = !ip_is_in_gid(v6.sin6_addr.s6_addr);
    address->ip = ip_of_gid(v6.sin6_addr.s6_addr);
    if (IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr))
        address->ip = IP_LOOPBACK;
    else if (address->is_v6 && !IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr))
        return -ENETUNREACH;
    return 0;
}

void socket_write_address(const struct socket *socket, struct socket_address address,
                          struct socket_request *request)
{
    struct sockaddr_in v4 = {.sin_family = (sa_family_t)socket->family,
                             .sin_port = htons(address.port),
                             .sin_addr.s_addr = htonl(address.ip)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
    if (!address.is_v6)
        ip_make_gid(v6.sin6_addr.s6_addr, address.ip);
    else if (address.ip)
        v6.sin6_addr = in6addr_loopback;
    if (socket->family == AF_INET6)
        give(request, &v6, sizeof v6);
    else
        give(request, &v4, socket->family == AF_INET ? sizeof v4 : sizeof v4.sin_family);
}

enum option_form {
    FORM_FLAG,
    FORM_NUMBER,
    FORM_BUFFER, /* Linux doubles what it is given */
    FORM_TIMEOUT,
    FORM_LINGER,
};

struct option {
    int32_t level, name;
    enum option_form form;
    size_t offset;
};

#define OPTION(level, name, form, member)                                                          \
    {                                                                                              \
        level, name, form, offsetof(struct socket_options, member)                                 \
    }

static const struct option options[] = {
    OPTION(SOL_SOCKET, SO_REUSEADDR, FORM_FLAG, reuses_address),
    OPTION(SOL_SOCKET, SO_REUSEPORT, FORM_FLAG, reuses_port),
    OPTION(SOL_SOCKET, SO_KEEPALIVE, FORM_FLAG, keeps_alive),
    OPTION(SOL_SOCKET, SO_SNDBUF, FORM_BUFFER, send_buffer_bytes),
    OPTION(SOL_SOCKET, SO_RCVBUF, FORM_BUFFER, receive_buffer_bytes),
    OPTION(SOL_SOCKET, SO_SNDTIMEO, FORM_TIMEOUT, send_timeout_ps),
    OPTION(SOL_SOCKET, SO_RCVTIMEO, FORM_TIMEOUT, receive_timeout_ps),
    OPTION(SOL_SOCKET, SO_LINGER, FORM_LINGER, linger),
    OPTION(IPPROTO_IP, IP_TOS, FORM_NUMBER, type_of_service),
    OPTION(IPPROTO_IPV6, IPV6_V6ONLY, FORM_FLAG, is_v6_only),
    OPTION(IPPROTO_TCP, TCP_NODELAY, FORM_FLAG, has_no_delay),
    OPTION(IPPROTO_TCP, TCP_QUICKACK, FORM_FLAG, has_quick_acks),
    OPTION(IPPROTO_TCP, TCP_KEEPIDLE, FORM_NUMBER, keep_idle_s),
    OPTION(IPPROTO_TCP, TCP_KEEPINTVL, FORM_NUMBER, keep_interval_s),
    OPTION(IPPROTO_TCP, TCP_KEEPCNT, FORM_NUMBER, keep_count),
};

static const struct option *find_option(struct process_thread *thread,
                                        const struct socket_request *request)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].level == request->arguments[0] && options[i].name == request->arguments[1])
            return &options[i];
    char what[64];
    snprintf(what, sizeof what, "socket option %d of level %d", request->arguments[1],
             request->arguments[0]);
    process_refuse(thread, what);
    return NULL;
}

/* Those that can only be read. */
static bool tell_fact(struct socket *socket, int32_t name, int32_t *value)
{
    int32_t ip_protocol = socket->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    switch (name) {
    case SO_ERROR:
        *value = (int32_t)-socket_take_error(socket);
        return true;
    case SO_TYPE:
        *value = socket->type;
        return true;
    case SO_DOMAIN:
        *value = socket->family;
        return true;
    case SO_PROTOCOL:
        *value = socket->family == AF_UNIX ? 0 : ip_protocol;
        return true;
    case SO_ACCEPTCONN:
        *value = socket->state == SOCKET_LISTENING;
        return true;
    default:
        return false;
    }
}

int64_t socket_get_option(struct process_thread *thread, struct socket *socket,
                          struct socket_request *request)
{
    int32_t fact;
    if (request->arguments[0] == SOL_SOCKET && tell_fact(socket, request->arguments[1], &fact))
        return give(request, &fact, sizeof fact);
    const struct option *option = find_option(thread, request);
    if (!option)
        return -ENOPROTOOPT;
    const void *member = (const char *)&socket->options + option->offset;
    if (option->form != FORM_TIMEOUT)
        return give(request, member,
                    option->form == FORM_LINGER ? sizeof(struct linger) : sizeof(int32_t));
    uint64_t timeout_us = *(const uint64_t *)member / PS_PER_US;
    struct timeval timeout = {(time_t)(timeout_us / US_PER_S), (long)(timeout_us % US_PER_S)};
    return give(request, &timeout, sizeof timeout);
}

static int64_t set_timeout(const struct socket_request *request, uint64_t *timeout_ps)
{
    struct timeval timeout;
    if (!take(request, &timeout, sizeof timeout))
        return -EINVAL;
    if (timeout.tv_sec < 0 || timeout.tv_usec < 0 || timeout.tv_usec >= US_PER_S)
        return -EDOM;
    *timeout_ps = min_u64((uint64_t)timeout.tv_sec, TIME_MAX_PS / PS_PER_S) * PS_PER_S +
                  (uint64_t)timeout.tv_usec * PS_PER_US;
    return 0;
}

int64_t socket_set_option(struct process_thread *thread, struct socket *socket,
                          const struct socket_request *request)
{
    const struct option *option = find_option(thread, request);
    if (!option)
        return -ENOPROTOOPT;
    void *member = (char *)&socket->options + option->offset;
    if (option->form == FORM_TIMEOUT)
        return set_timeout(request, member);
    if (option->form == FORM_LINGER)
        return take(request, member, sizeof(struct linger)) ? 0 : -EINVAL;
    int32_t value;
    if (!take(request, &value, sizeof value) || (option->form == FORM_NUMBER && value < 0))
        return -EINVAL;
    if (option->form == FORM_BUFFER) {
        value = (int32_t)min_u64(max_u64(2 * (uint64_t)(uint32_t)value, MIN_BUFFER_BYTES),
                                 MAX_BUFFER_BYTES);
        socket->is_short_of_room = true;
        if (socket->peer)
            socket->peer->is_short_of_room = true;
    }
    *(int32_t *)member = option->form == FORM_FLAG ? value != 0 : value;
    return 0;
}

/* librdmacm: addresses, their look-up, and binding and resolving. */
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "runner/preload/cm.h"

enum {
    MAPPED_IP_OFFSET = 12
};

/* Hosts have only IPv4 addresses, so IPv6 can only name those, or any, or the loopback. */
int cm_read_address(const struct sockaddr *from, struct cm_socket_address *address)
{
    if (from && from->sa_family == AF_INET) {
        struct sockaddr_in four;
        memcpy(&four, from, sizeof four);
        *address = (struct cm_socket_address){ntohl(four.sin_addr.s_addr), ntohs(four.sin_port)};
        return 0;
    }
    if (!from || from->sa_family != AF_INET6)
        return from && from->sa_family == AF_IB ? cm_refuse("rdma_cm with AF_IB") : cm_fail(EINVAL);
    struct sockaddr_in6 six;
    uint32_t ip;
    memcpy(&six, from, sizeof six);
    memcpy(&ip, six.sin6_addr.s6_addr + MAPPED_IP_OFFSET, sizeof ip);
    if (IN6_IS_ADDR_LOOPBACK(&six.sin6_addr))
        ip = htonl(INADDR_LOOPBACK);
    else if (!IN6_IS_ADDR_V4MAPPED(&six.sin6_addr) && !IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr))
        return cm_refuse("rdma_cm with an IPv6 address");
    *address = (struct cm_socket_address){ntohl(ip), ntohs(six.sin6_port)};
    return 0;
}

void cm_write_address(struct sockaddr_storage *into, sa_family_t family,
                      struct cm_socket_address address)
{
    struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = {htonl(address.ip)}};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};
    if (address.ip == INADDR_LOOPBACK) {
        six.sin6_addr = in6addr_loopback;
    } else if (address.ip) {
        memset(six.sin6_addr.s6_addr + MAPPED_IP_OFFSET - 2, 0xFF, 2);
        memcpy(six.sin6_addr.s6_addr + MAPPED_IP_OFFSET, &four.sin_addr, sizeof four.sin_addr);
    }
    if (family == AF_INET6)
        memcpy(into, &six, sizeof six);
    else
        memcpy(into, &four, sizeof four);
}

STAND_IN int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    struct cm_call call = {0};
    if (cm_read_address(addr, &call.local))
        return -1;
    if (!rdma_get_src_port(id))
        library_id_of(id)->family = addr->sa_family;
    return cm_call(__func__, id, CM_CALL_BIND, call, NULL);
}

/* A group's MGID, as an IPv6 address, is no host's: it only chooses the adapter. */
static bool is_mgid(const struct sockaddr *address)
{
    struct sockaddr_in6 six;
    if (!address || address->sa_family != AF_INET6)
        return false;
    memcpy(&six, address, sizeof six);
    return IN6_IS_ADDR_MULTICAST(&six.sin6_addr);
}

STAND_IN int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
                               struct sockaddr *dst_addr, int timeout_ms)
{
    struct cm_call call = {.value = timeout_ms};
    if ((src_addr && src_addr->sa_family && cm_read_address(src_addr, &call.local)) ||
        (!is_mgid(dst_addr) && cm_read_address(dst_addr, &call.remote)))
        return -1;
    if (!rdma_get_src_port(id))
        library_id_of(id)->family = dst_addr->sa_family;
    return cm_call(__func__, id, CM_CALL_RESOLVE_ADDR, call, NULL) ? -1 : cm_complete(__func__, id);
}

STAND_IN int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    return cm_call(__func__, id, CM_CALL_RESOLVE_ROUTE, (struct cm_call){.value = timeout_ms}, NULL)
               ? -1
               : cm_complete(__func__, id);
}

/* Both families keep the port in the same place. */
STAND_IN __be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return id->route.addr.src_sin.sin_port;
}

STAND_IN __be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
    return id->route.addr.dst_sin.sin_port;
}

/* One allocation holds an answer and its addresses. */
struct address_info {
    struct rdma_addrinfo info;
    struct sockaddr_storage source, destination;
};

static void set_address(struct sockaddr **address, socklen_t *bytes, struct sockaddr_storage *room,
                        const struct sockaddr *from, socklen_t from_bytes)
{
    if (!from || !from_bytes)
        return;
    *bytes = from_bytes < sizeof *room ? from_bytes : sizeof *room;
    *address = memcpy(room, from, *bytes);
}

/* Gives what getaddrinfo() does. */
static int look_up(const char *node, const char *service, struct address_info *answer)
{
    struct rdma_addrinfo *info = &answer->info;
    bool is_passive = info->ai_flags & RAI_PASSIVE;
    bool is_for_datagrams = info->ai_qp_type ? info->ai_qp_type == IBV_QPT_UD
                                             : info->ai_port_space == RDMA_PS_UDP ||
                                                   info->ai_port_space == RDMA_PS_IPOIB;
    struct addrinfo *found;
    struct addrinfo hints = {
        .ai_flags =
            (is_passive ? AI_PASSIVE : 0) | (info->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
        .ai_family = info->ai_family,
        .ai_socktype = is_for_datagrams ? SOCK_DGRAM : SOCK_STREAM,
    };
    int error = getaddrinfo(node, service, &hints, &found);
    if (error)
        return error;
    info->ai_flags &= RAI_PASSIVE;
    info->ai_family = found->ai_family;
    if (!info->ai_qp_type)
        info->ai_qp_type = is_for_datagrams ? IBV_QPT_UD : IBV_QPT_RC;
    if (!info->ai_port_space)
        info->ai_port_space = is_for_datagrams ? RDMA_PS_UDP : RDMA_PS_TCP;
    if (is_passive)
        set_address(&info->ai_src_addr, &info->ai_src_len, &answer->source, found->ai_addr,
                    found->ai_addrlen);
    else
        set_address(&info->ai_dst_addr, &info->ai_dst_len, &answer->destination, found->ai_addr,
                    found->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

STAND_IN int rdma_getaddrinfo(const char *node, const char *service,
                              const struct rdma_addrinfo *hints, struct rdma_addrinfo **res)
{
    static const struct rdma_addrinfo no_hints;
    if (!node && !service && !hints)
        return cm_fail(EINVAL);
    hints = hints ? hints : &no_hints;
    if (hints->ai_family == AF_IB)
        return cm_refuse("rdma_cm with AF_IB");
    struct address_info *answer = calloc(1, sizeof *answer);
    if (!answer)
        return -1;
    struct rdma_addrinfo *info = &answer->info;
    *info = (struct rdma_addrinfo){.ai_flags = hints->ai_flags,
                                   .ai_family = hints->ai_family,
                                   .ai_qp_type = hints->ai_qp_type,
                                   .ai_port_space = hints->ai_port_space};
    set_address(&info->ai_src_addr, &info->ai_src_len, &answer->source, hints->ai_src_addr,
                hints->ai_src_len);
    if (!node && !service)
        set_address(&info->ai_dst_addr, &info->ai_dst_len, &answer->destination, hints->ai_dst_addr,
                    hints->ai_dst_len);
    int error = node || service ? look_up(node, service, answer) : 0;
    if (error)
        free(answer);
    else
        *res = info;
    return error;
}

STAND_IN void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
    free(res);
}

/* Names and addresses of hosts and interfaces. Only the simulated ones exist. */
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/preload/message_sockets.h"
#include "runner/preload/system.h"

static const char local_name[] = "localhost";

static bool ask(const char *name, enum socket_operation operation, struct host_entry *entry)
{
    return simulator_call(name, FAMILY_SOCKETS, operation, entry, sizeof *entry, entry,
                          sizeof *entry) == 0;
}

static bool find_by_name(const char *name, const char *host, struct host_entry *entry)
{
    *entry = (struct host_entry){.ip = INADDR_LOOPBACK};
    if (strlen(host) >= sizeof entry->name)
        return false;
    memcpy(entry->name, host, strlen(host));
    return strcasecmp(host, local_name) == 0 || ask(name, SOCKET_HOST_BY_NAME, entry);
}

/* `address` is a struct in_addr or in6_addr. */
static bool find_by_address(const char *name, int family, const void *address,
                            struct host_entry *entry)
{
    const struct in6_addr *v6 = address;
    if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(v6))
        return IN6_IS_ADDR_LOOPBACK(v6) && find_by_name(name, local_name, entry);
    in_addr_t ip;
    memcpy(&ip, family == AF_INET6 ? &v6->s6_addr32[3] : address, sizeof ip);
    *entry = (struct host_entry){.ip = ntohl(ip)};
    if (entry->ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        return find_by_name(name, local_name, entry);
    return entry->ip && ask(name, SOCKET_HOST_BY_IP, entry);
}

/*
 * The C library does the rest, given a number. It would open sockets for AI_ADDRCONFIG, and to
 * sort two or more results: so it is asked for one at a time, in the order in which it sorts them.
 */
static int append_results(const char *number, const char *service, struct addrinfo hints,
                          struct addrinfo ***end)
{
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM};
    size_t count = hints.ai_socktype || hints.ai_protocol ? 1 : 2;
    int error = 0;
    for (size_t i = 0; i < count; i++) {
        hints.ai_socktype = count > 1 ? types[i] : hints.ai_socktype;
        error = REAL(getaddrinfo)(number, service, &hints, *end);
        while (**end)
            *end = &(**end)->ai_next;
    }
    return error;
}

static int list_results(const char *number, const char *service, struct addrinfo hints,
                        struct addrinfo **results)
{
    struct addrinfo **end = results;
    *end = NULL;
    hints.ai_flags = (hints.ai_flags | AI_NUMERICHOST) & ~(AI_ADDRCONFIG | AI_CANONNAME);
    if (!number && hints.ai_family == AF_UNSPEC) {
        hints.ai_family = AF_INET;
        append_results(number, service, hints, &end);
        hints.ai_family = AF_INET6;
    }
    int error = append_results(number, service, hints, &end);
    return *results ? 0 : error;
}

STAND_IN int getaddrinfo(const char *host, const char *service, const struct addrinfo *given,
                         struct addrinfo **results)
{
    UNLESS_SIMULATED(getaddrinfo, host, service, given, results);
    struct addrinfo hints = given ? *given : (struct addrinfo){.ai_flags = AI_V4MAPPED};
    if (!host && hints.ai_flags & AI_CANONNAME)
        return EAI_BADFLAGS;
    const char *number = host;
    char text[INET_ADDRSTRLEN];
    struct host_entry entry;
    if (host && !(hints.ai_flags & AI_NUMERICHOST) && find_by_name(__func__, host, &entry))
        number = entry.ip == INADDR_LOOPBACK && hints.ai_family == AF_INET6
                     ? "::1"
                     : inet_ntop(AF_INET, &(in_addr_t){htonl(entry.ip)}, text, sizeof text);
    int error = list_results(number, service, hints, results);
    if (*results && host && hints.ai_flags & AI_CANONNAME &&
        !((*results)->ai_canonname = strdup(host))) {
        freeaddrinfo(*results);
        return EAI_MEMORY;
    }
    return error;
}

STAND_IN int getnameinfo(const struct sockaddr *address, socklen_t address_bytes, char *host,
                         socklen_t host_bytes, char *service, socklen_t service_bytes, int flags)
{
    UNLESS_SIMULATED(getnameinfo, address, address_bytes, host, host_bytes, service, service_bytes,
                     flags);
    char number[NI_MAXHOST];
    int error = REAL(getnameinfo)(address, address_bytes, number, sizeof number, service,
                                  service_bytes, (flags | NI_NUMERICHOST) & ~NI_NAMEREQD);
    if (error || !host || !host_bytes)
        return error;
    struct in6_addr bytes;
    struct host_entry entry;
    bool is_named = !(flags & NI_NUMERICHOST) &&
                    inet_pton(address->sa_family, number, &bytes) == 1 &&
                    find_by_address(__func__, address->sa_family, &bytes, &entry);
    if (!is_named && flags & NI_NAMEREQD)
        return EAI_NONAME;
    int length = snprintf(host, host_bytes, "%s", is_named ? entry.name : number);
    return (socklen_t)length < host_bytes ? 0 : EAI_OVERFLOW;
}

struct host_record {
    char *addresses[2];
    in_addr_t address;
    char name[HOST_ENTRY_NAME_BYTES];
};

/* Ends gethostbyname_r() and its kin. `entry` is NULL if nothing was found. */
static int give_host(const struct host_entry *entry, struct hostent *host, char *room,
                     size_t room_bytes, struct hostent **result, int *error)
{
    size_t padding_bytes = -(uintptr_t)room % alignof(struct host_record);
    *result = NULL;
    *error = entry ? NETDB_INTERNAL : HOST_NOT_FOUND;
    if (!entry)
        return 0;
    if (room_bytes < padding_bytes + sizeof(struct host_record))
        return errno = ERANGE;
    struct host_record *record = (void *)(room + padding_bytes);
    *record = (struct host_record){{(char *)&record->address}, htonl(entry->ip), ""};
    memcpy(record->name, entry->name, sizeof record->name);
    *host = (struct hostent){record->name, &record->addresses[1], AF_INET, sizeof record->address,
                             record->addresses};
    *result = host;
    *error = NETDB_SUCCESS;
    return 0;
}

STAND_IN int gethostbyname2_r(const char *name, int family, struct hostent *host, char *room,
                              size_t room_bytes, struct hostent **result, int *error)
{
    UNLESS_SIMULATED(gethostbyname2_r, name, family, host, room, room_bytes, result, error);
    struct host_entry entry;
    struct in_addr number;
    bool is_found = find_by_name(__func__, name, &entry);
    if (!is_found && inet_aton(name, &number)) {
        entry.ip = ntohl(number.s_addr);
        is_found = true;
    }
    return give_host(is_found && family == AF_INET ? &entry : NULL, host, room, room_bytes, result,
                     error);
}

STAND_IN int gethostbyname_r(const char *name, struct hostent *host, char *room, size_t room_bytes,
                             struct hostent **result, int *error)
{
    return gethostbyname2_r(name, AF_INET, host, room, room_bytes, result, error);
}

STAND_IN int gethostbyaddr_r(const void *address, socklen_t bytes, int family, struct hostent *host,
                             char *room, size_t room_bytes, struct hostent **result, int *error)
{
    UNLESS_SIMULATED(gethostbyaddr_r, address, bytes, family, host, room, room_bytes, result,
                     error);
    struct host_entry entry;
    bool is_found = family == AF_INET && bytes == sizeof(in_addr_t) &&
                    find_by_address(__func__, family, address, &entry);
    return give_host(is_found ? &entry : NULL, host, room, room_bytes, result, error);
}

static struct hostent shared_host;
static struct host_record shared_record;

STAND_IN struct hostent *gethostbyname2(const char *name, int family)
{
    UNLESS_SIMULATED(gethostbyname2, name, family);
    struct hostent *result;
    gethostbyname2_r(name, family, &shared_host, (char *)&shared_record, sizeof shared_record,
                     &result, &h_errno);
    return result;
}

STAND_IN struct hostent *gethostbyname(const char *name)
{
    return gethostbyname2(name, AF_INET);
}

STAND_IN struct hostent *gethostbyaddr(const void *address, socklen_t bytes, int family)
{
    UNLESS_SIMULATED(gethostbyaddr, address, bytes, family);
    struct hostent *result;
    gethostbyaddr_r(address, bytes, family, &shared_host, (char *)&shared_record,
                    sizeof shared_record, &result, &h_errno);
    return result;
}

enum {
    INTERFACE_COUNT = 2
};

static char interface_names[INTERFACE_COUNT][IF_NAMESIZE] = {"lo", "eth0"};

/* One block, which is what the C library's freeifaddrs() expects. */
STAND_IN int getifaddrs(struct ifaddrs **list)
{
    UNLESS_SIMULATED(getifaddrs, list);
    struct interface {
        struct ifaddrs entry;
        struct sockaddr_in address, mask;
    } *interfaces = calloc(INTERFACE_COUNT, sizeof *interfaces);
    if (!interfaces)
        return -1;
    struct host_entry own = {0};
    ask(__func__, SOCKET_HOST_BY_IP, &own);
    for (size_t i = 0; i < INTERFACE_COUNT; i++) {
        struct interface *interface = &interfaces[i];
        interface->address.sin_family = interface->mask.sin_family = AF_INET;
        interface->address.sin_addr.s_addr = htonl(i ? own.ip : INADDR_LOOPBACK);
        interface->mask.sin_addr.s_addr = htonl(i ? IN_CLASSB_NET : IN_CLASSA_NET);
        interface->entry = (struct ifaddrs){
            .ifa_next = i ? NULL : &interface[1].entry,
            .ifa_name = interface_names[i],
            .ifa_flags = IFF_UP | IFF_RUNNING | (i ? 0U : IFF_LOOPBACK),
            .ifa_addr = (struct sockaddr *)&interface->address,
            .ifa_netmask = (struct sockaddr *)&interface->mask,
        };
    }
    *list = &interfaces->entry;
    return 0;
}

STAND_IN unsigned if_nametoindex(const char *name)
{
    UNLESS_SIMULATED(if_nametoindex, name);
    for (unsigned i = 0; i < INTERFACE_COUNT; i++)
        if (strcmp(name, interface_names[i]) == 0)
            return i + 1;
    errno = ENODEV;
    return 0;
}

STAND_IN char *if_indextoname(unsigned index, char name[IF_NAMESIZE])
{
    UNLESS_SIMULATED(if_indextoname, index, name);
    if (index - 1 < INTERFACE_COUNT)
        return memcpy(name, interface_names[index - 1], IF_NAMESIZE);
    errno = ENXIO;
    return NULL;
}

static struct if_nameindex interface_list[INTERFACE_COUNT + 1] = {{1, interface_names[0]},
                                                                  {2, interface_names[1]}};

STAND_IN struct if_nameindex *if_nameindex(void)
{
    return is_simulated() ? interface_list : REAL(if_nameindex)();
}

STAND_IN void if_freenameindex(struct if_nameindex *list)
{
    if (list != interface_list)
        REAL(if_freenameindex)(list);
}

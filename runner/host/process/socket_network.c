/* Ports, connections and what travels between sockets. Times and limits are Linux's defaults. */
#include <errno.h>
#include <sys/socket.h>

#include "runner/host/addresses.h"
#include "runner/host/process/socket.h"

#define ARP_PATIENCE_PS (3 * PS_PER_S)
#define RESEND_PATIENCE_PS (925 * PS_PER_S)

enum {
    FIRST_FREE_PORT = 32768,
    FREE_PORT_COUNT = 28232,
    CONNECT_TRIES = 7, /* after 0, 1, 3, ... 63 s */
};

enum parcel_kind {
    PARCEL_SYN, /* `socket` is the caller; for all others it is the receiver */
    PARCEL_SYN_ACK,
    PARCEL_DATA,
    PARCEL_FIN,
    PARCEL_RESET,
    PARCEL_PORT_UNREACHABLE,
};

struct parcel {
    struct parcel *next;
    uint64_t due_ps;
    enum parcel_kind kind;
    struct socket *socket;
    size_t bytes;
};

struct host_ports {
    struct socket *bound;
    uint32_t picks;
};

/* All parcels take equally long, so one queue holds them in order. */
struct side_network {
    struct kernel *kernel;
    struct alarm alarm;
    struct parcel *first, *last, *spares;
    struct chunk_store chunks;
    struct host_ports *hosts;
    uint8_t scratch[SOCKET_MAX_DATAGRAM_BYTES];
};

static void arrive(struct parcel parcel);

static struct side_network *network_of(const struct socket *socket)
{
    return socket->host->cluster->side_network;
}

static struct host_ports *ports_of(const struct host *host)
{
    return &host->cluster->side_network->hosts[host->index];
}

static void *allocate(struct kernel *kernel, size_t count, size_t bytes)
{
    void *memory = arena_alloc(&kernel->arena, count, bytes);
    if (!memory)
        kernel_run_out_of_memory(kernel);
    return memory;
}

uint8_t *socket_scratch(const struct socket *socket)
{
    return network_of(socket)->scratch;
}

void socket_changed(struct socket *socket)
{
    socket->file.change_count++;
    host_changed(socket->host);
}

static void post(enum parcel_kind kind, struct socket *socket, size_t bytes)
{
    struct side_network *network = network_of(socket);
    struct parcel parcel = {NULL, network->kernel->now_ps + SIDE_DELAY_PS, kind, socket, bytes};
    if (socket->family == AF_UNIX) {
        arrive(parcel);
        return;
    }
    struct parcel *room =
        network->spares ? network->spares : allocate(network->kernel, 1, sizeof *room);
    if (!room)
        return;
    network->spares = room->next;
    *room = parcel;
    *(network->first ? &network->last->next : &network->first) = room;
    network->last = room;
    alarm_hasten(&network->alarm, network->kernel, parcel.due_ps);
    process_expect_change(process_first(socket->host->cluster), parcel.due_ps);
}

static void deliver(struct action *action)
{
    struct side_network *network = CONTAINER_OF(action, struct side_network, alarm.action);
    while (network->first && network->first->due_ps <= network->kernel->now_ps) {
        struct parcel parcel = *network->first;
        network->first->next = network->spares;
        network->spares = network->first;
        network->first = parcel.next;
        arrive(parcel);
    }
    alarm_set(&network->alarm, network->kernel,
              network->first ? network->first->due_ps : TIME_NEVER);
}

static bool make_network(struct cluster *cluster)
{
    static const struct action_type delivery = {.run = deliver};
    struct kernel *kernel = cluster->kernel;
    struct side_network *network = allocate(kernel, 1, sizeof *network);
    if (!network)
        return false;
    network->kernel = kernel;
    network->chunks.arena = &kernel->arena;
    network->hosts =
        allocate(kernel, cluster->scenario->topology.host_count, sizeof *network->hosts);
    if (!network->hosts)
        return false;
    alarm_init(&network->alarm, kernel, PHASE_TIMER, &delivery);
    cluster->side_network = network;
    return true;
}

static void set_timer(struct socket *socket, uint64_t delay_ps)
{
    struct kernel *kernel = network_of(socket)->kernel;
    alarm_hasten(&socket->timer, kernel, kernel->now_ps + min_u64(delay_ps, TIME_MAX_PS));
    process_expect_change(process_first(socket->host->cluster), socket->timer.due_ps);
}

static void stop_timer(struct socket *socket)
{
    alarm_set(&socket->timer, network_of(socket)->kernel, TIME_NEVER);
}

static void break_off(struct socket *socket, int32_t error)
{
    if (socket->state != SOCKET_CONNECTING && socket->state != SOCKET_CONNECTED)
        return;
    socket->state = SOCKET_BROKEN;
    socket->error = error;
    socket->is_read_shut = socket->is_write_shut = true;
    stop_timer(socket);
    socket_changed(socket);
}

static struct host *living_host_at(const struct socket *socket, uint32_t ip)
{
    struct host *host = host_at_ip(socket->host, ip);
    return host && !host->is_dead ? host : NULL;
}

static void run_timer(struct action *action)
{
    struct socket *socket = CONTAINER_OF(action, struct socket, timer.action);
    if (socket->state != SOCKET_CONNECTING || socket->connect_tries == CONNECT_TRIES)
        break_off(socket, ETIMEDOUT);
    else if (!living_host_at(socket, socket->far.ip))
        break_off(socket, EHOSTUNREACH);
    else
        post(PARCEL_SYN, socket, 0);
}

struct socket *socket_create(struct host *host, int32_t family, int32_t type)
{
    static const struct action_type timeout = {.run = run_timer};
    struct cluster *cluster = host->cluster;
    if (!cluster->side_network && !make_network(cluster))
        return NULL;
    struct socket *socket = allocate(cluster->kernel, 1, sizeof *socket);
    if (!socket)
        return NULL;
    *socket = (struct socket){
        .file = {.type = &socket_type, .change_count = 1},
        .host = host,
        .family = family,
        .type = type,
        .own.is_v6 = family == AF_INET6,
        .options = {.keep_idle_s = 7200,
                    .keep_interval_s = 75,
                    .keep_count = 9,
                    .send_buffer_bytes = SOCKET_USUAL_BUFFER_BYTES,
                    .receive_buffer_bytes = SOCKET_USUAL_BUFFER_BYTES},
    };
    alarm_init(&socket->timer, cluster->kernel, PHASE_TIMER, &timeout);
    return socket;
}

void socket_pair_up(struct socket *one, struct socket *other)
{
    one->peer = other;
    other->peer = one;
    one->state = other->state = SOCKET_CONNECTED;
}

/* Whether a socket that is bound to `own` hears what is sent to that address, at any port. */
static bool covers(const struct socket *socket, struct socket_address own,
                   struct socket_address address)
{
    if (own.is_v6 != address.is_v6)
        return own.is_v6 && !own.ip && !socket->options.is_v6_only;
    return !own.ip || own.ip == address.ip;
}

static bool may_share_port(const struct socket *socket, const struct socket *other)
{
    return (socket->options.reuses_port && other->options.reuses_port) ||
           (socket->options.reuses_address && other->options.reuses_address &&
            other->state != SOCKET_LISTENING);
}

static bool is_in_use(const struct socket *socket, struct socket_address address, bool may_share)
{
    for (const struct socket *other = ports_of(socket->host)->bound; other;
         other = other->next_bound)
        if (other != socket && other->type == socket->type && other->own.port == address.port &&
            (covers(socket, address, other->own) || covers(other, other->own, address)) &&
            !(may_share && may_share_port(socket, other)))
            return true;
    return false;
}

static void take_port(struct socket *socket, struct socket_address address)
{
    socket->own = address;
    socket->next_bound = ports_of(socket->host)->bound;
    ports_of(socket->host)->bound = socket;
}

int64_t socket_bind(struct socket *socket, struct socket_address address)
{
    if (socket->own.port)
        return -EINVAL;
    if (host_at_ip(socket->host, address.ip) != socket->host)
        return -EADDRNOTAVAIL;
    bool is_picked = !address.port;
    for (uint32_t tries = is_picked ? FREE_PORT_COUNT : 1; tries; tries--) {
        if (is_picked)
            address.port =
                (uint16_t)(FIRST_FREE_PORT + ports_of(socket->host)->picks++ % FREE_PORT_COUNT);
        if (!is_in_use(socket, address, !is_picked)) {
            take_port(socket, address);
            return 0;
        }
    }
    return -EADDRINUSE;
}

static int64_t ensure_bound(struct socket *socket)
{
    return socket->own.port ? 0 : socket_bind(socket, socket->own);
}

int64_t socket_listen(struct socket *socket, uint32_t backlog)
{
    if (socket->state != SOCKET_IDLE && socket->state != SOCKET_LISTENING)
        return -EINVAL;
    if (ensure_bound(socket) != 0 || is_in_use(socket, socket->own, true))
        return -EADDRINUSE;
    socket->state = SOCKET_LISTENING;
    socket->is_read_shut = false;
    socket->backlog = backlog;
    return 0;
}

/* Binds it if need be, and gives the source address that it would use for `far`. */
static int64_t route(struct socket *socket, struct socket_address *far,
                     struct socket_address *source)
{
    if (!far->ip)
        far->ip = IP_LOOPBACK;
    bool is_local = ip_is_loopback(far->ip);
    if ((!is_local && (far->ip & IP_HOSTS_MASK) != IP_FIRST_HOST) ||
        (socket->options.is_v6_only && !far->is_v6))
        return -ENETUNREACH;
    if (ip_is_loopback(socket->own.ip) && host_at_ip(socket->host, far->ip) != socket->host)
        return -EINVAL;
    if (ensure_bound(socket) != 0)
        return -EADDRNOTAVAIL;
    *source = socket->own;
    source->is_v6 = far->is_v6;
    if (!source->ip)
        source->ip = is_local ? IP_LOOPBACK : host_ip(socket->host);
    return 0;
}

int64_t socket_start_connecting(struct socket *socket, struct socket_address far)
{
    struct socket_address source;
    int64_t result = route(socket, &far, &source);
    if (result < 0)
        return result;
    socket->own = source;
    socket->far = far;
    socket->state = socket->type == SOCK_STREAM ? SOCKET_CONNECTING : SOCKET_CONNECTED;
    socket->connect_tries = 0;
    if (socket->type == SOCK_STREAM)
        post(PARCEL_SYN, socket, 0);
    return 0;
}

/* Who on `host` takes what `sender` addresses to `far`. An exact address wins over a wildcard. */
static struct socket *find_taker(const struct host *host, const struct socket *sender,
                                 struct socket_address source, struct socket_address far)
{
    struct socket *best = NULL;
    for (struct socket *socket = ports_of(host)->bound; socket; socket = socket->next_bound) {
        bool is_open = socket->type == SOCK_STREAM
                           ? socket->state == SOCKET_LISTENING
                           : socket->state == SOCKET_IDLE ||
                                 (socket->far.ip == source.ip && socket->far.port == source.port);
        if (is_open && socket->type == sender->type && socket->own.port == far.port &&
            covers(socket, socket->own, far) && (!best || (socket->own.ip && !best->own.ip)))
            best = socket;
    }
    return best;
}

static void answer_call(struct socket *caller)
{
    struct host *host = living_host_at(caller, caller->far.ip);
    if (!host) {
        set_timer(caller, ARP_PATIENCE_PS);
        return;
    }
    struct socket *listener = find_taker(host, caller, caller->own, caller->far);
    if (!listener) {
        *caller->refusal =
            (struct connect_refusal){caller->far, network_of(caller)->kernel->now_ps};
        post(PARCEL_RESET, caller, 0);
        return;
    }
    struct socket **link = &listener->callers;
    uint32_t waiting = 0;
    for (; *link; link = &(*link)->next_caller)
        waiting++;
    if (waiting > listener->backlog) {
        set_timer(caller, (PS_PER_S << caller->connect_tries++) - SIDE_DELAY_PS);
        return;
    }
    struct socket *socket = *link = socket_create(host, listener->family, listener->type);
    if (!socket)
        return;
    socket->options = listener->options;
    socket->state = SOCKET_CONNECTED;
    socket->far = caller->own;
    socket->peer = caller;
    caller->peer = socket;
    caller->refusal->time_ps = 0;
    take_port(socket, caller->far);
    post(PARCEL_SYN_ACK, caller, 0);
    socket_changed(listener);
}

/* A dead host is silent, and a closed socket answers with a reset. */
static void bounce(const struct socket *gone)
{
    if (!gone->peer || gone->peer->state != SOCKET_CONNECTED)
        return;
    if (gone->host->is_dead)
        set_timer(gone->peer, RESEND_PATIENCE_PS);
    else
        post(PARCEL_RESET, gone->peer, 0);
}

static void take_reset(struct socket *socket)
{
    if (socket->state == SOCKET_CONNECTING)
        break_off(socket, ECONNREFUSED);
    else
        break_off(socket, socket->is_read_shut ? EPIPE : ECONNRESET);
}

static void arrive(struct parcel parcel)
{
    struct socket *socket = parcel.socket;
    if (socket->state == SOCKET_CLOSED || socket->host->is_dead) {
        if (parcel.kind == PARCEL_DATA)
            bounce(socket);
        return;
    }
    switch (parcel.kind) {
    case PARCEL_SYN:
        answer_call(socket);
        return;
    case PARCEL_SYN_ACK:
        socket->state = SOCKET_CONNECTED;
        break;
    case PARCEL_DATA:
        socket->arrived_bytes += parcel.bytes;
        break;
    case PARCEL_FIN:
        socket->is_read_shut = true;
        break;
    case PARCEL_RESET:
        take_reset(socket);
        break;
    case PARCEL_PORT_UNREACHABLE:
        socket->error = ECONNREFUSED;
        break;
    }
    socket_changed(socket);
}

/* The sender's buffer and the receiver's are as one. */
size_t socket_room_bytes(const struct socket *socket)
{
    size_t limit_bytes = (size_t)socket->options.send_buffer_bytes +
                         (size_t)socket->peer->options.receive_buffer_bytes;
    return limit_bytes - min_u64(limit_bytes, socket->peer->inbox.bytes);
}

static int64_t send_to(struct socket *taker, struct socket_address source, const void *from,
                       size_t bytes)
{
    struct side_network *network = network_of(taker);
    struct datagram_header header = {source, (uint32_t)bytes};
    size_t header_bytes = taker->type == SOCK_STREAM ? 0 : sizeof header;
    if (!byte_queue_add(&taker->inbox, &network->chunks, &header, header_bytes) ||
        !byte_queue_add(&taker->inbox, &network->chunks, from, bytes)) {
        kernel_run_out_of_memory(network->kernel);
        return -ENOMEM;
    }
    post(PARCEL_DATA, taker, header_bytes + bytes);
    return 0;
}

int64_t socket_transmit(struct socket *socket, const void *from, size_t bytes)
{
    return send_to(socket->peer, socket->own, from, bytes);
}

int64_t socket_transmit_udp(struct socket *socket, struct socket_address far, const void *from,
                            size_t bytes)
{
    struct socket_address source;
    int64_t result = route(socket, &far, &source);
    const struct host *host = living_host_at(socket, far.ip);
    if (result < 0 || !host)
        return result;
    struct socket *taker = find_taker(host, socket, source, far);
    if (taker && taker->inbox.bytes < (size_t)taker->options.receive_buffer_bytes)
        return send_to(taker, source, from, bytes);
    if (!taker && socket->state == SOCKET_CONNECTED)
        post(PARCEL_PORT_UNREACHABLE, socket, 0);
    return 0;
}

void socket_consume(struct socket *socket, size_t bytes)
{
    byte_queue_drop(&socket->inbox, &network_of(socket)->chunks, bytes);
    socket->arrived_bytes -= bytes;
    if (socket->peer && socket->peer->is_short_of_room && socket_room_bytes(socket->peer)) {
        socket->peer->is_short_of_room = false;
        socket_changed(socket->peer);
    }
}

void socket_shut_writing(struct socket *socket)
{
    if (socket->peer && !socket->is_write_shut && socket->type != SOCK_DGRAM)
        post(PARCEL_FIN, socket->peer, 0);
    socket->is_write_shut = true;
}

/* Its peers learn of that only from keep-alive probes, or from a window that never opens. */
void sockets_lose_host(const struct host *host)
{
    if (!host->cluster->side_network)
        return;
    for (struct socket *socket = ports_of(host)->bound; socket; socket = socket->next_bound) {
        struct socket *peer = socket->peer;
        if (!peer || peer->state != SOCKET_CONNECTED || peer->host->is_dead)
            continue;
        const struct socket_options *options = &peer->options;
        uint64_t patience_s = (uint64_t)options->keep_idle_s +
                              (uint64_t)options->keep_interval_s * (uint64_t)options->keep_count;
        if (options->keeps_alive)
            set_timer(peer, min_u64(patience_s, TIME_MAX_PS / PS_PER_S) * PS_PER_S);
        if (!socket_room_bytes(peer))
            set_timer(peer, RESEND_PATIENCE_PS);
        socket_changed(peer); /* for what reports say that it waits for */
    }
}

static void tell_peer_of_close(struct socket *socket)
{
    struct socket *peer = socket->peer;
    const struct linger *linger = &socket->options.linger;
    if (socket->arrived_bytes || (linger->l_onoff && !linger->l_linger))
        post(PARCEL_RESET, peer, 0);
    else
        socket_shut_writing(socket);
    if (socket->family == AF_UNIX) {
        peer->is_write_shut = true;
        socket_changed(peer);
    }
}

void socket_turn_away_callers(struct socket *listener)
{
    for (; listener->callers; listener->callers = listener->callers->next_caller) {
        listener->callers->options.linger.l_onoff = true;
        listener->callers->options.linger.l_linger = 0;
        socket_close(listener->callers);
    }
}

void socket_close(struct socket *socket)
{
    socket_turn_away_callers(socket);
    if (socket->peer)
        tell_peer_of_close(socket);
    socket->state = SOCKET_CLOSED;
    stop_timer(socket);
    byte_queue_drop(&socket->inbox, &network_of(socket)->chunks, socket->inbox.bytes);
    socket->arrived_bytes = 0;
    struct socket **link = &ports_of(socket->host)->bound;
    while (*link && *link != socket)
        link = &(*link)->next_bound;
    if (*link)
        *link = socket->next_bound;
}

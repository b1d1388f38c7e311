/*
 * The sockets of real processes. They use a side network, which like a management network is
 * apart from the fabric: it has one delay between any two hosts, and it loses nothing.
 */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_SOCKET_H
#define IBTWIN_RUNNER_HOST_PROCESS_SOCKET_H

#include <sys/socket.h>

#include "runner/host/process/byte_queue.h"
#include "runner/host/process/descriptor.h"
#include "runner/preload/message_sockets.h"

#define SIDE_DELAY_PS (25 * PS_PER_US)

enum {
    SOCKET_USUAL_BUFFER_BYTES = 128 * 1024,
    SOCKET_MAX_DATAGRAM_BYTES = 65507,
};

/* Hosts have no IPv6 addresses but :: and ::1, which are `is_v6` with 0 and IP_LOOPBACK. */
struct socket_address {
    uint32_t ip;
    uint16_t port;
    bool is_v6;
};

enum socket_state {
    SOCKET_IDLE,
    SOCKET_LISTENING,
    SOCKET_CONNECTING,
    SOCKET_CONNECTED,
    SOCKET_BROKEN, /* by a reset or a timeout */
    SOCKET_CLOSED,
};

struct socket_options {
    int32_t reuses_address, reuses_port, is_v6_only, has_no_delay, type_of_service, has_quick_acks;
    int32_t keeps_alive, keep_idle_s, keep_interval_s, keep_count;
    int32_t send_buffer_bytes, receive_buffer_bytes;
    struct linger linger;
    uint64_t send_timeout_ps, receive_timeout_ps; /* 0 for none */
};

struct socket {
    struct open_file file;
    struct host *host;
    int32_t family, type;
    enum socket_state state;
    int32_t error; /* an errno that has still to be reported */
    bool is_read_shut, is_write_shut;
    bool owes_outcome;     /* no connect() has yet told how its attempt ended */
    bool is_short_of_room; /* so that more room is news to it */
    struct socket_options options;

    struct socket_address own, far; /* `own.port` is 0 until it is bound */
    struct socket *next_bound;      /* on its host */
    struct socket *peer;            /* NULL for UDP */

    /* What is still on its way is here already, behind the `arrived_bytes`. */
    struct byte_queue inbox;
    size_t arrived_bytes;

    struct socket *callers, *next_caller; /* connections that wait for accept() */
    uint32_t backlog;

    struct alarm timer; /* tries to connect again, or gives up on a dead host */
    uint32_t connect_tries;
    struct connect_refusal *refusal; /* where to note that its attempt to connect was refused */
};

/* A process's latest attempt to connect, if it was refused. */
struct connect_refusal {
    struct socket_address far;
    uint64_t time_ps; /* 0 if it was not */
};

/* Comes before each message in the inbox of a socket that keeps messages apart. */
struct datagram_header {
    struct socket_address source;
    uint32_t bytes;
};

/* socket_network.c: the protocols. What gives an int64_t gives 0, or a negated errno. */

struct socket *socket_create(struct host *host, int32_t family, int32_t type);
void socket_pair_up(struct socket *one, struct socket *other);
/* Port 0 picks a free one. */
int64_t socket_bind(struct socket *socket, struct socket_address address);
int64_t socket_listen(struct socket *socket, uint32_t backlog);
int64_t socket_start_connecting(struct socket *socket, struct socket_address far);
size_t socket_room_bytes(const struct socket *socket);
/* To its peer, which must have the room: a message takes a struct datagram_header more. */
int64_t socket_transmit(struct socket *socket, const void *from, size_t bytes);
int64_t socket_transmit_udp(struct socket *socket, struct socket_address far, const void *from,
                            size_t bytes);
void socket_consume(struct socket *socket, size_t bytes);
void socket_shut_writing(struct socket *socket);
void socket_turn_away_callers(struct socket *listener);
void socket_close(struct socket *socket);
void sockets_lose_host(const struct host *host); /* which has been killed */
void socket_changed(struct socket *socket);
/* SOCKET_MAX_DATAGRAM_BYTES that anyone may use until it blocks. */
uint8_t *socket_scratch(const struct socket *socket);

/* socket_io.c: sending and receiving. */

extern const struct file_type socket_type;
int64_t socket_take_error(struct socket *socket);
/* Waits for POLLIN or POLLOUT. -EAGAIN if it may not, or once the deadline has passed. */
int64_t socket_await(struct process_thread *thread, struct socket *socket, uint32_t event,
                     bool may_block, uint64_t deadline_ps);
uint64_t socket_deadline_ps(const struct socket *socket, uint64_t timeout_ps);
int64_t socket_send(struct process_thread *thread, struct socket *socket,
                    struct socket_request *request);
int64_t socket_receive(struct process_thread *thread, struct socket *socket,
                       struct socket_request *request);
size_t socket_unread_bytes(const struct socket *socket);

/* socket_values.c: addresses and options as a request's `value`. */

/* -ENETUNREACH for an IPv6 address that no host can have. */
int64_t socket_read_address(const struct socket *socket, const struct socket_request *request,
                            struct socket_address *address);
void socket_write_address(const struct socket *socket, struct socket_address address,
                          struct socket_request *request);
int64_t socket_get_option(struct process_thread *thread, struct socket *socket,
                          struct socket_request *request);
int64_t socket_set_option(struct process_thread *thread, struct socket *socket,
                          const struct socket_request *request);

#endif

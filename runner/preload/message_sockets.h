/* The calls of FAMILY_SOCKETS. Flags, options and addresses are as Linux has them. */
#ifndef IBTWIN_RUNNER_PRELOAD_MESSAGE_SOCKETS_H
#define IBTWIN_RUNNER_PRELOAD_MESSAGE_SOCKETS_H

#include "runner/preload/message.h"

enum socket_operation {
    /* With a struct socket_request, both ways. */
    SOCKET_CREATE, /* `arguments`: the family, type and protocol */
    SOCKET_PAIR,   /* likewise, and `other_fd` is the second */
    SOCKET_BIND,
    SOCKET_LISTEN,       /* `arguments`: the backlog */
    SOCKET_AWAIT_CALLER, /* until SOCKET_ACCEPT would succeed */
    SOCKET_ACCEPT,       /* as `other_fd`. It never blocks */
    SOCKET_CONNECT,
    SOCKET_SEND,     /* `arguments`: the flags */
    SOCKET_RECEIVE,  /* likewise; they come back as those of the message */
    SOCKET_SHUTDOWN, /* `arguments`: how */
    SOCKET_OWN_NAME,
    SOCKET_PEER_NAME,
    SOCKET_GET_OPTION, /* `arguments`: the level and name */
    SOCKET_SET_OPTION,
    SOCKET_UNREAD_BYTES,

    /* With a struct host_entry, both ways. They give -ENOENT where there is no such host. */
    SOCKET_HOST_BY_NAME,
    SOCKET_HOST_BY_IP, /* 0 is the caller's own */
};

enum {
    SOCKET_VALUE_BYTES = 128,
    HOST_ENTRY_NAME_BYTES = 256,
};

struct socket_request {
    int32_t fd, other_fd;
    int32_t arguments[3];
    uint32_t may_block;
    uint64_t address, bytes; /* of the data */
    uint32_t value_bytes;
    uint8_t value[SOCKET_VALUE_BYTES]; /* a struct sockaddr, or an option */
};

struct host_entry {
    uint32_t ip; /* in host byte order */
    char name[HOST_ENTRY_NAME_BYTES];
};

#endif

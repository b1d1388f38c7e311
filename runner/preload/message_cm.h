/* The messages of librdmacm's calls. Addresses and ports are in host byte order. */
#ifndef IBTWIN_RUNNER_PRELOAD_MESSAGE_CM_H
#define IBTWIN_RUNNER_PRELOAD_MESSAGE_CM_H

#include "ibtwin/cm.h"

/* Each says what it reads of a struct cm_call, beside `fd` and `id`. */
enum cm_operation {
    CM_CALL_CREATE_CHANNEL,
    CM_CALL_CREATE_ID, /* value: the port space; type */
    CM_CALL_GET_EVENT, /* value: whether it may block */
    /* The rest are about an ID. The first two need no channel. */
    CM_CALL_ACK_EVENT,
    CM_CALL_AWAIT_ACKS, /* of all its events that have been got */
    CM_CALL_DESTROY_ID,
    CM_CALL_MIGRATE,       /* value: the new channel's descriptor */
    CM_CALL_BIND,          /* local */
    CM_CALL_LISTEN,        /* value: the backlog */
    CM_CALL_RESOLVE_ADDR,  /* local, remote; value: the timeout in ms */
    CM_CALL_RESOLVE_ROUTE, /* value: the timeout in ms */
    CM_CALL_CONNECT,       /* param, as the next two do */
    CM_CALL_ACCEPT,
    CM_CALL_REJECT,
    CM_CALL_ESTABLISH,
    CM_CALL_DISCONNECT,
    CM_CALL_NOTIFY,
    CM_CALL_QP_ATTR, /* value: the state */
    CM_CALL_JOIN,    /* group */
    CM_CALL_SET_TOS, /* value, as the next two do */
    CM_CALL_SET_REUSEADDR,
    CM_CALL_SET_ACK_TIMEOUT,
};

struct cm_socket_address {
    uint32_t ip;
    uint16_t port;
};

struct cm_call {
    int32_t fd; /* of a channel; the ID's, if there is one */
    uint32_t id;
    int32_t value;
    uint32_t type;
    struct cm_socket_address local, remote;
    union ibtwin_gid group;
    struct ibtwin_cm_param param;
};

/* An ID as the call has left it. */
struct cm_id_view {
    uint32_t id;
    struct cm_socket_address local, remote;
    bool has_device, has_route;
    uint8_t packet_lifetime;
    uint16_t pkey, slid;
    uint32_t mtu_bytes;
    union ibtwin_gid sgid;
    struct ibtwin_ah_attr path;
};

struct cm_answer {
    struct cm_id_view view;
    union {
        struct {
            uint32_t type, listen_id;
            int32_t status;
            struct ibtwin_cm_param param;
        } event;
        struct {
            struct ibtwin_qp_attr attr;
            uint32_t mask;
        } qp;
    };
};

#endif

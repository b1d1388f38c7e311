/*
 * What Linux's rdma_cm adds to the protocol: IP addresses, ports, and channels of events. Calls
 * give 0, or the negated errno that Linux gives.
 */
#ifndef IBTWIN_RUNNER_HOST_CM_IDS_H
#define IBTWIN_RUNNER_HOST_CM_IDS_H

#include "ibtwin/cm.h"
#include "runner/host/cm_protocol.h"

enum port_space {
    PORT_SPACE_IPOIB = 0x002,
    PORT_SPACE_TCP = 0x106,
    PORT_SPACE_UDP = 0x111,
    PORT_SPACE_IB = 0x13F,
};

enum {
    CM_PACKET_LIFETIME = 18, /* OpenSM's usual one, and what Linux 6.1 takes on RoCE */
};

/* In host byte order; 0 for any. */
struct cm_address {
    uint32_t ip;
    uint16_t port;
};

enum cm_id_state {
    ID_NEW,
    ID_BOUND,
    ID_LISTENING,
    ID_FINDING_ADDRESS,
    ID_HAS_ADDRESS,
    ID_FINDING_ROUTE,
    ID_HAS_ROUTE,
    ID_CONNECTING, /* or connected */
    ID_DISCONNECTED,
    ID_DESTROYED,
};

struct ibtwin_cm_channel {
    struct host *host;
    struct queued_cm_event *first, *last;
    struct pool spare_events;
    struct ibtwin_cm_id *ids; /* the latest first */
};

struct ibtwin_cm_id {
    struct cm_end end;
    struct ibtwin_cm_channel *channel;
    struct ibtwin_cm_id *next, **link; /* in the channel's list: `link` points to this one */
    enum cm_id_state state;
    enum port_space port_space;
    enum ibtwin_qp_type type;
    struct cm_address local, remote;
    const struct host *peer;
    struct ibtwin_cm_id *listen_id; /* that it came from; NULL at an active end */
    uint32_t psn;
    uint8_t responder_resources, initiator_depth; /* for its QP, as things stand */
    bool has_device, has_port, has_route;
    bool is_unanswered; /* a request that its program has not accepted, and hears no more of */

    /* Options. */
    bool reuses_address, has_ack_timeout;
    uint8_t type_of_service, ack_timeout;

    struct indexed_range by_port;
    struct cm_listener listener;
    uint32_t backlog; /* room for further requests */
    struct alarm address_alarm;

    uint32_t unacknowledged_events; /* of a real program */
    struct ibtwin_qp *qp;           /* of a C program, with the request that waits for its route */
    struct ibtwin_cm_param *request;
};

static inline bool cm_id_is_datagram(const struct ibtwin_cm_id *id)
{
    return id->type == IBTWIN_QPT_UD;
}

void cm_channel_init(struct ibtwin_cm_channel *channel, struct host *host);
/* Destroys its IDs. */
void cm_channel_close(struct ibtwin_cm_channel *channel);
/* The condition of a wait. */
bool cm_channel_has_event(struct ibtwin_program *program, void *channel);
/* False if it has none. */
bool cm_channel_take(struct ibtwin_cm_channel *channel, struct ibtwin_cm_event *event);
/* For an ID that is in no channel. */
void cm_id_enlist(struct ibtwin_cm_id *id, struct ibtwin_cm_channel *channel);
void cm_id_post(struct ibtwin_cm_id *id, const struct ibtwin_cm_event *event);

/* NULL when memory is out. */
struct ibtwin_cm_id *cm_id_create(struct ibtwin_cm_channel *channel, enum port_space port_space,
                                  enum ibtwin_qp_type type);
/* The host's ID whose end has that number, even if it is destroyed; or NULL. */
struct ibtwin_cm_id *cm_id_find(const struct host *host, uint32_t number);
void cm_id_destroy(struct ibtwin_cm_id *id);
/* Its waiting events go with it. */
void cm_id_migrate(struct ibtwin_cm_id *id, struct ibtwin_cm_channel *channel);

int32_t cm_id_bind(struct ibtwin_cm_id *id, struct cm_address address);
int32_t cm_id_listen(struct ibtwin_cm_id *id, int32_t backlog);
int32_t cm_id_resolve_address(struct ibtwin_cm_id *id, struct cm_address source,
                              struct cm_address destination, uint64_t timeout_ps);
int32_t cm_id_resolve_route(struct ibtwin_cm_id *id, uint64_t timeout_ps);

/* For a program's private data in a REQ, a REP or a REJ, or in what UD sends for one. */
uint32_t cm_data_room(enum ibtwin_qp_type type, enum general_attribute message);

int32_t cm_id_connect(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param);
int32_t cm_id_accept(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param);
/* Answers a CONNECT_RESPONSE. */
int32_t cm_id_establish(struct ibtwin_cm_id *id);
int32_t cm_id_reject(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param);
int32_t cm_id_disconnect(struct ibtwin_cm_id *id);
/* The QP has had data. */
int32_t cm_id_notify(struct ibtwin_cm_id *id);

/* The attributes that take its QP to `state`. */
int32_t cm_id_qp_attr(const struct ibtwin_cm_id *id, enum ibtwin_qp_state state,
                      struct ibtwin_qp_attr *attr, uint32_t *mask);
/* Where its path leads. */
struct ibtwin_ah_attr cm_id_ah_attr(const struct ibtwin_cm_id *id);
uint32_t cm_id_qkey(const struct ibtwin_cm_id *id);
/* That of the default partition, which all its traffic is in. */
uint16_t cm_id_pkey(const struct ibtwin_cm_id *id);

#endif

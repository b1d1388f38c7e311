/*
 * The connection manager, for programs on simulated hosts: rdma_cm with hosts' names for addresses.
 * Its datagrams cross the fabric. The calls follow the rules of ibtwin/verbs.h.
 */
#ifndef IBTWIN_CM_H
#define IBTWIN_CM_H

#include "ibtwin/program.h"
#include "ibtwin/verbs_types.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ibtwin_cm_channel;
struct ibtwin_cm_id;

/* With librdmacm's numbers. Those marked "real" come only to programs under `ibtwin exec`. */
enum ibtwin_cm_event_type {
    IBTWIN_CM_EVENT_ADDR_RESOLVED = 0,  /* real */
    IBTWIN_CM_EVENT_ADDR_ERROR = 1,     /* real */
    IBTWIN_CM_EVENT_ROUTE_RESOLVED = 2, /* real */
    IBTWIN_CM_EVENT_ROUTE_ERROR = 3,
    IBTWIN_CM_EVENT_CONNECT_REQUEST = 4,
    IBTWIN_CM_EVENT_CONNECT_RESPONSE = 5, /* real */
    IBTWIN_CM_EVENT_CONNECT_ERROR = 6,
    IBTWIN_CM_EVENT_UNREACHABLE = 7,
    IBTWIN_CM_EVENT_REJECTED = 8,
    IBTWIN_CM_EVENT_ESTABLISHED = 9,
    IBTWIN_CM_EVENT_DISCONNECTED = 10,
    IBTWIN_CM_EVENT_MULTICAST_JOIN = 12,  /* real */
    IBTWIN_CM_EVENT_MULTICAST_ERROR = 13, /* real */
    IBTWIN_CM_EVENT_TIMEWAIT_EXIT = 15,
};

#define IBTWIN_CM_MAX_PRIVATE_DATA 196

/* In an event, the two depths are the most that the peer allows this end. */
struct ibtwin_cm_param {
    /* A request holds 56 bytes, an acceptance 196 and a rejection 148; for UD, 180 and 136. */
    uint8_t private_data[IBTWIN_CM_MAX_PRIVATE_DATA];
    uint8_t private_data_len; /* in an event, all that the message holds */
    uint8_t responder_resources, initiator_depth;
    uint8_t flow_control;
    uint8_t retry_count;     /* the request's serves both ends */
    uint8_t rnr_retry_count; /* for the peer to use */
    /* The rest are only given by events. */
    uint8_t srq;
    uint32_t qp_num;
    uint32_t qkey;                 /* UD */
    struct ibtwin_ah_attr ah_attr; /* UD */
};

struct ibtwin_cm_event {
    struct ibtwin_cm_id *id;        /* a new one, for a CONNECT_REQUEST */
    struct ibtwin_cm_id *listen_id; /* NULL for any other event */
    enum ibtwin_cm_event_type event;
    int32_t status; /* 0, a negated errno, or the reason in a rejection */
    struct ibtwin_cm_param param;
};

enum ibtwin_status ibtwin_cm_create_channel(struct ibtwin_program *self,
                                            struct ibtwin_cm_channel **channel);

/* Each type of QP has ports of its own. A port that is taken gives IBTWIN_EBUSY. */
enum ibtwin_status ibtwin_cm_listen(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                                    enum ibtwin_qp_type type, uint16_t port,
                                    struct ibtwin_cm_id **id);

/*
 * Starts to connect a QP that is in RESET or INIT, and leaves it in INIT, or for UD in RTS.
 * ibtwin_cm_get_event() takes the further steps, and gives ESTABLISHED with the QP in RTS.
 */
enum ibtwin_status ibtwin_cm_connect(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                                     const char *host, uint16_t port, struct ibtwin_qp *qp,
                                     const struct ibtwin_cm_param *param, struct ibtwin_cm_id **id);

/* Takes a QP from RESET or INIT to RTS, and answers a request. ESTABLISHED follows, but for UD. */
enum ibtwin_status ibtwin_cm_accept(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                    struct ibtwin_qp *qp, const struct ibtwin_cm_param *param);
/* Only the private data counts. `param` may be NULL. */
enum ibtwin_status ibtwin_cm_reject(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                    const struct ibtwin_cm_param *param);

/* Puts the QP in ERR. Both ends should call it, and each gets DISCONNECTED. */
enum ibtwin_status ibtwin_cm_disconnect(struct ibtwin_program *self, struct ibtwin_cm_id *id);
/* Rejects or disconnects if need be, and drops the ID's waiting events. The QP stays. */
enum ibtwin_status ibtwin_cm_destroy_id(struct ibtwin_program *self, struct ibtwin_cm_id *id);

/* Events need no acknowledging. */
enum ibtwin_status ibtwin_cm_get_event(struct ibtwin_program *self,
                                       struct ibtwin_cm_channel *channel, uint64_t timeout_ps,
                                       struct ibtwin_cm_event *event);

#ifdef __cplusplus
}
#endif

#endif

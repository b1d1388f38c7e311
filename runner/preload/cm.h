/* What the stand-ins for librdmacm share. */
#ifndef IBTWIN_RUNNER_PRELOAD_CM_H
#define IBTWIN_RUNNER_PRELOAD_CM_H

#include <errno.h>
#include <rdma/rdma_verbs.h>

#include "runner/preload/call.h"
#include "runner/preload/message_cm.h"
#include "runner/preload/verbs.h"

/* The library's one opening of the host's adapter, which all IDs share. */
struct cm_device {
    struct ibv_context *context;
    struct ibv_pd *pd;
    uint8_t most_responder_resources, most_initiator_depth;
};

struct membership {
    struct membership *next;
    union ibtwin_gid address; /* as it was asked for */
    void *context;
    bool is_send_only, is_answered, is_attached;
    union ibv_gid gid;
    uint16_t lid;
};

struct library_id {
    struct rdma_cm_id id;
    uint32_t number;
    sa_family_t family;  /* in which the program gives its addresses */
    bool is_synchronous; /* it has a channel of its own, and its calls wait for their events */
    bool has_failed_to_connect;
    uint8_t asked_responder_resources, asked_initiator_depth; /* by the request that made it */
    struct ibv_sa_path_rec path;
    struct membership *memberships;
    bool makes_qps; /* rdma_get_request() does, with these attributes */
    struct ibv_qp_init_attr qp_init;
};

static inline struct library_id *library_id_of(struct rdma_cm_id *id)
{
    return (struct library_id *)id;
}

/* Unless they say otherwise, these give 0, or -1 with errno. `name` is the program's call. */

static inline int cm_fail(int error)
{
    errno = error;
    return error ? -1 : 0;
}

static inline int cm_refuse(const char *what)
{
    return cm_fail(refuse_unsupported(what));
}

/* NULL with errno if it cannot be opened. */
const struct cm_device *cm_device(void);

/* Makes a call about the ID, and brings the ID up to date. `answer` may be NULL. */
int cm_call(const char *name, struct rdma_cm_id *id, enum cm_operation operation,
            struct cm_call call, struct cm_answer *answer);
int cm_update(struct rdma_cm_id *id, const struct cm_id_view *view);

int cm_create_id(const char *name, struct rdma_event_channel *channel, struct rdma_cm_id **id,
                 enum rdma_port_space port_space, enum ibv_qp_type type);
/* For an ID that a request has made. NULL without memory. */
struct rdma_cm_id *cm_adopt_id(const struct rdma_cm_id *listener, uint32_t number);
/* NULL unless this process knows it. */
struct rdma_cm_id *cm_id_with_number(uint32_t number);

int cm_read_address(const struct sockaddr *from, struct cm_socket_address *address);
void cm_write_address(struct sockaddr_storage *into, sa_family_t family,
                      struct cm_socket_address address);

int cm_get_event(const char *name, struct rdma_event_channel *channel,
                 struct rdma_cm_event **event);
/* Acknowledges the event that a synchronous call has left in the ID, if any. */
void cm_drop_event(struct rdma_cm_id *id);
/* For a synchronous ID, waits for the event that ends a call. */
int cm_complete(const char *name, struct rdma_cm_id *id);

/* These do nothing for an ID without a QP. A depth of 255 stands for the agreed one. */
int cm_bring_up_qp(struct rdma_cm_id *id, uint8_t responder_resources, uint8_t initiator_depth);
int cm_fail_qp(struct rdma_cm_id *id);

/* Completes an event about a group, and attaches the QP. False if the group has been left. */
bool cm_take_join(struct rdma_cm_event *event, const union ibtwin_gid *address);

#endif

/* librdmacm: listening, connecting and disconnecting, and the endpoints that do it in one call. */
#include <string.h>

#include "runner/preload/cm.h"

enum {
    USUAL_RETRIES = 7,
    ENDPOINT_TIMEOUT_MS = 2000,
};

STAND_IN int rdma_listen(struct rdma_cm_id *id, int backlog)
{
    return cm_call(__func__, id, CM_CALL_LISTEN, (struct cm_call){.value = backlog}, NULL);
}

/* The simulator refuses a length that its message cannot hold. */
static void set_data(struct ibtwin_cm_param *param, const void *data, uint8_t bytes)
{
    if (!data)
        return;
    param->private_data_len = bytes;
    memcpy(param->private_data, data,
           bytes < sizeof param->private_data ? bytes : sizeof param->private_data);
}

/* 255 asks for as much as the adapter and the peer allow. False if it is too deep. */
static bool choose_depth(uint8_t *depth, uint8_t wanted, uint8_t most, uint8_t peers_most)
{
    bool is_open = wanted == RDMA_MAX_INIT_DEPTH;
    *depth = wanted;
    if (is_open)
        *depth = most < peers_most ? most : peers_most;
    return *depth <= most;
}

/* `param` comes with the most that the peer allows for each depth. */
static int read_param(struct rdma_cm_id *id, const struct rdma_conn_param *given,
                      struct ibtwin_cm_param *param)
{
    static const struct rdma_conn_param usual = {.responder_resources = RDMA_MAX_RESP_RES,
                                                 .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                                 .retry_count = USUAL_RETRIES,
                                                 .rnr_retry_count = USUAL_RETRIES};
    if (!id->verbs || (!given && !id->qp && id->ps == RDMA_PS_TCP))
        return cm_fail(EINVAL);
    const struct rdma_conn_param *from = given ? given : &usual;
    const struct cm_device *device = cm_device();
    uint8_t peers_resources = param->responder_resources, peers_depth = param->initiator_depth;
    *param = (struct ibtwin_cm_param){
        .flow_control = from->flow_control,
        .retry_count = from->retry_count,
        .rnr_retry_count = from->rnr_retry_count,
        .srq = id->qp ? id->qp->srq != NULL : from->srq,
        .qp_num = id->qp ? id->qp->qp_num : from->qp_num,
    };
    set_data(param, from->private_data, from->private_data_len);
    bool can_answer = choose_depth(&param->responder_resources, from->responder_resources,
                                   device->most_responder_resources, peers_resources);
    bool can_ask = choose_depth(&param->initiator_depth, from->initiator_depth,
                                device->most_initiator_depth, peers_depth);
    return (can_answer && can_ask) || id->ps != RDMA_PS_TCP ? 0 : cm_fail(EINVAL);
}

STAND_IN int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    struct cm_call call = {
        .param = {.responder_resources = UINT8_MAX, .initiator_depth = UINT8_MAX}};
    if (read_param(id, conn_param, &call.param) ||
        cm_call(__func__, id, CM_CALL_CONNECT, call, NULL))
        return -1;
    return cm_complete(__func__, id);
}

STAND_IN int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    const struct library_id *self = library_id_of(id);
    bool is_connected = id->qp_type != IBV_QPT_UD;
    struct cm_call call = {.param = {.responder_resources = self->asked_responder_resources,
                                     .initiator_depth = self->asked_initiator_depth}};
    if (read_param(id, conn_param, &call.param) ||
        (is_connected &&
         cm_bring_up_qp(id, call.param.responder_resources, call.param.initiator_depth)))
        return -1;
    if (cm_call(__func__, id, CM_CALL_ACCEPT, call, NULL)) {
        int error = errno;
        cm_fail_qp(id);
        return cm_fail(error);
    }
    if (is_connected)
        return cm_complete(__func__, id);
    /* No event follows for UD, and the listener cannot go while its request is held. */
    cm_drop_event(id);
    return 0;
}

STAND_IN int rdma_establish(struct rdma_cm_id *id)
{
    return id->qp ? cm_fail(EINVAL)
                  : cm_call(__func__, id, CM_CALL_ESTABLISH, (struct cm_call){0}, NULL);
}

STAND_IN int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
    struct cm_call call = {0};
    set_data(&call.param, private_data, private_data_len);
    return cm_call(__func__, id, CM_CALL_REJECT, call, NULL);
}

STAND_IN int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
    return event == IBV_EVENT_COMM_EST
               ? cm_call(__func__, id, CM_CALL_NOTIFY, (struct cm_call){0}, NULL)
               : cm_fail(EINVAL);
}

STAND_IN int rdma_disconnect(struct rdma_cm_id *id)
{
    if (!id->verbs)
        return cm_fail(EINVAL);
    if (cm_fail_qp(id) || cm_call(__func__, id, CM_CALL_DISCONNECT, (struct cm_call){0}, NULL))
        return -1;
    return cm_complete(__func__, id);
}

static int prepare_to_listen(struct rdma_cm_id *id, const struct rdma_addrinfo *info,
                             struct ibv_pd *pd, const struct ibv_qp_init_attr *init)
{
    struct library_id *self = library_id_of(id);
    if (rdma_bind_addr(id, info->ai_src_addr))
        return -1;
    if (pd)
        id->pd = pd;
    self->makes_qps = init != NULL;
    if (init) {
        self->qp_init = *init;
        self->qp_init.qp_type = id->qp_type;
    }
    return 0;
}

static int prepare_to_connect(struct rdma_cm_id *id, const struct rdma_addrinfo *info,
                              struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
    if (info->ai_route_len || info->ai_connect_len)
        return cm_refuse("rdma_create_ep with ai_route or ai_connect");
    if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, ENDPOINT_TIMEOUT_MS) ||
        rdma_resolve_route(id, ENDPOINT_TIMEOUT_MS))
        return -1;
    if (init)
        init->qp_type = id->qp_type;
    return init ? rdma_create_qp(id, pd, init) : 0;
}

STAND_IN int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
                            struct ibv_qp_init_attr *qp_init_attr)
{
    struct rdma_cm_id *made;
    if (cm_create_id(__func__, NULL, &made, (enum rdma_port_space)res->ai_port_space,
                     (enum ibv_qp_type)res->ai_qp_type))
        return -1;
    if (res->ai_flags & RAI_PASSIVE ? prepare_to_listen(made, res, pd, qp_init_attr)
                                    : prepare_to_connect(made, res, pd, qp_init_attr)) {
        int error = errno;
        rdma_destroy_ep(made);
        return cm_fail(error);
    }
    *id = made;
    return 0;
}

STAND_IN void rdma_destroy_ep(struct rdma_cm_id *id)
{
    if (id->qp)
        rdma_destroy_qp(id);
    if (id->srq)
        rdma_destroy_srq(id);
    rdma_destroy_id(id);
}

STAND_IN int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
    const struct library_id *self = library_id_of(listen);
    struct rdma_cm_event *event;
    if (!self->is_synchronous)
        return cm_fail(EINVAL);
    cm_drop_event(listen);
    if (cm_get_event(__func__, listen->channel, &event))
        return -1;
    struct ibv_qp_init_attr init = self->qp_init;
    int error = event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? -event->status : EINVAL;
    if (cm_fail(error) || (self->makes_qps && rdma_create_qp(event->id, listen->pd, &init))) {
        listen->event = event;
        return -1;
    }
    event->id->event = event;
    *id = event->id;
    return 0;
}

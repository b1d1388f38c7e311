/* The calls of ibtwin/cm.h. They do for a C program what librdmacm does for a real one. */
#include <errno.h>

#include "hca/verbs/internal.h"
#include "ibtwin/verbs.h"
#include "runner/host/addresses.h"
#include "runner/host/cm_ids.h"
#include "runner/host/program.h"

#define ROUTE_TIMEOUT_PS (2000 * IBTWIN_MS)

static enum ibtwin_status refuse(struct ibtwin_program *self, const char *why)
{
    verbs_refuse(&self->call, IBTWIN_EINVAL, "%s", why);
    return IBTWIN_EINVAL;
}

static enum ibtwin_status check_channel(struct ibtwin_program *self,
                                        const struct ibtwin_cm_channel *channel)
{
    return channel->host == self->host ? IBTWIN_OK : refuse(self, "the channel is another host's");
}

static enum ibtwin_status check_id(struct ibtwin_program *self, const struct ibtwin_cm_id *id)
{
    return id->state == ID_DESTROYED ? refuse(self, "the ID has been destroyed")
                                     : check_channel(self, id->channel);
}

static enum ibtwin_status check_data(struct ibtwin_program *self,
                                     const struct ibtwin_cm_param *param, enum ibtwin_qp_type type,
                                     enum general_attribute message)
{
    uint32_t room = cm_data_room(type, message);
    return param->private_data_len <= room
               ? IBTWIN_OK
               : verbs_refuse(&self->call, IBTWIN_EINVAL,
                              "private_data_len is %u, but this message holds %u bytes",
                              param->private_data_len, room);
}

static enum ibtwin_status check_qp(struct ibtwin_program *self, const struct ibtwin_qp *qp)
{
    if (qp->object.is_destroyed || qp->object.device != self->call.device)
        return refuse(self, "the QP has been destroyed, or is another host's");
    return (enum ibtwin_qp_state)qp->hca_qp->core.state <= IBTWIN_QPS_INIT
               ? IBTWIN_OK
               : refuse(self, "the QP must be in RESET or INIT");
}

static enum ibtwin_status create_channel(struct ibtwin_program *self,
                                         struct ibtwin_cm_channel **channel)
{
    *channel = arena_alloc(&self->cluster->kernel->arena, 1, sizeof **channel);
    if (!*channel)
        return verbs_out_of_memory(&self->call);
    cm_channel_init(*channel, self->host);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_cm_create_channel(struct ibtwin_program *self,
                                            struct ibtwin_cm_channel **channel)
{
    PROGRAM_NEEDS(self, channel);
    return PROGRAM_CALL(self, "cm_create_channel", create_channel(self, channel));
}

static enum ibtwin_status create_id(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                                    enum ibtwin_qp_type type, struct ibtwin_cm_id **id)
{
    static const enum port_space spaces[] = {[IBTWIN_QPT_RC] = PORT_SPACE_TCP,
                                             [IBTWIN_QPT_UC] = PORT_SPACE_IB,
                                             [IBTWIN_QPT_UD] = PORT_SPACE_UDP};
    if (type < IBTWIN_QPT_RC || type > IBTWIN_QPT_UD)
        return refuse(self, "the connection manager serves RC, UC and UD");
    TRY(check_channel(self, channel));
    *id = cm_id_create(channel, spaces[type], type);
    if (*id)
        return IBTWIN_OK;
    verbs_out_of_memory(&self->call);
    return IBTWIN_EMACHINE;
}

static enum ibtwin_status start_listening(struct ibtwin_program *self,
                                          struct ibtwin_cm_channel *channel,
                                          enum ibtwin_qp_type type, uint16_t port,
                                          struct ibtwin_cm_id **id)
{
    if (!port)
        return refuse(self, "the port is 0; use 1 to 65535");
    TRY(create_id(self, channel, type, id));
    if (!cm_id_bind(*id, (struct cm_address){.port = port}) && !cm_id_listen(*id, 0))
        return IBTWIN_OK;
    cm_id_destroy(*id);
    return verbs_refuse(&self->call, IBTWIN_EBUSY, "port %u is taken; use another", port);
}

enum ibtwin_status ibtwin_cm_listen(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                                    enum ibtwin_qp_type type, uint16_t port,
                                    struct ibtwin_cm_id **id)
{
    PROGRAM_NEEDS(self, channel && id);
    return PROGRAM_ACT(self, "cm_listen", start_listening(self, channel, type, port, id));
}

/* `param` is NULL for the depths that the peer has allowed. */
static enum ibtwin_status raise_qp(struct ibtwin_program *self, const struct ibtwin_cm_id *id,
                                   enum ibtwin_qp_state last, const struct ibtwin_cm_param *param)
{
    for (enum ibtwin_qp_state state = IBTWIN_QPS_INIT; state <= last; state++) {
        struct ibtwin_qp_attr attr;
        uint32_t mask;
        if (cm_id_qp_attr(id, state, &attr, &mask))
            return refuse(self, "the peer has withdrawn");
        if (param) {
            attr.max_dest_rd_atomic = param->responder_resources;
            attr.max_rd_atomic = param->initiator_depth;
        }
        TRY(verbs_modify_qp(&self->call, id->qp, &attr,
                            ibtwin_qp_required_mask(id->type, state - 1, state)));
    }
    return IBTWIN_OK;
}

static void fail_qp(const struct ibtwin_cm_id *id)
{
    if (id->qp && !id->qp->object.is_destroyed)
        hca_fail_qp(id->qp->hca_qp);
}

static struct ibtwin_cm_param with_qp(struct ibtwin_cm_param param, const struct ibtwin_qp *qp)
{
    param.qp_num = ibtwin_qp_num(qp);
    param.srq = qp->init.srq != NULL;
    return param;
}

static enum ibtwin_status find_way(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                   struct cm_address to, const struct ibtwin_cm_param *param)
{
    id->request = arena_alloc(&self->cluster->kernel->arena, 1, sizeof *id->request);
    if (!id->request)
        return verbs_out_of_memory(&self->call);
    *id->request = with_qp(*param, id->qp);
    if (cm_id_resolve_address(id, (struct cm_address){0}, to, 0))
        return verbs_refuse(&self->call, IBTWIN_ENOMEM, "no port is free; destroy some IDs");
    TRY(raise_qp(self, id, cm_id_is_datagram(id) ? IBTWIN_QPS_RTS : IBTWIN_QPS_INIT, NULL));
    cm_id_resolve_route(id, ROUTE_TIMEOUT_PS);
    return IBTWIN_OK;
}

static enum ibtwin_status start_connecting(struct ibtwin_program *self,
                                           struct ibtwin_cm_channel *channel, const char *host,
                                           uint16_t port, struct ibtwin_qp *qp,
                                           const struct ibtwin_cm_param *param,
                                           struct ibtwin_cm_id **id)
{
    const struct host *peer = host_named(self->cluster, host);
    if (!peer)
        return verbs_refuse(&self->call, IBTWIN_ENOENT, "the scenario has no host \"%s\"", host);
    TRY(check_qp(self, qp));
    TRY(check_data(self, param, qp->init.qp_type, CM_REQ));
    TRY(create_id(self, channel, qp->init.qp_type, id));
    (*id)->qp = qp;
    enum ibtwin_status status =
        find_way(self, *id, (struct cm_address){host_ip(peer), port}, param);
    if (status != IBTWIN_OK)
        cm_id_destroy(*id);
    return status;
}

enum ibtwin_status ibtwin_cm_connect(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                                     const char *host, uint16_t port, struct ibtwin_qp *qp,
                                     const struct ibtwin_cm_param *param, struct ibtwin_cm_id **id)
{
    PROGRAM_NEEDS(self, channel && host && qp && param && id);
    return PROGRAM_ACT(self, "cm_connect",
                       start_connecting(self, channel, host, port, qp, param, id));
}

static enum ibtwin_status check_request(struct ibtwin_program *self, const struct ibtwin_cm_id *id)
{
    TRY(check_id(self, id));
    return id->end.state == CM_GOT_REQ
               ? IBTWIN_OK
               : refuse(self, "the ID holds no request: it was answered, or withdrawn by the peer");
}

static enum ibtwin_status accept_request(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                         struct ibtwin_qp *qp, const struct ibtwin_cm_param *param)
{
    TRY(check_request(self, id));
    TRY(check_qp(self, qp));
    TRY(check_data(self, param, id->type, CM_REP));
    if (qp->init.qp_type != id->type)
        return refuse(self, "the QP is not of the listener's type");
    id->qp = qp;
    TRY(raise_qp(self, id, IBTWIN_QPS_RTS, param));
    struct ibtwin_cm_param reply = with_qp(*param, qp);
    cm_id_accept(id, &reply);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_cm_accept(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                    struct ibtwin_qp *qp, const struct ibtwin_cm_param *param)
{
    PROGRAM_NEEDS(self, id && qp && param);
    return PROGRAM_ACT(self, "cm_accept", accept_request(self, id, qp, param));
}

static enum ibtwin_status reject_request(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                         const struct ibtwin_cm_param *param)
{
    TRY(check_request(self, id));
    TRY(check_data(self, param, id->type, CM_REJ));
    cm_id_reject(id, param);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_cm_reject(struct ibtwin_program *self, struct ibtwin_cm_id *id,
                                    const struct ibtwin_cm_param *param)
{
    static const struct ibtwin_cm_param none;
    PROGRAM_NEEDS(self, id);
    return PROGRAM_ACT(self, "cm_reject", reject_request(self, id, param ? param : &none));
}

static enum ibtwin_status disconnect(struct ibtwin_program *self, struct ibtwin_cm_id *id)
{
    TRY(check_id(self, id));
    if (id->state < ID_CONNECTING)
        return refuse(self, "the ID has never been connected");
    fail_qp(id);
    cm_id_disconnect(id);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_cm_disconnect(struct ibtwin_program *self, struct ibtwin_cm_id *id)
{
    PROGRAM_NEEDS(self, id);
    return PROGRAM_ACT(self, "cm_disconnect", disconnect(self, id));
}

static enum ibtwin_status destroy_id(struct ibtwin_program *self, struct ibtwin_cm_id *id)
{
    TRY(check_id(self, id));
    cm_id_destroy(id);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_cm_destroy_id(struct ibtwin_program *self, struct ibtwin_cm_id *id)
{
    PROGRAM_NEEDS(self, id);
    return PROGRAM_ACT(self, "cm_destroy_id", destroy_id(self, id));
}

/* Takes the step that an event calls for. False if the program is not to see it. */
static bool digest(struct ibtwin_program *self, struct ibtwin_cm_event *event)
{
    struct ibtwin_cm_id *id = event->id;
    if (event->event == IBTWIN_CM_EVENT_ROUTE_RESOLVED)
        cm_id_connect(id, id->request);
    if (event->event == IBTWIN_CM_EVENT_CONNECT_RESPONSE) {
        bool is_up = raise_qp(self, id, IBTWIN_QPS_RTS, NULL) == IBTWIN_OK && !cm_id_establish(id);
        event->event = is_up ? IBTWIN_CM_EVENT_ESTABLISHED : IBTWIN_CM_EVENT_CONNECT_ERROR;
        event->status = is_up ? 0 : -EINVAL;
    }
    if (event->event == IBTWIN_CM_EVENT_REJECTED || event->event == IBTWIN_CM_EVENT_CONNECT_ERROR)
        fail_qp(id);
    return event->event > IBTWIN_CM_EVENT_ROUTE_RESOLVED;
}

static enum ibtwin_status get_event(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                                    uint64_t timeout_ps, struct ibtwin_cm_event *event)
{
    TRY(check_channel(self, channel));
    struct wait wait = {WAIT_CM_EVENT, cm_channel_has_event, channel,
                        program_deadline_ps(self, timeout_ps)};
    do
        TRY(program_wait(self, wait));
    while (!cm_channel_take(channel, event) || !digest(self, event));
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_cm_get_event(struct ibtwin_program *self,
                                       struct ibtwin_cm_channel *channel, uint64_t timeout_ps,
                                       struct ibtwin_cm_event *event)
{
    PROGRAM_NEEDS(self, channel && event);
    return PROGRAM_CALL(self, "cm_get_event", get_event(self, channel, timeout_ps, event));
}

/* librdmacm: channels and their events. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/preload/cm.h"
#include "runner/preload/descriptors.h"

struct library_event {
    struct rdma_cm_event event;
    uint32_t debtor; /* the ID that cannot go until this is acknowledged */
    uint8_t private_data[IBTWIN_CM_MAX_PRIVATE_DATA];
};

STAND_IN struct rdma_event_channel *rdma_create_event_channel(void)
{
    struct rdma_event_channel *channel = malloc(sizeof *channel);
    struct cm_call call = {.fd = channel ? descriptor_reserve(O_CLOEXEC) : -1};
    int64_t result = call.fd < 0 ? -errno
                                 : simulator_call(__func__, FAMILY_CM, CM_CALL_CREATE_CHANNEL,
                                                  &call, sizeof call, NULL, 0);
    if (channel && result == 0) {
        channel->fd = call.fd;
        return channel;
    }
    if (call.fd >= 0)
        close(call.fd);
    free(channel);
    with_errno(result);
    return NULL;
}

STAND_IN void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    close(channel->fd);
    free(channel);
}

static void acknowledge(uint32_t debtor)
{
    struct cm_call call = {.id = debtor};
    simulator_call("rdma_ack_cm_event", FAMILY_CM, CM_CALL_ACK_EVENT, &call, sizeof call, NULL, 0);
}

STAND_IN int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    if (!event)
        return cm_fail(EINVAL);
    acknowledge(((struct library_event *)event)->debtor);
    free(event);
    return 0;
}

static void copy_param(struct library_event *self, const struct ibtwin_cm_param *from)
{
    const void *data = from->private_data_len ? self->private_data : NULL;
    memcpy(self->private_data, from->private_data, sizeof self->private_data);
    if (self->event.id->qp_type == IBV_QPT_UD)
        self->event.param.ud =
            (struct rdma_ud_param){data, from->private_data_len,
                                   verbs_show_address(&from->ah_attr, 1), from->qp_num, from->qkey};
    else
        self->event.param.conn = (struct rdma_conn_param){
            .private_data = data,
            .private_data_len = from->private_data_len,
            .responder_resources = from->responder_resources,
            .initiator_depth = from->initiator_depth,
            .flow_control = from->flow_control,
            .retry_count = from->retry_count,
            .rnr_retry_count = from->rnr_retry_count,
            .srq = from->srq,
            .qp_num = from->qp_num,
        };
}

/* An ID with a QP of the library's making confirms the reply itself. */
static void take_response(const char *name, struct rdma_cm_event *event)
{
    struct rdma_cm_id *id = event->id;
    event->event = RDMA_CM_EVENT_ESTABLISHED;
    if (!cm_bring_up_qp(id, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH) &&
        !cm_call(name, id, CM_CALL_ESTABLISH, (struct cm_call){0}, NULL))
        return;
    cm_fail_qp(id);
    event->event = RDMA_CM_EVENT_CONNECT_ERROR;
    event->status = -1;
    library_id_of(id)->has_failed_to_connect = true;
}

/* Does what the library does about an event. False if the program is not to see it. */
static bool digest(const char *name, struct library_event *self, const struct cm_answer *answer)
{
    struct rdma_cm_event *event = &self->event;
    struct library_id *id = library_id_of(event->id);
    union ibtwin_gid group;
    switch (event->event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        id->asked_responder_resources = answer->event.param.responder_resources;
        id->asked_initiator_depth = answer->event.param.initiator_depth;
        if (!library_id_of(event->listen_id)->is_synchronous || !rdma_migrate_id(event->id, NULL))
            return true;
        rdma_destroy_id(event->id);
        return false;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        if (event->id->qp)
            take_response(name, event);
        return true;
    case RDMA_CM_EVENT_REJECTED:
        cm_fail_qp(event->id);
        return !id->has_failed_to_connect;
    case RDMA_CM_EVENT_DISCONNECTED:
        return !id->has_failed_to_connect;
    case RDMA_CM_EVENT_MULTICAST_JOIN:
    case RDMA_CM_EVENT_MULTICAST_ERROR:
        memcpy(&group, self->private_data, sizeof group);
        return cm_take_join(event, &group);
    default:
        return true;
    }
}

/* False for an event about an ID that a process which shares the channel has made. */
static bool translate(struct library_event *self, const struct cm_answer *answer)
{
    uint32_t listen_number = answer->event.listen_id;
    struct rdma_cm_event *event = &self->event;
    self->debtor = listen_number ? listen_number : answer->view.id;
    *event = (struct rdma_cm_event){.listen_id = cm_id_with_number(listen_number),
                                    .event = (enum rdma_cm_event_type)answer->event.type,
                                    .status = answer->event.status};
    event->id = event->listen_id ? cm_adopt_id(event->listen_id, answer->view.id)
                                 : cm_id_with_number(answer->view.id);
    if (!event->id)
        return false;
    copy_param(self, &answer->event.param);
    if (cm_update(event->id, &answer->view))
        event->status = -errno;
    return true;
}

int cm_get_event(const char *name, struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    struct library_event *self = event ? malloc(sizeof *self) : NULL;
    if (!self)
        return cm_fail(event ? ENOMEM : EINVAL);
    for (;;) {
        struct cm_call call = {.fd = channel->fd, .value = descriptor_may_block(channel->fd)};
        struct cm_answer answer;
        int64_t result = simulator_call(name, FAMILY_CM, CM_CALL_GET_EVENT, &call, sizeof call,
                                        &answer, sizeof answer);
        if (result == -EAGAIN)
            pay_for_nothing();
        if (result < 0) {
            free(self);
            return cm_fail((int)-result);
        }
        if (translate(self, &answer) && digest(name, self, &answer)) {
            *event = &self->event;
            return 0;
        }
        acknowledge(self->debtor);
    }
}

STAND_IN int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    return cm_get_event(__func__, channel, event);
}

void cm_drop_event(struct rdma_cm_id *id)
{
    struct rdma_cm_event *event = id->event;
    id->event = NULL;
    if (event)
        rdma_ack_cm_event(event);
}

int cm_complete(const char *name, struct rdma_cm_id *id)
{
    if (!library_id_of(id)->is_synchronous)
        return 0;
    cm_drop_event(id);
    if (cm_get_event(name, id->channel, &id->event) || !id->event)
        return -1;
    if (!id->event->status)
        return 0;
    return cm_fail(id->event->event == RDMA_CM_EVENT_REJECTED ? ECONNREFUSED
                                                              : abs(id->event->status));
}

#define EVENT_NAME(name) [RDMA_CM_EVENT_##name] = "RDMA_CM_EVENT_" #name

STAND_IN const char *rdma_event_str(enum rdma_cm_event_type event)
{
    static const char *const names[] = {
        EVENT_NAME(ADDR_RESOLVED),  EVENT_NAME(ADDR_ERROR),      EVENT_NAME(ROUTE_RESOLVED),
        EVENT_NAME(ROUTE_ERROR),    EVENT_NAME(CONNECT_REQUEST), EVENT_NAME(CONNECT_RESPONSE),
        EVENT_NAME(CONNECT_ERROR),  EVENT_NAME(UNREACHABLE),     EVENT_NAME(REJECTED),
        EVENT_NAME(ESTABLISHED),    EVENT_NAME(DISCONNECTED),    EVENT_NAME(DEVICE_REMOVAL),
        EVENT_NAME(MULTICAST_JOIN), EVENT_NAME(MULTICAST_ERROR), EVENT_NAME(ADDR_CHANGE),
        EVENT_NAME(TIMEWAIT_EXIT),
    };
    return (size_t)event < sizeof names / sizeof *names ? names[event] : "UNKNOWN EVENT";
}

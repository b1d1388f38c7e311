/* Completion channels and asynchronous events, with their acknowledgements. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/verbs.h"

STAND_IN struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct stand_in_channel *made = calloc(1, sizeof *made);
    int fd = made ? descriptor_reserve(O_CLOEXEC) : -1;
    if (fd < 0) {
        free(made);
        return NULL;
    }
    made->channel = (struct ibv_comp_channel){.context = context, .fd = fd};
    struct verbs_request request = {.handle = verbs_context_of(context)->handle, .fd = fd};
    if (verbs_make(__func__, VERBS_MAKE_CHANNEL, request, made, &made->handle, NULL))
        return &made->channel;
    int error = errno;
    close(fd);
    return verbs_fail(error);
}

STAND_IN int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    int fd = channel->fd;
    int error =
        verbs_destroy(__func__, ((struct stand_in_channel *)channel)->handle, channel, NULL);
    if (!error)
        close(fd);
    return error;
}

/* False with errno. *object is what the event is about. */
static bool take_event(const char *name, enum verbs_operation operation, uint32_t handle, int fd,
                       void **object, enum ibv_event_type *type)
{
    struct verbs_taken_event event;
    struct verbs_request request = {.handle = handle, .number = descriptor_may_block(fd)};
    if (verbs_status(verbs_ask(name, operation, request, &event, sizeof event)))
        return false;
    *object = (void *)(uintptr_t)event.cookie; /* NOLINT(performance-no-int-to-ptr) */
    *type = (enum ibv_event_type)event.type;
    return true;
}

static void acknowledge(const char *name, struct event_tally *events, uint32_t count)
{
    events->unacknowledged -= count;
    if (events->is_awaited)
        verbs_ask(name, VERBS_ACK, (struct verbs_request){0}, NULL, 0);
}

/* As in libibverbs, too many acknowledgements are as bad as too few. */
void verbs_await_acknowledgements(const char *name, struct event_tally *events)
{
    events->is_awaited = true;
    while (events->unacknowledged && is_simulated())
        verbs_ask(name, VERBS_AWAIT_ACK, (struct verbs_request){.number = events->unacknowledged},
                  NULL, 0);
}

STAND_IN int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
                              void **cq_context)
{
    void *object;
    enum ibv_event_type type;
    struct stand_in_channel *whole = (struct stand_in_channel *)channel;
    if (!take_event(__func__, VERBS_TAKE_CQ_EVENT, whole->handle, channel->fd, &object, &type)) {
        if (errno == EAGAIN)
            verbs_note_repetition(&whole->repetition);
        return -1;
    }
    ((struct stand_in_cq *)object)->events.unacknowledged++;
    *cq = object;
    *cq_context = (*cq)->cq_context;
    return 0;
}

STAND_IN void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    cq->comp_events_completed += nevents;
    acknowledge(__func__, &((struct stand_in_cq *)cq)->events, nevents);
}

/* NULL for an event of the port. */
static struct event_tally *tally_of(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
        return &((struct stand_in_cq *)event->element.cq)->events;
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return &((struct stand_in_srq *)event->element.srq)->events;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        return &((struct stand_in_qp *)event->element.qp)->events;
    default:
        return NULL;
    }
}

STAND_IN int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    void *object;
    struct stand_in_context *whole = verbs_context_of(context);
    if (!take_event(__func__, VERBS_TAKE_ASYNC_EVENT, whole->handle, context->async_fd, &object,
                    &event->event_type)) {
        if (errno == EAGAIN)
            verbs_note_repetition(&whole->repetition);
        return -1;
    }
    event->element.qp = object; /* and so the union's other pointers */
    if (object)
        tally_of(event)->unacknowledged++;
    else
        event->element.port_num = VERBS_PORT;
    return 0;
}

STAND_IN void ibv_ack_async_event(struct ibv_async_event *event)
{
    struct event_tally *events = tally_of(event);
    if (events)
        acknowledge(__func__, events, 1);
}

/* Completion channels and asynchronous events, as files of a process. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "runner/host/process/verbs_state.h"

/* Those of CQs that have been destroyed do not count. */
static const struct cq_entry *first_cq_event(const struct ibtwin_comp_channel *channel)
{
    const struct cq_entry *event = channel->first_event;
    while (event && event->cq->object.is_destroyed)
        event = event->next;
    return event;
}

static uint32_t channel_readiness(const struct open_file *file)
{
    return first_cq_event(CONST_CONTAINER_OF(file, struct held, file)->channel) ? POLLIN : 0;
}

const struct file_type completion_channel_file = {.name = "completion channel",
                                                  .readiness = channel_readiness};

static bool has_cq_event(struct ibtwin_program *program, void *subject)
{
    (void)program;
    return first_cq_event(subject) != NULL;
}

int64_t verbs_serve_cq_event(struct process_thread *thread, const struct verbs_request *request,
                             struct call_body *body)
{
    struct ibtwin_program *self = thread->program;
    struct ibtwin_comp_channel *channel = held_object(thread, request->handle, HELD_CHANNEL);
    if (!channel)
        return -EBADF;
    struct ibtwin_cq *cq = NULL;
    enum ibtwin_status status;
    /* Taking an event takes time, in which another thread may destroy its CQ. */
    while ((status = ibtwin_get_cq_event(self, channel, 0, &cq)) == IBTWIN_OK
               ? cq->object.is_destroyed
               : status == IBTWIN_ETIMEDOUT && request->number) {
        if (status == IBTWIN_OK)
            continue;
        int64_t result =
            thread_wait(thread, (struct wait){WAIT_CQ_EVENT, has_cq_event, channel, TIME_NEVER},
                        "a completion event");
        if (result < 0)
            return result;
        /* The thread slept, and an interrupt has to wake it. */
        uint64_t awake_ps =
            first_cq_event(channel)->visible_ps + self->host->hca.profile->event_latency_ps;
        ibtwin_sleep(self, awake_ps - min_u64(awake_ps, ibtwin_now_ps(self)));
    }
    if (status != IBTWIN_OK)
        return verbs_result(status);
    verbs_end_idling(thread);
    struct verbs_taken_event taken = {((const struct held *)cq->object.holder)->cookie, 0};
    verbs_reply(body, &taken, sizeof taken);
    return 0;
}

/* NULL for an event of the port. */
static const struct verbs_object *subject_of(const struct ibtwin_async_event *event)
{
    if (event->qp)
        return &event->qp->object;
    if (event->cq)
        return &event->cq->object;
    return event->srq ? &event->srq->object : NULL;
}

static const struct verbs_event *next_async_event(const struct held *context)
{
    const struct verbs_event *event =
        context->last_event ? context->last_event->next : context->device->first_event;
    for (; event; event = event->next) {
        const struct verbs_object *object = subject_of(&event->event);
        const struct held *held = object ? object->holder : NULL;
        if (!object || (held && held->context == context && !object->is_destroyed))
            break;
    }
    return event;
}

static uint32_t async_readiness(const struct open_file *file)
{
    return next_async_event(CONST_CONTAINER_OF(file, struct held, file)) ? POLLIN : 0;
}

const struct file_type async_event_file = {.name = "asynchronous events",
                                           .readiness = async_readiness};

static bool has_async_event(struct ibtwin_program *program, void *subject)
{
    (void)program;
    return next_async_event(subject) != NULL;
}

int64_t verbs_serve_async_event(struct process_thread *thread, const struct verbs_request *request,
                                struct call_body *body)
{
    struct held *context = held_find(thread, request->handle, HELD_CONTEXT);
    if (!context)
        return -EBADF;
    if (!request->number && !next_async_event(context))
        return -EAGAIN;
    int64_t result =
        thread_wait(thread, (struct wait){WAIT_ASYNC_EVENT, has_async_event, context, TIME_NEVER},
                    "an asynchronous event");
    if (result < 0)
        return result;
    context->last_event = next_async_event(context);
    const struct verbs_object *object = subject_of(&context->last_event->event);
    struct verbs_taken_event taken = {object ? ((const struct held *)object->holder)->cookie : 0,
                                      context->last_event->event.event_type};
    verbs_reply(body, &taken, sizeof taken);
    return 0;
}

static bool has_new_ack(struct ibtwin_program *program, void *subject)
{
    return verbs_state_of(program->thread)->acknowledgements != *(const uint64_t *)subject;
}

int64_t verbs_await_ack(struct process_thread *thread, uint32_t missing)
{
    uint64_t seen = verbs_state_of(thread)->acknowledgements;
    char awaited[80];
    if (missing > INT32_MAX)
        snprintf(awaited, sizeof awaited, "the count of acknowledged events, %u too high, to match",
                 0 - missing);
    else
        snprintf(awaited, sizeof awaited, "the acknowledgement of %u event%s that it has taken",
                 missing, missing == 1 ? "" : "s");
    return thread_wait(thread, (struct wait){WAIT_CONDITION, has_new_ack, &seen, TIME_NEVER},
                       awaited);
}

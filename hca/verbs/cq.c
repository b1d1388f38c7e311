/* Completion queues and their channels (Q6-Q8). */
#include "hca/profiles/costs.h"
#include "hca/verbs/internal.h"

enum ibtwin_status verbs_create_comp_channel(struct verbs_call *call,
                                             struct ibtwin_comp_channel **channel)
{
    *channel = object_create(call, sizeof **channel);
    return *channel ? IBTWIN_OK : verbs_out_of_memory(call);
}

enum ibtwin_status verbs_destroy_comp_channel(struct verbs_call *call,
                                              struct ibtwin_comp_channel *channel)
{
    return object_destroy(call, channel, "completion channel", "CQs");
}

enum ibtwin_status verbs_create_cq(struct verbs_call *call, uint32_t cqe,
                                   struct ibtwin_comp_channel *channel, struct ibtwin_cq **cq)
{
    TRY(check_limit(call, "the CQ's size", cqe, 1, call->device->hca->profile->max_cqe));
    if (channel)
        TRY(object_check(call, channel, "completion channel"));
    *cq = object_create(call, sizeof **cq);
    if (!*cq)
        return verbs_out_of_memory(call);
    (*cq)->capacity = cqe;
    (*cq)->channel = channel;
    if (channel)
        channel->object.users++;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_resize_cq(struct verbs_call *call, struct ibtwin_cq *cq, uint32_t cqe)
{
    TRY(object_check(call, cq, "CQ"));
    TRY(check_limit(call, "the CQ's size", cqe, max_u64(cq->count, 1),
                    call->device->hca->profile->max_cqe));
    cq->capacity = cqe;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_destroy_cq(struct verbs_call *call, struct ibtwin_cq *cq)
{
    TRY(object_destroy(call, cq, "CQ", "queues of QPs"));
    if (cq->channel)
        cq->channel->object.users--;
    return IBTWIN_OK;
}

static void append(struct verbs_device *device, struct cq_entry **first, struct cq_entry **last,
                   struct cq_entry entry)
{
    struct cq_entry *added = pool_take(&device->commons->cq_entries);
    if (!added) {
        kernel_run_out_of_memory(device->hca->kernel);
        return;
    }
    *added = entry;
    *(*first ? &(*last)->next : first) = added;
    *last = added;
}

static struct cq_entry take(struct verbs_device *device, struct cq_entry **link)
{
    struct cq_entry entry = **link;
    pool_give(&device->commons->cq_entries, *link);
    *link = entry.next;
    return entry;
}

/* Q7. */
static void overrun(struct ibtwin_cq *cq, struct origin origin)
{
    struct verbs_device *device = cq->object.device;
    cq->has_overrun = true;
    verbs_raise(device, (struct ibtwin_async_event){.event_type = IBTWIN_EVENT_CQ_ERR, .cq = cq},
                origin);
    for (uint32_t i = 0; i < device->hca->qp_count; i++) {
        struct ibtwin_qp *qp = verbs_qp_of(device->hca->qps[i]);
        if (!qp || qp->object.is_destroyed || (qp->init.send_cq != cq && qp->init.recv_cq != cq))
            continue;
        verbs_raise(device,
                    (struct ibtwin_async_event){.event_type = IBTWIN_EVENT_QP_FATAL, .qp = qp},
                    origin);
        if (qp->hca_qp->core.state != QP_RESET)
            hca_fail_qp(qp->hca_qp);
    }
}

void cq_complete(struct ibtwin_cq *cq, const struct verbs_completion *completion,
                 uint64_t send_number, bool is_solicited)
{
    struct verbs_device *device = cq->object.device;
    struct verbs_completion told = *completion;
    bool has_failed = told.wc.status != IBTWIN_WC_SUCCESS;
    bool is_wanted = told.is_visible || has_failed;
    told.is_visible = is_wanted && !cq->has_overrun && cq->count < cq->capacity;
    device->commons->listener->completed(&told);
    if (is_wanted && !told.is_visible && !cq->has_overrun)
        overrun(cq, told.origin);
    if (!told.is_visible)
        return;
    if (has_failed)
        told.wc = (struct ibtwin_wc){.wr_id = told.wc.wr_id,
                                     .status = told.wc.status,
                                     .opcode = IBTWIN_WC_OPCODE_UNDEFINED,
                                     .qp_num = told.wc.qp_num};
    bool follows_data = !told.request || wr_traits(&told.request->core) & WR_IS_ANSWERED;
    uint64_t visible_ps =
        device->hca->kernel->now_ps +
        completion_delay_ps(device->hca->profile,
                            follows_data ? COMPLETION_AFTER_DATA : COMPLETION_ALONE);
    append(device, &cq->first, &cq->last,
           (struct cq_entry){.wc = told.wc,
                             .qp = told.qp,
                             .send_number = send_number,
                             .receive_watch = told.receive_watch,
                             .visible_ps = visible_ps});
    cq->count++;
    if (cq->arming == CQ_ARMED ||
        (cq->arming == CQ_ARMED_FOR_SOLICITED && (is_solicited || has_failed))) {
        cq->arming = CQ_UNARMED;
        append(device, &cq->channel->first_event, &cq->channel->last_event,
               (struct cq_entry){.cq = cq, .visible_ps = visible_ps});
    }
}

/* Only now are the slots of its request, and of the unsignalled sends before it, free (Q6). */
static struct ibtwin_wc retire(struct ibtwin_cq *cq, struct cq_entry **link,
                               const struct origin *poller)
{
    struct verbs_device *device = cq->object.device;
    struct cq_entry entry = take(device, link);
    cq->count--;
    if (entry.send_number) {
        entry.qp->sends_retired = entry.send_number;
        device->commons->listener->sends_retired(entry.qp);
    } else {
        receive_queue_of(entry.qp)->used_slots--;
        entry.qp->receives_retired++;
        device->commons->listener->receive_retired(
            device, &(struct retired_receive){entry.receive_watch, entry.qp, poller});
    }
    return entry.wc;
}

enum ibtwin_status verbs_poll_cq(struct verbs_call *call, struct ibtwin_cq *cq, uint32_t capacity,
                                 struct ibtwin_wc *wc, uint32_t *count)
{
    *count = 0;
    TRY(object_check(call, cq, "CQ"));
    while (*count < capacity && cq->first) {
        call->visible_ps = max_u64(call->visible_ps, cq->first->visible_ps);
        wc[(*count)++] = retire(cq, &cq->first, &call->origin);
    }
    return IBTWIN_OK;
}

void cq_forget_qp(struct ibtwin_cq *cq, const struct ibtwin_qp *qp)
{
    for (struct cq_entry **link = &cq->first; *link;) {
        if ((*link)->qp == qp) {
            retire(cq, link, NULL);
        } else {
            cq->last = *link;
            link = &cq->last->next;
        }
    }
}

enum ibtwin_status verbs_req_notify_cq(struct verbs_call *call, struct ibtwin_cq *cq,
                                       bool solicited_only)
{
    TRY(object_check(call, cq, "CQ"));
    if (!cq->channel)
        return verbs_refuse(call, IBTWIN_EINVAL, "the CQ was made without a completion channel");
    /* Asking for less does not narrow an arming that is still pending. */
    if (cq->arming != CQ_ARMED)
        cq->arming = solicited_only ? CQ_ARMED_FOR_SOLICITED : CQ_ARMED;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_take_cq_event(struct verbs_call *call, struct ibtwin_comp_channel *channel,
                                       struct ibtwin_cq **cq)
{
    *cq = NULL;
    TRY(object_check(call, channel, "completion channel"));
    while (channel->first_event && !*cq) {
        call->visible_ps = max_u64(call->visible_ps, channel->first_event->visible_ps);
        struct ibtwin_cq *next = take(call->device, &channel->first_event).cq;
        *cq = next->object.is_destroyed ? NULL : next;
    }
    return IBTWIN_OK;
}

/* Making and destroying QPs, and what they do as the owner of an adapter's QP. */
#include <stdlib.h>

#include "hca/services.h"
#include "hca/verbs/internal.h"

_Static_assert((int)QP_ERR == IBTWIN_QPS_ERR && (int)QP_EVENT_SQ_DRAINED == IBTWIN_EVENT_SQ_DRAINED,
               "states and events pass between the core and the verbs as they are");

static uint32_t count_receives(const struct hca_qp *hca_qp)
{
    const struct ibtwin_qp *qp = hca_qp->owner_context;
    return qp->init.srq ? RECEIVES_UNLIMITED : qp->receives.count; /* K2 */
}

static void delivered(struct hca_qp *hca_qp, uint32_t bytes, uint64_t wire_ps)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    qp->object.device->commons->listener->delivered(qp, bytes, wire_ps);
}

static void moved(const struct dma_job *job, struct memory_range range, uint32_t offset,
                  bool is_write)
{
    struct verbs_device *device = ((struct ibtwin_qp *)job->qp->owner_context)->object.device;
    device->commons->listener->moved(device, job, range, offset, is_write);
}

static void raise_on_qp(struct ibtwin_qp *qp, enum ibtwin_event_type type)
{
    verbs_raise(qp->object.device, (struct ibtwin_async_event){.event_type = type, .qp = qp},
                qp->culprit);
}

static void settled(struct hca_qp *hca_qp)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    const struct packet *arriving = hca_qp->hca->arriving;
    if (arriving && arriving->origin.program && arriving->wire.dest_qp == hca_qp->core.number &&
        !qp->has_culprit)
        qp->culprit = arriving->origin;
    qp->has_culprit = hca_qp->core.responder.fault;
    for (enum qp_event event; (event = qp_take_event(&hca_qp->core));)
        raise_on_qp(qp, (enum ibtwin_event_type)event);
    if (hca_qp->core.state != QP_ERR || qp_holds_receives(&hca_qp->core))
        return;
    /* Q5. A shared queue's receives are left for the other QPs (T5). */
    receive_queue_flush(qp);
    if (qp->init.srq && !qp->has_flushed)
        raise_on_qp(qp, IBTWIN_EVENT_QP_LAST_WQE_REACHED);
    qp->has_flushed = true;
}

static uint32_t *packet_tally(const struct hca_qp *qp)
{
    return &verbs_qp_of(qp)->live_packets;
}

static const struct qp_owner owner = {
    .take_receive = receive_queue_take,
    .count_receives = count_receives,
    .packet_tally = packet_tally,
    .delivered = delivered,
    .resolve = keys_resolve,
    .moved = moved,
    .execute_local = window_execute,
    .invalidate = window_invalidate,
    .send_completed = send_queue_complete,
    .receive_completed = receive_queue_complete,
    .settled = settled,
};

struct ibtwin_qp *verbs_qp_of(const struct hca_qp *qp)
{
    return qp->owner == &owner ? qp->owner_context : NULL;
}

enum wire_service verbs_service_of(enum ibtwin_qp_type type)
{
    if (type == IBTWIN_QPT_RC)
        return WIRE_RC;
    if (type == IBTWIN_QPT_RD)
        return WIRE_RD;
    return type == IBTWIN_QPT_UC ? WIRE_UC : WIRE_UD;
}

static enum ibtwin_status check_init(struct verbs_call *call,
                                     const struct ibtwin_qp_init_attr *init)
{
    const struct hca_profile *profile = call->device->hca->profile;
    TRY(check_limit(call, "qp_type", init->qp_type, IBTWIN_QPT_RC, IBTWIN_QPT_RD));
    if (init->selective_repeat && init->qp_type != IBTWIN_QPT_RC)
        return verbs_refuse(call, IBTWIN_EINVAL, "only an RC QP can have selective_repeat");
    TRY(object_check(call, init->send_cq, "send CQ"));
    TRY(object_check(call, init->recv_cq, "receive CQ"));
    if (init->srq)
        TRY(object_check(call, init->srq, "SRQ"));
    TRY(check_limit(call, "max_send_wr", init->cap.max_send_wr, 0, profile->max_qp_wr));
    TRY(check_limit(call, "max_recv_wr", init->cap.max_recv_wr, 0, profile->max_qp_wr));
    TRY(check_limit(call, "max_send_sge", init->cap.max_send_sge, 0, profile->max_sge));
    TRY(check_limit(call, "max_recv_sge", init->cap.max_recv_sge, 0, profile->max_sge));
    return check_limit(call, "max_inline_data", init->cap.max_inline_data, 0,
                       VERBS_MAX_INLINE_BYTES);
}

/* `change` is 1, or its negative in unsigned arithmetic. */
static void count_uses(const struct ibtwin_qp *qp, uint32_t change)
{
    qp->pd->object.users += change;
    qp->init.send_cq->object.users += change;
    qp->init.recv_cq->object.users += change;
    if (qp->init.srq)
        qp->init.srq->object.users += change;
}

enum ibtwin_status verbs_create_qp(struct verbs_call *call, struct ibtwin_pd *pd,
                                   const struct ibtwin_qp_init_attr *init, uint32_t connection,
                                   struct ibtwin_qp **made)
{
    TRY(object_check(call, pd, "PD"));
    TRY(check_init(call, init));
    struct hca *hca = call->device->hca;
    if (hca->qp_count - call->device->destroyed_qps >= hca->profile->max_qp)
        return verbs_refuse(call, IBTWIN_ENOMEM, "the adapter has its max_qp of %u QPs",
                            hca->profile->max_qp);
    if (HCA_FIRST_QP_NUMBER + hca->qp_count > PSN_MASK)
        return verbs_refuse(call, IBTWIN_ENOMEM, "all QP numbers have been used");
    struct ibtwin_qp *qp = object_create(call, sizeof *qp);
    if (qp)
        qp->hca_qp = hca_create_qp(hca, &(struct hca_qp_spec){verbs_service_of(init->qp_type),
                                                              &owner, qp, connection, init->name});
    if (!qp || !qp->hca_qp)
        return verbs_out_of_memory(call);
    qp->pd = pd;
    qp->init = *init;
    qp->port_mtu = WIRE_MAX_MTU_BYTES;
    qp->receives = (struct receive_queue){
        .pd = pd, .max_wr = init->cap.max_recv_wr, .max_sge = init->cap.max_recv_sge};
    count_uses(qp, 1);
    *made = qp;
    return IBTWIN_OK;
}

void qp_discard_work(struct ibtwin_qp *qp)
{
    struct qp_leftovers leftovers = hca_reset_qp(qp->hca_qp);
    while (leftovers.sends) {
        struct posted_send *posted = CONTAINER_OF(leftovers.sends, struct posted_send, send.core);
        leftovers.sends = posted->send.core.next;
        free(posted);
    }
    while (leftovers.receives) {
        struct posted_receive *posted =
            CONTAINER_OF(leftovers.receives, struct posted_receive, core);
        leftovers.receives = posted->core.next;
        receive_queue_of(qp)->used_slots--;
        receive_discard(qp->object.device, posted);
    }
    receive_queue_discard(&qp->receives);
    qp->sends_retired = qp->sends_finished = qp->sends_posted;
    qp->receives_taken = qp->receives_retired = 0;
    qp->object.device->commons->listener->sends_retired(qp);
    qp->has_flushed = qp->has_culprit = false;
    qp->attr = (struct ibtwin_qp_attr){0};
}

void qp_return_to_reset(struct ibtwin_qp *qp)
{
    cq_forget_qp(qp->init.send_cq, qp);
    cq_forget_qp(qp->init.recv_cq, qp);
    qp_discard_work(qp);
}

enum ibtwin_status verbs_destroy_qp(struct verbs_call *call, struct ibtwin_qp *qp)
{
    TRY(object_check(call, qp, "QP"));
    if (hca_is_attached(qp->hca_qp))
        return verbs_refuse(call, IBTWIN_EBUSY, "%s is still attached to a multicast group",
                            qp->hca_qp->name);
    TRY(object_destroy(call, qp, "QP", ""));
    qp_return_to_reset(qp);
    windows_unbind_from(qp);
    count_uses(qp, UINT32_MAX);
    call->device->destroyed_qps++;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_query_qp(struct verbs_call *call, struct ibtwin_qp *qp,
                                  struct ibtwin_qp_attr *attr, struct ibtwin_qp_init_attr *init)
{
    TRY(object_check(call, qp, "QP"));
    const struct qp *core = &qp->hca_qp->core;
    if (init)
        *init = qp->init;
    if (!attr)
        return IBTWIN_OK;
    *attr = qp->attr;
    attr->qp_state = attr->cur_qp_state = (enum ibtwin_qp_state)core->state;
    attr->sq_draining = core->requester.is_draining;
    attr->max_rd_atomic = core->attributes.max_rd_atomic;
    attr->max_dest_rd_atomic = core->attributes.max_dest_rd_atomic;
    return IBTWIN_OK;
}

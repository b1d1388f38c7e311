/* Receive queues: a QP's own, and shared ones (T5). */
#include <stdlib.h>

#include "hca/services.h"
#include "hca/verbs/internal.h"

static const struct finding_kind receive_queue_full = {
    "receive_queue_full", SEVERITY_ERROR,
    "A receive's slot is freed when its completion is polled. Poll before posting more, or raise "
    "max_recv_wr."};

static enum ibtwin_status post_one(struct verbs_call *call, struct receive_queue *queue,
                                   const struct ibtwin_recv_wr *wr)
{
    if (queue->used_slots >= queue->max_wr) {
        call->finding = &receive_queue_full;
        return verbs_refuse(call, IBTWIN_ENOMEM, "all %u receive slots are taken", queue->max_wr);
    }
    TRY(buffer_list_check(call, wr->sg_list, wr->num_sge, queue->max_sge));
    struct posted_receive *posted = malloc(sizeof *posted + wr->num_sge * sizeof *posted->room);
    if (!posted)
        return verbs_out_of_memory(call);
    *posted = (struct posted_receive){.origin = call->origin,
                                      .posted_ps = call->device->hca->kernel->now_ps};
    posted->origin.wr_id = wr->wr_id;
    posted->core.bytes = buffer_list_copy(&posted->buffers, posted->room, wr->sg_list, wr->num_sge);
    *(queue->first ? &queue->last->next : &queue->first) = posted;
    queue->last = posted;
    queue->count++;
    queue->used_slots++;
    call->device->commons->listener->receive_posted(call->device, posted);
    return IBTWIN_OK;
}

static enum ibtwin_status post_chain(struct verbs_call *call, struct receive_queue *queue,
                                     const struct ibtwin_recv_wr *wr,
                                     const struct ibtwin_recv_wr **bad_wr)
{
    enum ibtwin_status status = IBTWIN_OK;
    while (wr && (status = post_one(call, queue, wr)) == IBTWIN_OK)
        wr = wr->next;
    if (bad_wr)
        *bad_wr = wr;
    return status;
}

enum ibtwin_status verbs_post_recv(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_recv_wr *wr,
                                   const struct ibtwin_recv_wr **bad_wr)
{
    if (bad_wr)
        *bad_wr = wr;
    TRY(object_check(call, qp, "QP"));
    if (qp->init.srq)
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "%s takes its receives from an SRQ: post them there", qp->hca_qp->name);
    if (qp->hca_qp->core.state == QP_RESET)
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "%s is in RESET, and takes receives only from INIT on",
                            qp->hca_qp->name);
    uint32_t old_count = qp->receives.count;
    enum ibtwin_status status = post_chain(call, &qp->receives, wr, bad_wr);
    qp_receives_posted(&qp->hca_qp->core, qp->receives.count - old_count);
    hca_settle(qp->hca_qp);
    return status;
}

enum ibtwin_status verbs_post_srq_recv(struct verbs_call *call, struct ibtwin_srq *srq,
                                       const struct ibtwin_recv_wr *wr,
                                       const struct ibtwin_recv_wr **bad_wr)
{
    if (bad_wr)
        *bad_wr = wr;
    TRY(object_check(call, srq, "SRQ"));
    return post_chain(call, &srq->queue, wr, bad_wr);
}

static struct posted_receive *take_first(struct receive_queue *queue)
{
    struct posted_receive *posted = queue->first;
    queue->first = posted->next;
    queue->count--;
    return posted;
}

struct receive_request *receive_queue_take(struct hca_qp *hca_qp, const struct wire_packet *packet,
                                           uint32_t least_bytes)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    struct receive_queue *queue = receive_queue_of(qp);
    if (!queue->first || queue->first->core.bytes < least_bytes)
        return NULL;
    struct posted_receive *posted = take_first(queue);
    qp->receives_taken++;
    posted->has_grh = hca_qp->core.service == WIRE_UD && packet->grh;
    posted->source_qp =
        wire_is_datagram(hca_qp->core.service) ? packet->source_qp : qp->attr.dest_qp_num;
    posted->source = (struct hca_address){.dlid = packet->slid, .sl = packet->sl};
    if (!hca_qp->hca->port->is_ethernet && hca_has_lid(hca_qp->hca, packet->dlid))
        posted->source.source_bits = (uint8_t)(packet->dlid - hca_qp->hca->port->lid);
    struct ibtwin_srq *srq = qp->init.srq;
    if (srq && queue->count < srq->limit) {
        srq->limit = 0;
        verbs_raise(
            qp->object.device,
            (struct ibtwin_async_event){.event_type = IBTWIN_EVENT_SRQ_LIMIT_REACHED, .srq = srq},
            posted->origin);
    }
    return &posted->core;
}

void receive_queue_complete(struct hca_qp *hca_qp, struct receive_request *request)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    struct posted_receive *posted = CONTAINER_OF(request, struct posted_receive, core);
    bool has_immediate = request->last_traits & WIRE_HAS_IMMEDIATE;
    bool has_invalidated = request->last_traits & WIRE_HAS_IETH;
    struct verbs_completion completion = {
        .qp = qp,
        .wc = {.wr_id = posted->origin.wr_id,
               .status = (enum ibtwin_wc_status)request->status,
               .opcode = request->last_traits & WIRE_IS_WRITE ? IBTWIN_WC_RECV_RDMA_WITH_IMM
                                                              : IBTWIN_WC_RECV,
               .byte_len = request->status == WC_SUCCESS ? request->byte_len : 0,
               .imm_data = has_immediate ? request->immediate : 0,
               .invalidated_rkey = has_invalidated ? request->immediate : 0,
               .qp_num = hca_qp->core.number,
               .src_qp = posted->source_qp,
               .wc_flags = (posted->has_grh ? IBTWIN_WC_GRH : 0U) |
                           (has_immediate ? IBTWIN_WC_WITH_IMM : 0U) |
                           (has_invalidated ? IBTWIN_WC_WITH_INV : 0U),
               .slid = hca_visible_lid(hca_qp->hca, posted->source.dlid),
               .sl = posted->source.sl,
               .dlid_path_bits = posted->source.source_bits},
        .origin = posted->origin,
        .posted_ps = posted->posted_ps,
        .is_visible = true,
        .receive_watch = posted->watch,
    };
    cq_complete(qp->init.recv_cq, &completion, 0, request->solicited);
    free(posted);
}

void receive_queue_flush(struct ibtwin_qp *qp)
{
    while (qp->receives.first) {
        struct posted_receive *posted = take_first(&qp->receives);
        posted->core.status = WC_WR_FLUSH_ERR;
        receive_queue_complete(qp->hca_qp, &posted->core);
    }
}

void receive_discard(struct verbs_device *device, struct posted_receive *posted)
{
    device->commons->listener->receive_retired(device,
                                               &(struct retired_receive){.watch = posted->watch});
    free(posted);
}

void receive_queue_discard(struct receive_queue *queue)
{
    while (queue->first)
        receive_discard(queue->pd->object.device, take_first(queue));
    queue->used_slots = 0;
}

enum ibtwin_status verbs_create_srq(struct verbs_call *call, struct ibtwin_pd *pd,
                                    const struct ibtwin_srq_attr *attr, struct ibtwin_srq **srq)
{
    const struct hca_profile *profile = call->device->hca->profile;
    TRY(object_check(call, pd, "PD"));
    TRY(check_limit(call, "max_wr", attr->max_wr, 0, profile->max_qp_wr));
    TRY(check_limit(call, "max_sge", attr->max_sge, 0, profile->max_sge));
    TRY(check_limit(call, "srq_limit", attr->srq_limit, 0, attr->max_wr));
    *srq = object_create(call, sizeof **srq);
    if (!*srq)
        return verbs_out_of_memory(call);
    (*srq)->queue =
        (struct receive_queue){.pd = pd, .max_wr = attr->max_wr, .max_sge = attr->max_sge};
    (*srq)->limit = attr->srq_limit;
    (*srq)->next = call->device->srqs;
    call->device->srqs = *srq;
    pd->object.users++;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_destroy_srq(struct verbs_call *call, struct ibtwin_srq *srq)
{
    TRY(object_destroy(call, srq, "SRQ", "QPs"));
    receive_queue_discard(&srq->queue);
    srq->queue.pd->object.users--;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_modify_srq(struct verbs_call *call, struct ibtwin_srq *srq, uint32_t limit)
{
    TRY(object_check(call, srq, "SRQ"));
    TRY(check_limit(call, "srq_limit", limit, 0, srq->queue.max_wr));
    srq->limit = limit;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_query_srq(struct verbs_call *call, struct ibtwin_srq *srq,
                                   struct ibtwin_srq_attr *attr)
{
    TRY(object_check(call, srq, "SRQ"));
    *attr = (struct ibtwin_srq_attr){srq->queue.max_wr, srq->queue.max_sge, srq->limit};
    return IBTWIN_OK;
}

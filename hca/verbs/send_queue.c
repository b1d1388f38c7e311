/* Posting sends, and turning finished ones into completions. */
#include <inttypes.h>
#include <stdlib.h>

#include "hca/verbs/internal.h"
#include "hca/wc_opcode.h"

static const struct finding_kind send_queue_full = {
    "send_queue_full", SEVERITY_ERROR,
    "A send slot is freed only when its own or a later completion is polled. Signal and poll at "
    "least one send in every max_send_wr, or raise max_send_wr."};
static const struct finding_kind send_before_rts = {"send_before_rts", SEVERITY_WARNING,
                                                    "Bring the QP to RTS before posting sends."};

_Static_assert((int)WR_SEND_WITH_INV == IBTWIN_WR_SEND_WITH_INV &&
                   (int)WR_BIND_MW == IBTWIN_WR_BIND_MW &&
                   (int)WC_RNR_RETRY_EXC_ERR == IBTWIN_WC_RNR_RETRY_EXC_ERR,
               "opcodes and statuses pass between the core and the verbs as they are");

enum ibtwin_status buffer_list_check(struct verbs_call *call, const struct ibtwin_sge *entries,
                                     uint32_t count, uint32_t max_sge)
{
    if (count > max_sge)
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "the list has %u entries, but the queue was made for %u", count,
                            max_sge);
    return count && !entries ? verbs_refuse(call, IBTWIN_EINVAL, "sg_list is NULL") : IBTWIN_OK;
}

static uint64_t total_bytes(const struct ibtwin_sge *entries, uint32_t count)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += entries[i].length;
    return bytes;
}

uint32_t buffer_list_copy(struct buffer_list *list, struct ibtwin_sge *room,
                          const struct ibtwin_sge *entries, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        room[i] = entries[i];
    *list = (struct buffer_list){count, room};
    return (uint32_t)min_u64(total_bytes(entries, count), UINT32_MAX);
}

static uint32_t sge_count(const struct ibtwin_send_wr *wr)
{
    return wr_opcodes[wr->opcode].traits & WR_IS_LOCAL ? 0 : wr->num_sge;
}

/* Any other request on a UD QP fails in its turn, and needs no address. */
static bool is_datagram(const struct ibtwin_qp *qp, const struct ibtwin_send_wr *wr)
{
    uint32_t traits = wr_opcodes[wr->opcode].traits;
    if (qp->init.qp_type == IBTWIN_QPT_RD)
        return wr->ud.ah && !(traits & WR_IS_LOCAL);
    return qp->init.qp_type == IBTWIN_QPT_UD && traits & WR_USES_RECEIVE && !(traits & WR_IS_WRITE);
}

static enum ibtwin_status check_inline(struct verbs_call *call, const struct ibtwin_qp *qp,
                                       const struct ibtwin_send_wr *wr)
{
    if (!(wr_opcodes[wr->opcode].traits & WR_CARRIES_PAYLOAD))
        return verbs_refuse(call, IBTWIN_EINVAL, "only a Send or a Write can be inline");
    uint64_t bytes = total_bytes(wr->sg_list, wr->num_sge);
    if (bytes > qp->init.cap.max_inline_data)
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "%" PRIu64 " bytes are inline, but max_inline_data is %u", bytes,
                            qp->init.cap.max_inline_data);
    for (uint32_t i = 0; i < wr->num_sge; i++)
        TRY(verbs_check_range(call, wr->sg_list[i].addr, wr->sg_list[i].length));
    return IBTWIN_OK;
}

static enum ibtwin_status check_request(struct verbs_call *call, const struct ibtwin_qp *qp,
                                        const struct ibtwin_send_wr *wr,
                                        enum ibtwin_mw_type window_type)
{
    const struct hca_qp *hca_qp = qp->hca_qp;
    TRY(check_limit(call, "opcode", wr->opcode, 0, WR_OPCODE_COUNT - 1));
    TRY(check_limit(call, "send_flags", wr->send_flags, 0, 2 * IBTWIN_SEND_INLINE - 1));
    if (qp->sends_posted - qp->sends_retired >= qp->init.cap.max_send_wr) {
        call->finding = &send_queue_full;
        return verbs_refuse(
            call, IBTWIN_ENOMEM,
            "all %u send slots of %s are taken, %" PRIu64 " of them by requests that have finished",
            qp->init.cap.max_send_wr, hca_qp->name, qp->sends_finished - qp->sends_retired);
    }
    TRY(buffer_list_check(call, wr->sg_list, sge_count(wr), qp->init.cap.max_send_sge));
    if (wr->send_flags & IBTWIN_SEND_INLINE)
        TRY(check_inline(call, qp, wr));
    uint32_t traits = wr_opcodes[wr->opcode].traits;
    if (is_datagram(qp, wr))
        TRY(object_check(call, wr->ud.ah, "address handle"));
    if (wr->opcode == IBTWIN_WR_BIND_MW)
        TRY(window_check_bind(call, wr, window_type));
    if (hca_qp->core.service == WIRE_RD)
        TRY(check_limit(call, "ee_context", wr->ee_context, 0, PSN_MASK));
    if (wire_is_reliable(hca_qp->core.service) && hca_qp->core.state == QP_RTS &&
        traits & WR_IS_ANSWERED && !qp->attr.max_rd_atomic &&
        hca_qp->hca->profile->depth_zero == DEPTH_ZERO_REFUSES)
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "max_rd_atomic is 0, so it takes no Read or atomic");
    return IBTWIN_OK;
}

static struct hca_send translate(const struct verbs_call *call, const struct ibtwin_qp *qp,
                                 const struct ibtwin_send_wr *wr)
{
    bool swaps = wr->opcode == IBTWIN_WR_ATOMIC_CMP_AND_SWP;
    bool invalidates = wr->opcode == IBTWIN_WR_LOCAL_INV || wr->opcode == IBTWIN_WR_SEND_WITH_INV;
    struct hca_send send = {
        .core = {.opcode = (enum wr_opcode)wr->opcode,
                 .fence = wr->send_flags & IBTWIN_SEND_FENCE,
                 .solicited = wr->send_flags & IBTWIN_SEND_SOLICITED,
                 .immediate = invalidates ? wr->invalidate_rkey : wr->imm_data,
                 .remote_address = wr->remote_addr,
                 .rkey = wr->rkey,
                 .swap_add = swaps ? wr->swap : wr->compare_add,
                 .compare = swaps ? wr->compare_add : 0,
                 .remote_qp = wr->ud.remote_qpn & PSN_MASK,
                 .remote_qkey = wr->ud.remote_qkey},
        .origin = call->origin,
        .is_inline = wr->send_flags & IBTWIN_SEND_INLINE,
    };
    send.origin.wr_id = wr->wr_id;
    if (is_datagram(qp, wr) && wr->ud.ah) {
        send.address = wr->ud.ah->address;
        send.grh = wr->ud.ah->grh;
        send.packet_delay = wr->ud.ah->packet_delay;
    } else if (qp->init.qp_type == IBTWIN_QPT_RD) {
        send.address = qp->own_peer;
        send.packet_delay = qp->attr.ah_attr.inter_packet_delay;
        send.core.remote_qp = qp->attr.dest_qp_num;
        send.core.remote_qkey = qp->attr.qkey;
    }
    if (qp->init.qp_type == IBTWIN_QPT_RD)
        send.ee_context = wr->ee_context;
    return send;
}

/* The processor copies it during the post, so no key is needed and the buffer is free at once. */
static void copy_inline(const struct verbs_device *device, struct posted_send *posted)
{
    uint8_t *into = (uint8_t *)(posted->room + posted->buffers.count);
    posted->inline_bytes = into;
    for (uint32_t i = 0; i < posted->buffers.count; into += posted->room[i++].length)
        device->memory.memory.read(&device->memory.memory, posted->room[i].addr, into,
                                   posted->room[i].length);
}

static enum ibtwin_status post_one(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_send_wr *wr, enum ibtwin_mw_type window_type,
                                   uint32_t chain_length)
{
    TRY(check_request(call, qp, wr, window_type));
    struct hca_qp *hca_qp = qp->hca_qp;
    if (hca_qp->core.state < QP_RTS) {
        /* The standard has the post fail. Most hardware takes it, and nothing ever comes of it. */
        bool refuses = hca_qp->hca->profile->refuse_early_sends;
        call->finding = refuses ? NULL : &send_before_rts;
        return verbs_refuse(call, refuses ? IBTWIN_EINVAL : IBTWIN_OK, "%s is in %s%s",
                            hca_qp->name, ibtwin_qp_state_str(hca_qp->core.state),
                            refuses ? ", not RTS" : ", so the request is accepted and lost");
    }
    uint32_t count = sge_count(wr);
    bool is_inline = wr->send_flags & IBTWIN_SEND_INLINE;
    struct posted_send *posted = malloc(sizeof *posted + count * sizeof *posted->room +
                                        (is_inline ? total_bytes(wr->sg_list, count) : 0));
    if (!posted)
        return verbs_out_of_memory(call);
    *posted = (struct posted_send){
        .send = translate(call, qp, wr),
        .number = qp->sends_posted + 1,
        .posted_ps = hca_qp->hca->kernel->now_ps,
        .is_signaled = qp->init.sq_sig_all || wr->send_flags & IBTWIN_SEND_SIGNALED,
    };
    posted->send.core.bytes = buffer_list_copy(&posted->buffers, posted->room, wr->sg_list, count);
    if (is_inline)
        copy_inline(call->device, posted);
    if (posted->send.packet_delay && !hca_qp_extras(hca_qp)) {
        free(posted);
        return verbs_out_of_memory(call);
    }
    if (wr->opcode == IBTWIN_WR_BIND_MW)
        window_prepare_bind(call, posted, wr);
    qp->sends_posted++;
    call->device->commons->listener->send_posted(qp, posted);
    hca_post_send(hca_qp, &posted->send, chain_length);
    return IBTWIN_OK;
}

static enum ibtwin_status post_chain(struct verbs_call *call, struct ibtwin_qp *qp,
                                     const struct ibtwin_send_wr **wr,
                                     enum ibtwin_mw_type window_type)
{
    TRY(object_check(call, qp, "QP"));
    enum ibtwin_status status = IBTWIN_OK;
    /* The adapter asks only whether there is more than one, and a chain may be a loop. */
    uint32_t length = *wr && (*wr)->next ? 2 : 1;
    while (*wr && (status = post_one(call, qp, *wr, window_type, length)) == IBTWIN_OK)
        *wr = (*wr)->next;
    hca_settle(qp->hca_qp);
    return status;
}

enum ibtwin_status verbs_post_send(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_send_wr *wr,
                                   const struct ibtwin_send_wr **bad_wr)
{
    enum ibtwin_status status = post_chain(call, qp, &wr, IBTWIN_MW_TYPE_2);
    if (bad_wr)
        *bad_wr = wr;
    return status;
}

enum ibtwin_status verbs_check_sends(struct verbs_call *call, const struct ibtwin_qp *qp,
                                     const struct ibtwin_send_wr *wr, uint32_t batch_count)
{
    TRY(object_check(call, qp, "QP"));
    for (; wr; wr = wr->next)
        TRY(check_request(call, qp, wr, IBTWIN_MW_TYPE_2));
    uint32_t room = qp->init.cap.max_send_wr - (uint32_t)(qp->sends_posted - qp->sends_retired);
    if (batch_count > room)
        return verbs_refuse(call, IBTWIN_ENOMEM,
                            "the batch has %u requests, but %s has room for only %u", batch_count,
                            qp->hca_qp->name, room);
    return IBTWIN_OK;
}

enum ibtwin_status verbs_bind_mw(struct verbs_call *call, struct ibtwin_qp *qp,
                                 struct ibtwin_mw *mw, const struct ibtwin_mw_bind *bind)
{
    const struct ibtwin_send_wr *wr =
        &(struct ibtwin_send_wr){.wr_id = bind->wr_id,
                                 .opcode = IBTWIN_WR_BIND_MW,
                                 .send_flags = bind->send_flags,
                                 .bind_mw = {.mw = mw, .bind_info = bind->bind_info}};
    return post_chain(call, qp, &wr, IBTWIN_MW_TYPE_1);
}

void send_queue_complete(struct hca_qp *hca_qp, struct hca_send *request)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    struct posted_send *posted = CONTAINER_OF(request, struct posted_send, send);
    struct verbs_completion completion = {
        .qp = qp,
        .wc = {.wr_id = request->origin.wr_id,
               .status = (enum ibtwin_wc_status)request->core.status,
               .opcode = wc_opcode_of(request->core.opcode),
               .byte_len = request->core.status == WC_SUCCESS ? request->core.bytes : 0,
               .qp_num = hca_qp->core.number},
        .request = request,
        .origin = request->origin,
        .posted_ps = posted->posted_ps,
        .is_visible = posted->is_signaled,
    };
    qp->sends_finished = posted->number;
    cq_complete(qp->init.send_cq, &completion, posted->number, false);
    free(posted);
}

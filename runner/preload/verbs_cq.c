/* Completion queues, with both ways to poll them. */
#include <endian.h>
#include <stdlib.h>
#include <time.h>

#include "runner/preload/verbs.h"

static struct stand_in_cq *cq_of(struct ibv_cq_ex *cq)
{
    return (struct stand_in_cq *)cq;
}

static struct stand_in_cq *make_cq(struct ibv_context *context, uint32_t cqe, void *cq_context,
                                   struct ibv_comp_channel *channel, uint32_t comp_vector)
{
    if (comp_vector >= (uint32_t)context->num_comp_vectors)
        return verbs_fail(
            verbs_reject("ibv_create_cq", EINVAL, "comp_vector must be 0, the only one"));
    struct stand_in_cq *cq = calloc(1, sizeof *cq);
    if (!cq)
        return NULL;
    cq->ex = (struct ibv_cq_ex){
        .context = context, .channel = channel, .cq_context = cq_context, .cqe = (int)cqe};
    struct verbs_request request = {
        .handle = verbs_context_of(context)->handle,
        .cq = {cqe, channel ? ((struct stand_in_channel *)channel)->handle : 0}};
    cq = verbs_make("ibv_create_cq", VERBS_MAKE_CQ, request, cq, &cq->ex.handle, NULL);
    if (cq && channel)
        channel->refcnt++;
    return cq;
}

STAND_IN struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                                      struct ibv_comp_channel *channel, int comp_vector)
{
    return (struct ibv_cq *)make_cq(context, (uint32_t)cqe, cq_context, channel,
                                    (uint32_t)comp_vector);
}

STAND_IN int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    struct verbs_request request = {.handle = cq->handle, .number = (uint32_t)cqe};
    int error = verbs_status(verbs_ask(__func__, VERBS_RESIZE_CQ, request, NULL, 0));
    if (!error)
        cq->cqe = cqe;
    return error;
}

STAND_IN int ibv_destroy_cq(struct ibv_cq *cq)
{
    struct ibv_comp_channel *channel = cq->channel;
    int error = verbs_destroy(__func__, cq->handle, cq, &((struct stand_in_cq *)cq)->events);
    if (!error && channel)
        channel->refcnt--;
    return error;
}

/* Without a channel the event would go nowhere, and hardware takes the call. */
static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    struct verbs_request request = {.handle = cq->handle, .number = solicited_only != 0};
    return cq->channel
               ? verbs_status(verbs_ask("ibv_req_notify_cq", VERBS_ARM_CQ, request, NULL, 0))
               : 0;
}

static struct ibv_wc translate(const struct ibtwin_wc *wc)
{
    return (struct ibv_wc){.wr_id = wc->wr_id,
                           .status = (enum ibv_wc_status)wc->status,
                           .opcode = (enum ibv_wc_opcode)wc->opcode,
                           .byte_len = wc->byte_len,
                           .imm_data = wc->wc_flags & IBV_WC_WITH_INV ? wc->invalidated_rkey
                                                                      : htobe32(wc->imm_data),
                           .qp_num = wc->qp_num,
                           .src_qp = wc->src_qp,
                           .wc_flags = wc->wc_flags,
                           .slid = wc->slid,
                           .sl = wc->sl,
                           .dlid_path_bits = wc->dlid_path_bits};
}

void verbs_grant_polls(struct ibv_cq *cq, uint64_t count)
{
    struct stand_in_cq *whole = (struct stand_in_cq *)cq;
    whole->free_polls = count;
    whole->free_at_call = verbs_call_count;
    whole->free_at_ps = virtual_now_ps();
    whole->has_used_free_poll = false;
}

/* Gives how many it took, or a negated errno. */
static int take(const char *name, struct stand_in_cq *cq, struct verbs_poll poll, struct ibv_wc *wc,
                uint64_t *first_ps)
{
    bool is_unchanged = cq->free_at_call == verbs_call_count && cq->free_at_ps == virtual_now_ps();
    if (is_unchanged && cq->free_polls) {
        cq->free_polls--;
        cq->has_used_free_poll = !poll.is_continued;
        return 0;
    }
    poll.is_repeated = is_unchanged && cq->has_used_free_poll;
    struct verbs_polled polled;
    int count = (int)verbs_call(name, VERBS_POLL, &poll, sizeof poll, &polled, sizeof polled);
    if (count < 0)
        return count;
    for (int i = 0; i < count; i++)
        wc[i] = translate(&polled.wc[i]);
    if (first_ps)
        *first_ps = polled.first_ps;
    verbs_call_count += count > 0;
    verbs_grant_polls((struct ibv_cq *)cq, polled.free_polls);
    return count;
}

static int poll_cq(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc)
{
    int total = 0;
    for (int count = VERBS_POLL_MOST; count == VERBS_POLL_MOST && total < num_entries;
         total += count) {
        int capacity =
            num_entries - total < VERBS_POLL_MOST ? num_entries - total : VERBS_POLL_MOST;
        count = take("ibv_poll_cq", (struct stand_in_cq *)cq,
                     (struct verbs_poll){cq->handle, (uint32_t)capacity, total > 0, false},
                     wc + total, NULL);
        if (count < 0)
            return total ? total : count;
    }
    return total;
}

static int advance(const char *name, struct ibv_cq_ex *cq, bool is_continued)
{
    struct ibv_wc wc = {0};
    uint64_t visible_ps = 0;
    int count = take(name, cq_of(cq), (struct verbs_poll){cq->handle, 1, is_continued, false}, &wc,
                     &visible_ps);
    if (count <= 0)
        return count ? -count : ENOENT;
    if (!is_continued)
        verbs_lock(name, &cq_of(cq)->poll_lock);
    cq_of(cq)->current = wc;
    cq_of(cq)->current_ps = visible_ps;
    cq->status = wc.status;
    cq->wr_id = wc.wr_id;
    return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    if (attr && attr->comp_mask)
        return EINVAL;
    /* It waits its turn, but holds no lock during an empty poll, which may take long. */
    verbs_lock("ibv_start_poll", &cq_of(cq)->poll_lock);
    pthread_mutex_unlock(&cq_of(cq)->poll_lock);
    return advance("ibv_start_poll", cq, false);
}

static int next_poll(struct ibv_cq_ex *cq)
{
    return advance("ibv_next_poll", cq, true);
}

static void end_poll(struct ibv_cq_ex *cq)
{
    pthread_mutex_unlock(&cq_of(cq)->poll_lock);
}

#define READER(type, member)                                                                       \
    static type read_##member(struct ibv_cq_ex *cq)                                                \
    {                                                                                              \
        return cq_of(cq)->current.member;                                                          \
    }
READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned int, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

static uint64_t read_completion_ts(struct ibv_cq_ex *cq)
{
    return cq_of(cq)->current_ps / VERBS_PS_PER_NS;
}

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *cq)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * VERBS_NS_PER_S + (uint64_t)now.tv_nsec -
           virtual_now_ps() / VERBS_PS_PER_NS + read_completion_ts(cq);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    uint64_t known = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
                     IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
    if (attr->wc_flags & ~known)
        return verbs_fail(
            refuse_unsupported("ibv_create_cq_ex with VLANs, flow tags or tag matching"));
    if (attr->comp_mask & ~(uint32_t)(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD) ||
        (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD &&
         !verbs_is_parent_domain(attr->parent_domain)))
        return verbs_fail(EINVAL);
    if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS &&
        attr->flags & ~(uint32_t)IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
        return verbs_fail(refuse_unsupported("ibv_create_cq_ex with IGNORE_OVERRUN"));
    struct ibv_cq_ex *cq = (struct ibv_cq_ex *)make_cq(context, attr->cqe, attr->cq_context,
                                                       attr->channel, attr->comp_vector);
    if (!cq)
        return NULL;
    cq_of(cq)->poll_lock = VERBS_UNLOCKED;
    cq->start_poll = start_poll;
    cq->next_poll = next_poll;
    cq->end_poll = end_poll;
    cq->read_opcode = read_opcode;
    cq->read_vendor_err = read_vendor_err;
    cq->read_byte_len = read_byte_len;
    cq->read_imm_data = read_imm_data;
    cq->read_qp_num = read_qp_num;
    cq->read_src_qp = read_src_qp;
    cq->read_wc_flags = read_wc_flags;
    cq->read_slid = read_slid;
    cq->read_sl = read_sl;
    cq->read_dlid_path_bits = read_dlid_path_bits;
    cq->read_completion_ts = read_completion_ts;
    cq->read_completion_wallclock_ns = read_completion_wallclock_ns;
    return cq;
}

void verbs_offer_cqs(struct verbs_context *verbs)
{
    verbs->context.ops.poll_cq = poll_cq;
    verbs->context.ops.req_notify_cq = req_notify_cq;
    verbs->create_cq_ex = create_cq_ex;
}

/* Posting. A chain of requests goes in as few messages as hold it. */
#include <endian.h>
#include <string.h>

#include "runner/preload/verbs.h"

struct packer {
    size_t bytes;
    struct verbs_chain chain;
};

_Static_assert(sizeof(struct ibv_sge) == sizeof(struct ibtwin_sge), "lists are copied as they are");

static void pack_for(struct packer *packer, uint32_t handle)
{
    packer->bytes = 0;
    packer->chain.handle = handle;
    packer->chain.count = packer->chain.batch_count = 0;
}

/* False if it is full. A list that no queue takes is left out, and the simulator refuses it. */
static bool pack(struct packer *packer, struct verbs_work work, const struct ibv_sge *list)
{
    size_t list_bytes = work.sge_count <= IBTWIN_MAX_SGE ? work.sge_count * sizeof *list : 0;
    if (packer->chain.count == VERBS_CHAIN_MOST_WORK ||
        packer->bytes + sizeof work + list_bytes > VERBS_CHAIN_BYTES)
        return false;
    memcpy(packer->chain.work + packer->bytes, &work, sizeof work);
    if (list_bytes)
        memcpy(packer->chain.work + packer->bytes + sizeof work, list, list_bytes);
    packer->bytes += sizeof work + list_bytes;
    packer->chain.count++;
    return true;
}

static int hand_over(const char *name, enum verbs_operation operation, const struct packer *packer,
                     struct verbs_posted *posted)
{
    *posted = (struct verbs_posted){0};
    return verbs_status(verbs_call(name, operation, &packer->chain,
                                   offsetof(struct verbs_chain, work) + packer->bytes, posted,
                                   sizeof *posted));
}

static void describe_bind(struct verbs_work *work, const struct ibv_mw *mw,
                          const struct ibv_mw_bind_info *info)
{
    work->sge_count = 0;
    work->object = mw ? mw->handle : 0;
    work->region = info->mr ? info->mr->handle : 0;
    work->access = info->mw_access_flags;
    work->remote_address = info->addr;
    work->compare_add = info->length;
}

static struct verbs_work describe_send(const struct ibv_qp *qp, const struct ibv_send_wr *wr)
{
    struct verbs_work work = {.wr_id = wr->wr_id,
                              .opcode = wr->opcode,
                              .flags = wr->send_flags,
                              .sge_count = (uint32_t)wr->num_sge,
                              .immediate = be32toh(wr->imm_data),
                              .rkey = wr->wr.rdma.rkey,
                              .remote_address = wr->wr.rdma.remote_addr};
    switch (wr->opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV:
        if (wr->opcode == IBV_WR_SEND_WITH_INV)
            work.immediate = wr->invalidate_rkey;
        work.object = qp->qp_type == IBV_QPT_UD && wr->wr.ud.ah ? wr->wr.ud.ah->handle : 0;
        work.remote_address = wr->wr.ud.remote_qpn;
        work.rkey = wr->wr.ud.remote_qkey;
        return work;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        work.rkey = wr->wr.atomic.rkey;
        work.compare_add = wr->wr.atomic.compare_add;
        work.swap = wr->wr.atomic.swap;
        break;
    case IBV_WR_LOCAL_INV:
        work.immediate = wr->invalidate_rkey;
        work.sge_count = 0;
        break;
    case IBV_WR_BIND_MW:
        work.rkey = wr->bind_mw.rkey;
        describe_bind(&work, wr->bind_mw.mw, &wr->bind_mw.bind_info);
        break;
    default:
        break;
    }
    return work;
}

/* A thread that does nothing but try again makes no room, and may hang. */
static void note_failure(const char *name, struct repetition *repetition, int error)
{
    static const uint64_t patience_ps = 60000 * IBTWIN_MS;
    if (verbs_note_repetition(repetition) >= patience_ps && error == ENOMEM)
        verbs_ask(name, VERBS_AWAIT_ROOM, (struct verbs_request){0}, NULL, 0);
}

/* Gives the first request that did not fit. */
static const struct ibv_send_wr *pack_sends(struct packer *packer, const struct ibv_qp *qp,
                                            const struct ibv_send_wr *wr, uint32_t batch_count)
{
    pack_for(packer, qp->handle);
    packer->chain.batch_count = batch_count;
    while (wr && pack(packer, describe_send(qp, wr), wr->sg_list))
        wr = wr->next;
    return wr;
}

int verbs_post_send(const char *name, struct ibv_qp *qp, struct ibv_send_wr *wr,
                    struct ibv_send_wr **bad_wr, uint32_t batch_count)
{
    struct packer packer;
    struct verbs_posted posted;
    int error = 0;
    /* A batch's first part is checked as it is posted, and the others before that. */
    const struct ibv_send_wr *rest = batch_count ? pack_sends(&packer, qp, wr, 0) : NULL;
    while (rest && !error) {
        rest = pack_sends(&packer, qp, rest, batch_count);
        error = hand_over(name, VERBS_CHECK_BATCH, &packer, &posted);
    }
    for (; wr && !error; batch_count = 0) {
        pack_sends(&packer, qp, wr, batch_count);
        error = hand_over(name, VERBS_POST_SEND, &packer, &posted);
        verbs_grant_polls(qp->send_cq, posted.is_cq_empty);
        for (; wr && posted.count; posted.count--)
            wr = wr->next;
    }
    if (error)
        note_failure(name, &((struct stand_in_qp *)qp)->repetition, error);
    if (error && bad_wr)
        *bad_wr = wr;
    return error;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    struct stand_in_qp *whole = (struct stand_in_qp *)qp;
    if (whole->batch)
        verbs_lock("ibv_post_send", &whole->batch_lock);
    int error = verbs_post_send("ibv_post_send", qp, wr, bad_wr, 0);
    if (whole->batch)
        pthread_mutex_unlock(&whole->batch_lock);
    return error;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
    struct packer packer;
    struct verbs_posted posted;
    struct verbs_work work = {.wr_id = bind->wr_id, .flags = bind->send_flags};
    describe_bind(&work, mw, &bind->bind_info);
    pack_for(&packer, qp->handle);
    pack(&packer, work, &(const struct ibv_sge){0});
    int error = hand_over("ibv_bind_mw", VERBS_BIND_MW, &packer, &posted);
    if (!error)
        mw->rkey = posted.rkey;
    return error;
}

static int post_receives(const char *name, uint32_t handle, struct repetition *repetition,
                         struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    struct packer packer;
    struct verbs_posted posted;
    int error = 0;
    while (wr && !error) {
        pack_for(&packer, handle);
        const struct ibv_recv_wr *next = wr;
        while (next &&
               pack(&packer,
                    (struct verbs_work){.wr_id = next->wr_id, .sge_count = (uint32_t)next->num_sge},
                    next->sg_list))
            next = next->next;
        error = hand_over(name, VERBS_POST_RECV, &packer, &posted);
        for (; wr && posted.count; posted.count--)
            wr = wr->next;
    }
    if (error)
        note_failure(name, repetition, error);
    if (error && bad_wr)
        *bad_wr = wr;
    return error;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    return post_receives("ibv_post_recv", qp->handle, &((struct stand_in_qp *)qp)->repetition, wr,
                         bad_wr);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    return post_receives("ibv_post_srq_recv", srq->handle,
                         &((struct stand_in_srq *)srq)->repetition, wr, bad_wr);
}

void verbs_offer_posts(struct verbs_context *verbs)
{
    verbs->context.ops.post_send = post_send;
    verbs->context.ops.bind_mw = bind_mw;
    verbs->context.ops.post_recv = post_recv;
    verbs->context.ops.post_srq_recv = post_srq_recv;
}

/* ibv_wr_*(): requests are gathered from ibv_wr_start() on, and posted as one chain at the end. */
#include <stdlib.h>
#include <string.h>

#include "runner/preload/verbs.h"

/* After each comes room for the QP's longest list, and then for its inline data. */
struct batch_entry {
    struct ibv_send_wr wr;
    struct ibv_sge list[];
};

struct work_batch {
    uint8_t *entries;
    size_t list_bytes, entry_bytes;
    uint32_t count, capacity;
    int error; /* the first, which ibv_wr_complete() gives */
    const char *reason;
    struct ibv_send_wr spoiled; /* takes what is set after an error */
};

static struct stand_in_qp *qp_of(struct ibv_qp_ex *qp)
{
    return (struct stand_in_qp *)qp;
}

static struct batch_entry *entry_at(const struct work_batch *batch, uint32_t index)
{
    return (void *)(batch->entries + index * batch->entry_bytes);
}

static void spoil(struct work_batch *batch, int error, const char *reason)
{
    if (batch->error)
        return;
    batch->error = error;
    batch->reason = reason;
}

/* NULL after an error. */
static struct batch_entry *latest(struct ibv_qp_ex *qp)
{
    struct work_batch *batch = qp_of(qp)->batch;
    if (!batch->count)
        spoil(batch, EINVAL, "data or an address was set before any request was begun");
    return batch->error ? NULL : entry_at(batch, batch->count - 1);
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode)
{
    struct work_batch *batch = qp_of(qp)->batch;
    if (batch->count == batch->capacity && batch->count < qp_of(qp)->cap.max_send_wr) {
        uint8_t *entries = realloc(batch->entries, (2 * batch->capacity + 1) * batch->entry_bytes);
        if (entries) {
            batch->entries = entries;
            batch->capacity = 2 * batch->capacity + 1;
        }
    }
    if (batch->count == qp_of(qp)->cap.max_send_wr)
        spoil(batch, ENOMEM, "the batch has more requests than max_send_wr");
    if (batch->count == batch->capacity)
        spoil(batch, ENOMEM, "the process is out of memory");
    struct ibv_send_wr *wr = batch->error ? &batch->spoiled : &entry_at(batch, batch->count++)->wr;
    /* Whether it is inline is decided by how its data is set. */
    *wr = (struct ibv_send_wr){.wr_id = qp->wr_id,
                               .opcode = opcode,
                               .send_flags = qp->wr_flags & ~(unsigned int)IBV_SEND_INLINE};
    return wr;
}

static struct ibv_send_wr *begin_rdma(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
                                      uint32_t rkey, uint64_t remote_addr)
{
    struct ibv_send_wr *wr = begin(qp, opcode);
    wr->wr.rdma.rkey = rkey;
    wr->wr.rdma.remote_addr = remote_addr;
    return wr;
}

static struct ibv_send_wr *begin_atomic(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
                                        uint32_t rkey, uint64_t remote_addr, uint64_t compare_add)
{
    struct ibv_send_wr *wr = begin(qp, opcode);
    wr->wr.atomic.rkey = rkey;
    wr->wr.atomic.remote_addr = remote_addr;
    wr->wr.atomic.compare_add = compare_add;
    return wr;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr,
                              uint64_t compare, uint64_t swap)
{
    begin_atomic(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, remote_addr, compare)->wr.atomic.swap = swap;
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr,
                                uint64_t add)
{
    begin_atomic(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, remote_addr, add);
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
                       const struct ibv_mw_bind_info *bind_info)
{
    struct ibv_send_wr *wr = begin(qp, IBV_WR_BIND_MW);
    wr->bind_mw.mw = mw;
    wr->bind_mw.rkey = rkey;
    wr->bind_mw.bind_info = *bind_info;
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t invalidate_rkey)
{
    begin(qp, IBV_WR_LOCAL_INV)->invalidate_rkey = invalidate_rkey;
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr)
{
    begin_rdma(qp, IBV_WR_RDMA_READ, rkey, remote_addr);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr)
{
    begin_rdma(qp, IBV_WR_RDMA_WRITE, rkey, remote_addr);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr,
                              __be32 imm_data)
{
    begin_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, remote_addr)->imm_data = imm_data;
}

static void wr_send(struct ibv_qp_ex *qp)
{
    begin(qp, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 imm_data)
{
    begin(qp, IBV_WR_SEND_WITH_IMM)->imm_data = imm_data;
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t invalidate_rkey)
{
    begin(qp, IBV_WR_SEND_WITH_INV)->invalidate_rkey = invalidate_rkey;
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t remote_qpn,
                           uint32_t remote_qkey)
{
    struct batch_entry *entry = latest(qp);
    if (!entry)
        return;
    entry->wr.wr.ud.ah = ah;
    entry->wr.wr.ud.remote_qpn = remote_qpn;
    entry->wr.wr.ud.remote_qkey = remote_qkey;
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t num_sge, const struct ibv_sge *sg_list)
{
    if (num_sge > qp_of(qp)->cap.max_send_sge)
        spoil(qp_of(qp)->batch, ENOMEM, "a list has more entries than max_send_sge");
    struct batch_entry *entry = latest(qp);
    for (size_t i = 0; entry && i < num_sge; i++)
        entry->list[i] = sg_list[i];
    if (entry)
        entry->wr.num_sge = (int)num_sge;
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
    wr_set_sge_list(qp, 1, &(struct ibv_sge){addr, length, lkey});
}

static uint8_t *inline_room(const struct work_batch *batch, struct batch_entry *entry)
{
    return (uint8_t *)entry->list + batch->list_bytes;
}

/* The data is copied now, since its buffer is free when this returns. */
static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t num_buf,
                                    const struct ibv_data_buf *buf_list)
{
    uint32_t bytes = 0;
    for (size_t i = 0; i < num_buf; i++) {
        if (buf_list[i].length > qp_of(qp)->cap.max_inline_data - bytes)
            spoil(qp_of(qp)->batch, ENOMEM, "more bytes are inline than max_inline_data");
        struct batch_entry *entry = latest(qp);
        if (!entry)
            return;
        if (buf_list[i].length)
            memcpy(inline_room(qp_of(qp)->batch, entry) + bytes, buf_list[i].addr,
                   buf_list[i].length);
        bytes += (uint32_t)buf_list[i].length;
        entry->list[0] = (struct ibv_sge){.length = bytes};
        entry->wr.num_sge = 1;
        entry->wr.send_flags |= IBV_SEND_INLINE;
    }
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
    wr_set_inline_data_list(qp, 1, &(struct ibv_data_buf){addr, length});
}

static void wr_start(struct ibv_qp_ex *qp)
{
    verbs_lock("ibv_wr_start", &qp_of(qp)->batch_lock);
    qp_of(qp)->batch->count = 0;
    qp_of(qp)->batch->error = 0;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
    qp_of(qp)->batch->count = 0;
    pthread_mutex_unlock(&qp_of(qp)->batch_lock);
}

static int wr_complete(struct ibv_qp_ex *qp)
{
    struct work_batch *batch = qp_of(qp)->batch;
    /* Only now have the entries stopped moving. */
    for (uint32_t i = 0; i < batch->count; i++) {
        struct batch_entry *entry = entry_at(batch, i);
        entry->wr.next = i + 1 < batch->count ? &entry_at(batch, i + 1)->wr : NULL;
        entry->wr.sg_list = entry->list;
        if (entry->wr.send_flags & IBV_SEND_INLINE)
            entry->list[0].addr = (uintptr_t)inline_room(batch, entry);
    }
    int error = batch->error ? verbs_reject("ibv_wr_complete", batch->error, batch->reason) : 0;
    if (!error && batch->count)
        error = verbs_post_send("ibv_wr_complete", &qp->qp_base, &entry_at(batch, 0)->wr, NULL,
                                batch->count);
    wr_abort(qp);
    return error;
}

bool verbs_batch_create(struct stand_in_qp *qp)
{
    struct work_batch *batch = qp->batch = calloc(1, sizeof *batch);
    if (!batch)
        return false;
    qp->batch_lock = VERBS_UNLOCKED;
    batch->list_bytes = (qp->cap.max_send_sge + 1) * sizeof(struct ibv_sge);
    batch->entry_bytes = sizeof(struct batch_entry) + batch->list_bytes +
                         (qp->cap.max_inline_data / sizeof(uint64_t) + 1) * sizeof(uint64_t);
    struct ibv_qp_ex *ex = &qp->ex;
    ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
    ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
    ex->wr_bind_mw = wr_bind_mw;
    ex->wr_local_inv = wr_local_inv;
    ex->wr_rdma_read = wr_rdma_read;
    ex->wr_rdma_write = wr_rdma_write;
    ex->wr_rdma_write_imm = wr_rdma_write_imm;
    ex->wr_send = wr_send;
    ex->wr_send_imm = wr_send_imm;
    ex->wr_send_inv = wr_send_inv;
    ex->wr_set_ud_addr = wr_set_ud_addr;
    ex->wr_set_inline_data = wr_set_inline_data;
    ex->wr_set_inline_data_list = wr_set_inline_data_list;
    ex->wr_set_sge = wr_set_sge;
    ex->wr_set_sge_list = wr_set_sge_list;
    ex->wr_start = wr_start;
    ex->wr_complete = wr_complete;
    ex->wr_abort = wr_abort;
    return true;
}

void verbs_batch_free(struct work_batch *batch)
{
    if (batch)
        free(batch->entries);
    free(batch);
}

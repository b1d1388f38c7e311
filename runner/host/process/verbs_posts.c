/* Unpacks the chains of requests that a process posts. */
#include <errno.h>

#include "runner/host/process/verbs_state.h"

enum {
    /* Each sample costs two system calls, and a program that reuses buffers soon shows it. */
    MOST_SAMPLES = 4096,
};

struct unpacker {
    struct process_thread *thread;
    uint8_t *at, *end;
};

/* An empty one if the message is too short for a chain. */
static struct unpacker unpack(struct process_thread *thread, const struct call_body *body)
{
    struct verbs_chain *chain = body->bytes;
    uint8_t *end = (uint8_t *)chain + body->request_bytes;
    if (end < chain->work)
        chain->handle = chain->count = 0;
    chain->count = (uint32_t)min_u64(chain->count, VERBS_CHAIN_MOST_WORK);
    return (struct unpacker){thread, chain->work, end};
}

/* NULL at the end of the message. The list gets the host's addresses in place of the program's. */
static const struct verbs_work *next_work(struct unpacker *unpacker, const struct ibtwin_sge **list)
{
    struct verbs_work *work = (void *)unpacker->at;
    if (unpacker->end - unpacker->at < (ptrdiff_t)sizeof *work)
        return NULL;
    struct ibtwin_sge *entries = (void *)(work + 1);
    uint32_t count = work->sge_count <= IBTWIN_MAX_SGE ? work->sge_count : 0;
    if (unpacker->end - (uint8_t *)entries < (ptrdiff_t)(count * sizeof *entries))
        return NULL;
    const struct process *process = unpacker->thread->process;
    for (struct ibtwin_sge *entry = entries; entry < entries + count; entry++)
        entry->addr = work->flags & IBTWIN_SEND_INLINE
                          ? process->memory_base + entry->addr % IBTWIN_MAPPING_BYTES
                          : verbs_address_of(&process->host->verbs, entry->lkey, entry->addr);
    unpacker->at = (uint8_t *)(entries + count);
    *list = count ? entries : NULL;
    return work;
}

static struct ibtwin_send_wr translate(const struct process_thread *thread,
                                       const struct verbs_work *work, const struct ibtwin_sge *list)
{
    uint32_t flags = work->flags;
    /* Providers pass over the flag on a request that has no payload to copy. */
    if (work->opcode == IBTWIN_WR_LOCAL_INV || work->opcode == IBTWIN_WR_BIND_MW)
        flags &= ~(uint32_t)IBTWIN_SEND_INLINE;
    return (struct ibtwin_send_wr){
        .wr_id = work->wr_id,
        .sg_list = list,
        .num_sge = work->sge_count,
        .opcode = (enum ibtwin_wr_opcode)work->opcode,
        .send_flags = flags,
        .imm_data = work->immediate,
        .invalidate_rkey = work->immediate,
        .rkey = work->rkey,
        .remote_addr = work->remote_address,
        .compare_add = work->compare_add,
        .swap = work->swap,
        .ud = {held_object(thread, work->object, HELD_AH), (uint32_t)work->remote_address,
               work->rkey},
        .bind_mw = {held_object(thread, work->object, HELD_MW),
                    work->rkey,
                    {held_object(thread, work->region, HELD_MR), work->remote_address,
                     work->compare_add, work->access}}};
}

static void take_sample(struct process_thread *thread, const struct ibtwin_send_wr *wr)
{
    struct source_sample *sample = &verbs_state_of(thread)->sample;
    const struct process *process = thread->process;
    if (sample->taken_count == MOST_SAMPLES || !wr->sg_list ||
        wr->send_flags & IBTWIN_SEND_INLINE ||
        !(wr_opcodes[wr->opcode].traits & WR_CARRIES_PAYLOAD))
        return;
    sample->taken_count++;
    sample->address = wr->sg_list->addr - process->memory_base;
    sample->bytes = (uint32_t)min_u64(wr->sg_list->length, sizeof sample->was);
    sample->placements = process->host->placements;
    if (!process_read(process, sample->address, sample->was, sample->bytes))
        sample->bytes = 0;
}

void verbs_check_sample(struct process_thread *thread)
{
    struct source_sample *sample = &verbs_state_of(thread)->sample;
    const struct process *process = thread->process;
    uint32_t bytes = sample->bytes;
    uint8_t now[sizeof sample->was];
    sample->bytes = 0;
    /* After DMA to the host, a change may not be the program's. */
    if (!bytes || sample->placements != process->host->placements ||
        !process_read(process, sample->address, now, bytes))
        return;
    uint32_t first = 0;
    while (first < bytes && now[first] == sample->was[first])
        first++;
    while (bytes > first && now[bytes - 1] == sample->was[bytes - 1])
        bytes--;
    if (first < bytes)
        OBSERVE(process->host->cluster, stored, thread->program,
                process->memory_base + sample->address + first, bytes - first);
}

static int64_t bind(struct process_thread *thread, struct ibtwin_qp *qp,
                    const struct ibtwin_send_wr *wr, struct call_body *body)
{
    struct ibtwin_mw_bind bind = {wr->wr_id, wr->send_flags, wr->bind_mw.bind_info};
    enum ibtwin_status status = ibtwin_bind_mw(thread->program, qp, wr->bind_mw.mw, &bind);
    if (status == IBTWIN_OK)
        verbs_reply(body, &(struct verbs_posted){.count = 1, .rkey = wr->bind_mw.mw->rkey},
                    sizeof(struct verbs_posted));
    return verbs_result(status);
}

static int64_t tell_posted(struct process_thread *thread, struct call_body *body, ptrdiff_t count,
                           enum ibtwin_status status)
{
    if (count)
        verbs_end_idling(thread);
    verbs_reply(body, &(struct verbs_posted){.count = (uint32_t)count},
                sizeof(struct verbs_posted));
    return verbs_result(status);
}

int64_t verbs_serve_sends(struct process_thread *thread, enum verbs_operation operation,
                          struct call_body *body)
{
    const struct verbs_chain *chain = body->bytes;
    struct unpacker unpacker = unpack(thread, body);
    struct ibtwin_send_wr requests[VERBS_CHAIN_MOST_WORK];
    uint32_t count = 0;
    const struct ibtwin_sge *list;
    for (const struct verbs_work *work;
         count < chain->count && (work = next_work(&unpacker, &list)); count++) {
        requests[count] = translate(thread, work, list);
        if (count)
            requests[count - 1].next = &requests[count];
    }
    if (!count)
        return -EINVAL;
    struct ibtwin_qp *qp = held_object(thread, chain->handle, HELD_QP);
    if (operation == VERBS_BIND_MW)
        return bind(thread, qp, requests, body);
    const struct ibtwin_send_wr *bad = requests;
    struct ibtwin_program *self = thread->program;
    enum ibtwin_status status = IBTWIN_OK;
    if (chain->batch_count)
        status = PROGRAM_CALL(self, "wr_complete",
                              verbs_check_sends(&self->call, qp, requests, chain->batch_count));
    if (operation == VERBS_CHECK_BATCH)
        return verbs_result(status);
    if (status == IBTWIN_OK)
        status = ibtwin_post_send(self, qp, requests, &bad);
    if (status == IBTWIN_OK)
        take_sample(thread, &requests[count - 1]);
    int64_t result = tell_posted(thread, body, bad ? bad - requests : count, status);
    ((struct verbs_posted *)body->bytes)->is_cq_empty = !result && !qp->init.send_cq->first;
    return result;
}

int64_t verbs_serve_receives(struct process_thread *thread, struct call_body *body)
{
    const struct verbs_chain *chain = body->bytes;
    struct unpacker unpacker = unpack(thread, body);
    struct ibtwin_recv_wr requests[VERBS_CHAIN_MOST_WORK];
    uint32_t count = 0;
    const struct ibtwin_sge *list;
    for (const struct verbs_work *work;
         count < chain->count && (work = next_work(&unpacker, &list)); count++) {
        requests[count] = (struct ibtwin_recv_wr){work->wr_id, NULL, list, work->sge_count};
        if (count)
            requests[count - 1].next = &requests[count];
    }
    if (!count)
        return -EINVAL;
    struct ibtwin_srq *srq = held_object(thread, chain->handle, HELD_SRQ);
    const struct ibtwin_recv_wr *bad = requests;
    enum ibtwin_status status =
        srq ? ibtwin_post_srq_recv(thread->program, srq, requests, &bad)
            : ibtwin_post_recv(thread->program, held_object(thread, chain->handle, HELD_QP),
                               requests, &bad);
    return tell_posted(thread, body, bad ? bad - requests : count, status);
}

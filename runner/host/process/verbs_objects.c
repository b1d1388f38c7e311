/* A process's handles: making the objects behind them, and destroying those. */
#include <errno.h>
#include <inttypes.h>

#include "hca/services.h"
#include "runner/host/process/verbs_state.h"

#define FIRMWARE_PS (20 * IBTWIN_US)
#define LOOK_FOR_ACKS_PS (100 * IBTWIN_NS)

int64_t verbs_result(enum ibtwin_status status)
{
    static const int32_t errors[] = {
        [IBTWIN_EINVAL] = EINVAL,       [IBTWIN_ENOMEM] = ENOMEM,  [IBTWIN_EBUSY] = EBUSY,
        [IBTWIN_EFAULT] = EFAULT,       [IBTWIN_ENOENT] = ENOENT,  [IBTWIN_ETIMEDOUT] = EAGAIN,
        [IBTWIN_ECANCELED] = ECANCELED, [IBTWIN_EMACHINE] = ENOMEM};
    return -errors[status];
}

static struct held *held_at(const struct process_thread *thread, uint32_t handle)
{
    const struct verbs_state *state = verbs_state_of(thread);
    uint32_t index = handle - state->inherited - 1;
    return index < state->count && !state->held[index]->is_destroyed ? state->held[index] : NULL;
}

struct held *held_find(const struct process_thread *thread, uint32_t handle, enum held_kind kind)
{
    struct held *held = held_at(thread, handle);
    return held && held->kind == kind ? held : NULL;
}

void *held_object(const struct process_thread *thread, uint32_t handle, enum held_kind kind)
{
    const struct held *held = held_find(thread, handle, kind);
    return held ? held->any : NULL;
}

static int64_t give_handle(struct process_thread *thread, struct held *held)
{
    struct verbs_state *state = verbs_state_of(thread);
    if (state->count == state->capacity) {
        struct held **more =
            process_alloc(thread->process, 2 * state->capacity + 1, sizeof(struct held *));
        if (!more)
            return -ENOMEM;
        for (uint32_t i = 0; i < state->count; i++)
            more[i] = state->held[i];
        state->held = more;
        state->capacity = 2 * state->capacity + 1;
    }
    state->held[state->count++] = held;
    /* Events name these. */
    if (held->kind == HELD_QP || held->kind == HELD_CQ || held->kind == HELD_SRQ)
        ((struct verbs_object *)held->any)->holder = held;
    return state->inherited + state->count;
}

static enum ibtwin_status check_pages(struct process_thread *thread, const char *name,
                                      const struct verbs_request *request)
{
    struct ibtwin_program *self = thread->program;
    uint64_t address = request->region.address;
    uint64_t bytes = request->region.bytes;
    bool writes = request->region.access & (IBTWIN_ACCESS_LOCAL_WRITE | IBTWIN_ACCESS_MW_BIND);
    if (!bytes)
        return PROGRAM_CALL(self, name, verbs_refuse(&self->call, IBTWIN_EINVAL, "length is 0"));
    if (!process_memory_can_pin(thread->process, address, bytes, writes))
        return PROGRAM_CALL(self, name,
                            verbs_refuse(&self->call, IBTWIN_EFAULT,
                                         "%" PRIu64 " bytes at 0x%" PRIx64 " are not all mapped%s",
                                         bytes, address, writes ? " and writable" : ""));
    return IBTWIN_OK;
}

static enum ibtwin_status make_region(struct process_thread *thread, struct ibtwin_pd *pd,
                                      const struct verbs_request *request, struct ibtwin_mr **mr)
{
    enum ibtwin_status status = check_pages(thread, "reg_mr", request);
    if (status != IBTWIN_OK)
        return status;
    return ibtwin_reg_mr_iova(
        thread->program, pd, thread->process->memory_base + request->region.address,
        request->region.bytes, request->region.iova, request->region.access, mr);
}

int64_t held_change_region(struct process_thread *thread, const struct verbs_request *request)
{
    verbs_await_firmware(thread);
    enum ibtwin_status status = check_pages(thread, "rereg_mr", request);
    if (status == IBTWIN_OK)
        status =
            ibtwin_rereg_mr(thread->program, held_object(thread, request->handle, HELD_MR),
                            held_object(thread, request->region.pd, HELD_PD),
                            thread->process->memory_base + request->region.address,
                            request->region.bytes, request->region.iova, request->region.access);
    return verbs_result(status);
}

static enum ibtwin_status make_qp(struct process_thread *thread, struct ibtwin_pd *pd,
                                  const struct verbs_request *request, struct ibtwin_qp **qp)
{
    struct ibtwin_qp_init_attr init = {.send_cq = held_object(thread, request->qp.send_cq, HELD_CQ),
                                       .recv_cq = held_object(thread, request->qp.recv_cq, HELD_CQ),
                                       .srq = held_object(thread, request->qp.srq, HELD_SRQ),
                                       .cap = request->qp.cap,
                                       .qp_type = (enum ibtwin_qp_type)request->qp.type,
                                       .sq_sig_all = request->qp.signals_all != 0};
    return (request->qp.srq && !init.srq) || request->qp.type > IBTWIN_QPT_UD
               ? IBTWIN_EINVAL
               : ibtwin_create_qp(thread->program, pd, &init, qp);
}

static enum ibtwin_status make_object(struct process_thread *thread, struct held *held,
                                      struct ibtwin_pd *pd, const struct verbs_request *request)
{
    struct ibtwin_program *self = thread->program;
    struct ibtwin_comp_channel *channel = held_object(thread, request->cq.channel, HELD_CHANNEL);
    switch (held->kind) {
    case HELD_PD:
        return ibtwin_alloc_pd(self, &held->pd);
    case HELD_MR:
        return make_region(thread, pd, request, &held->mr);
    case HELD_MW:
        return ibtwin_alloc_mw(self, pd, (enum ibtwin_mw_type)request->number, &held->mw);
    case HELD_CHANNEL:
        held->file.type = &completion_channel_file;
        return ibtwin_create_comp_channel(self, &held->channel);
    case HELD_CQ:
        return request->cq.channel && !channel
                   ? IBTWIN_EINVAL
                   : ibtwin_create_cq(self, request->cq.cqe, channel, &held->cq);
    case HELD_QP:
        return make_qp(thread, pd, request, &held->qp);
    case HELD_SRQ:
        return ibtwin_create_srq(self, pd, &request->srq, &held->srq);
    case HELD_AH:
        return ibtwin_create_ah(self, pd, &request->address, &held->ah);
    default:
        held->file.type = &async_event_file;
        held->device = &self->host->verbs;
        held->last_event = held->device->last_event;
        return IBTWIN_OK;
    }
}

int64_t held_make(struct process_thread *thread, enum verbs_operation operation,
                  const struct verbs_request *request, struct call_body *body)
{
    static const enum held_kind kinds[] = {[VERBS_OPEN] = HELD_CONTEXT,
                                           [VERBS_MAKE_PD] = HELD_PD,
                                           [VERBS_MAKE_MR] = HELD_MR,
                                           [VERBS_MAKE_MW] = HELD_MW,
                                           [VERBS_MAKE_CHANNEL] = HELD_CHANNEL,
                                           [VERBS_MAKE_CQ] = HELD_CQ,
                                           [VERBS_MAKE_QP] = HELD_QP,
                                           [VERBS_MAKE_SRQ] = HELD_SRQ,
                                           [VERBS_MAKE_AH] = HELD_AH};
    const struct held *pd = held_find(thread, request->handle, HELD_PD);
    struct held *held = process_alloc(thread->process, 1, sizeof *held);
    if (!held)
        return -ENOMEM;
    *held = (struct held){.kind = kinds[operation],
                          .cookie = request->cookie,
                          .context =
                              pd ? pd->context : held_find(thread, request->handle, HELD_CONTEXT)};
    int64_t result = verbs_result(make_object(thread, held, pd ? pd->pd : NULL, request));
    if (!result && held->file.type)
        result = descriptor_install(thread->process, request->fd, &held->file);
    if (result < 0)
        return result;
    uint32_t reply = 0;
    if (held->kind == HELD_QP)
        reply = ibtwin_qp_num(held->qp);
    else if (held->kind == HELD_MR || held->kind == HELD_MW)
        reply = held->kind == HELD_MR ? held->mr->lkey : held->mw->rkey;
    verbs_reply(body, &reply, sizeof reply);
    return give_handle(thread, held);
}

static enum ibtwin_status destroy_object(struct ibtwin_program *self, const struct held *held)
{
    switch (held->kind) {
    case HELD_QP:
        return ibtwin_destroy_qp(self, held->qp);
    case HELD_MW:
        return ibtwin_dealloc_mw(self, held->mw);
    case HELD_AH:
        return ibtwin_destroy_ah(self, held->ah);
    case HELD_SRQ:
        return ibtwin_destroy_srq(self, held->srq);
    case HELD_CQ:
        return ibtwin_destroy_cq(self, held->cq);
    case HELD_CHANNEL:
        return ibtwin_destroy_comp_channel(self, held->channel);
    case HELD_MR:
        return ibtwin_dereg_mr(self, held->mr);
    case HELD_PD:
        return ibtwin_dealloc_pd(self, held->pd);
    default:
        return IBTWIN_OK;
    }
}

static void leave_groups(struct ibtwin_program *self, struct ibtwin_qp *qp)
{
    while (hca_is_attached(qp->hca_qp)) {
        const struct multicast_attachment *attachment = self->host->hca.services->attachments;
        while (attachment->qp != qp->hca_qp)
            attachment = attachment->next;
        union ibtwin_gid gid;
        memcpy(gid.raw, attachment->mgid, sizeof gid.raw);
        if (ibtwin_detach_mcast(self, qp, &gid, attachment->mlid) != IBTWIN_OK)
            return;
    }
}

/* Those of one context, or all for NULL. */
static void destroy_within(struct process_thread *thread, const struct held *context)
{
    const struct verbs_state *state = verbs_state_of(thread);
    for (enum held_kind kind = 0; kind < HELD_KIND_COUNT; kind++) {
        for (uint32_t i = 0; i < state->count; i++) {
            struct held *held = state->held[i];
            if (held->kind != kind || held->is_destroyed || (context && held->context != context))
                continue;
            if (kind == HELD_QP)
                leave_groups(thread->program, held->qp);
            held->is_destroyed = destroy_object(thread->program, held) == IBTWIN_OK;
        }
    }
}

void verbs_await_firmware(struct process_thread *thread)
{
    ibtwin_sleep(thread->program, FIRMWARE_PS);
}

int64_t held_destroy(struct process_thread *thread, uint32_t handle)
{
    struct held *held = held_at(thread, handle);
    if (!held)
        return -EINVAL;
    if (held->kind == HELD_QP || held->kind == HELD_MR || held->kind == HELD_CONTEXT)
        verbs_await_firmware(thread);
    if (held->kind == HELD_CONTEXT)
        destroy_within(thread, held);
    enum ibtwin_status status = destroy_object(thread->program, held);
    held->is_destroyed |= status == IBTWIN_OK;
    return verbs_result(status);
}

static bool owes_ack(const struct verbs_state *state)
{
    for (uint32_t i = 0; i < state->count; i++) {
        const struct held *held = state->held[i];
        if (held->kind == HELD_QP && !held->is_destroyed &&
            qp_offer(&held->qp->hca_qp->core, QP_RESPONDER) == QP_OFFERS_ACKNOWLEDGE)
            return true;
    }
    return false;
}

/* The memory has gone with the process, so its QPs live no longer than their last ACKs need. */
void held_destroy_all(struct process_thread *thread)
{
    for (uint64_t waited_ps = 0; waited_ps < FIRMWARE_PS && owes_ack(verbs_state_of(thread));
         waited_ps += LOOK_FOR_ACKS_PS)
        ibtwin_sleep(thread->program, LOOK_FOR_ACKS_PS);
    destroy_within(thread, NULL);
}

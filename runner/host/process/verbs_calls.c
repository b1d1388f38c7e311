/* Serves libibverbs' calls on the public verbs. */
#include <errno.h>

#include "runner/host/process/verbs_state.h"

static struct verbs_state *make_state(struct process *process)
{
    if (!process->families[FAMILY_VERBS])
        process->families[FAMILY_VERBS] = process_alloc(process, 1, sizeof(struct verbs_state));
    return process->families[FAMILY_VERBS];
}

static int64_t answer(struct call_body *body, uint32_t bytes, enum ibtwin_status status)
{
    body->reply_bytes = status == IBTWIN_OK ? bytes : 0;
    return verbs_result(status);
}

/* A message may have any byte where a bool is. */
static void make_bool(bool *flag)
{
    *flag = *(const uint8_t *)flag != 0;
}

static int64_t modify_qp(struct process_thread *thread, struct ibtwin_qp *qp,
                         struct verbs_request *request)
{
    struct ibtwin_qp_attr *attr = &request->change.attr;
    make_bool(&attr->en_sqd_async_notify);
    if (request->change.mask & IBTWIN_QP_STATE &&
        (attr->qp_state == IBTWIN_QPS_ERR || attr->qp_state == IBTWIN_QPS_RESET))
        verbs_await_firmware(thread);
    return verbs_result(ibtwin_modify_qp(thread->program, qp, attr, request->change.mask));
}

static int64_t arm_cq(struct process_thread *thread, struct ibtwin_cq *cq, bool solicited_only)
{
    /* The poll that follows arming is expected to find nothing, and is no loop. */
    if (cq && cq->arming == CQ_UNARMED)
        verbs_end_idling(thread);
    return verbs_result(ibtwin_req_notify_cq(thread->program, cq, solicited_only));
}

static int64_t refuse(struct process_thread *thread, const struct verbs_request *request)
{
    struct ibtwin_program *self = thread->program;
    enum ibtwin_status status = request->refusal.is_for_room ? IBTWIN_ENOMEM : IBTWIN_EINVAL;
    /* Notes name a verb without its prefix. */
    const char *name =
        thread->call + (strncmp(thread->call, "ibv_", strlen("ibv_")) ? 0 : strlen("ibv_"));
    return verbs_result(PROGRAM_CALL(
        self, name,
        verbs_refuse(&self->call, status, "%.*s", VERBS_REASON_BYTES, request->refusal.reason)));
}

static int64_t serve_request(struct process_thread *thread, enum verbs_operation operation,
                             struct verbs_request *request, struct call_body *body)
{
    struct ibtwin_program *self = thread->program;
    struct ibtwin_qp *qp = held_object(thread, request->handle, HELD_QP);
    struct ibtwin_cq *cq = held_object(thread, request->handle, HELD_CQ);
    struct ibtwin_srq *srq = held_object(thread, request->handle, HELD_SRQ);
    uint16_t pkey = 0;
    int64_t result;
    if (operation >= VERBS_OPEN && operation <= VERBS_REREG_MR)
        verbs_end_idling(thread);
    switch (operation) {
    case VERBS_QUERY_DEVICE:
        return answer(body, sizeof(struct ibtwin_device_attr),
                      ibtwin_query_device(self, body->bytes));
    case VERBS_QUERY_PORT:
        return answer(body, sizeof(struct ibtwin_port_attr), ibtwin_query_port(self, body->bytes));
    case VERBS_QUERY_GID:
        return answer(body, sizeof(union ibtwin_gid),
                      ibtwin_query_gid(self, request->number, body->bytes));
    case VERBS_QUERY_PKEY:
        result = verbs_result(ibtwin_query_pkey(self, request->number, &pkey));
        return result ? result : pkey;
    case VERBS_DESTROY:
        return held_destroy(thread, request->handle);
    case VERBS_REREG_MR:
        return held_change_region(thread, request);
    case VERBS_RESIZE_CQ:
        verbs_await_firmware(thread);
        return verbs_result(ibtwin_resize_cq(self, cq, request->number));
    case VERBS_ARM_CQ:
        return arm_cq(thread, cq, request->number != 0);
    case VERBS_MODIFY_QP:
        verbs_end_idling(thread);
        return modify_qp(thread, qp, request);
    case VERBS_QUERY_QP:
        return answer(body, sizeof(struct ibtwin_qp_attr),
                      ibtwin_query_qp(self, qp, body->bytes, NULL));
    case VERBS_MODIFY_SRQ:
        return verbs_result(ibtwin_modify_srq(self, srq, request->number));
    case VERBS_QUERY_SRQ:
        return answer(body, sizeof(struct ibtwin_srq_attr),
                      ibtwin_query_srq(self, srq, body->bytes));
    case VERBS_ATTACH:
        return verbs_result(ibtwin_attach_mcast(self, qp, &request->group.gid, request->group.lid));
    case VERBS_DETACH:
        return verbs_result(ibtwin_detach_mcast(self, qp, &request->group.gid, request->group.lid));
    case VERBS_TAKE_CQ_EVENT:
        return verbs_serve_cq_event(thread, request, body);
    case VERBS_TAKE_ASYNC_EVENT:
        return verbs_serve_async_event(thread, request, body);
    case VERBS_AWAIT_ACK:
        return verbs_await_ack(thread, request->number);
    case VERBS_ACK:
        verbs_state_of(thread)->acknowledgements++;
        host_changed(self->host);
        return 0;
    case VERBS_AWAIT_ROOM:
        return verbs_await_room(thread);
    case VERBS_REFUSE:
        return refuse(thread, request);
    default:
        return held_make(thread, operation, request, body);
    }
}

static int64_t serve(struct process_thread *thread, uint32_t operation, struct call_body *body)
{
    struct verbs_state *state = make_state(thread->process);
    if (state && !state->memory)
        state->memory = process_memory_map(thread);
    if (!state || !state->memory)
        return -ENOMEM;
    verbs_check_sample(thread);
    if (operation == VERBS_POLL)
        return verbs_serve_poll(thread, body);
    if (operation == VERBS_POST_SEND || operation == VERBS_BIND_MW ||
        operation == VERBS_CHECK_BATCH)
        return verbs_serve_sends(thread, (enum verbs_operation)operation, body);
    if (operation == VERBS_POST_RECV)
        return verbs_serve_receives(thread, body);
    struct verbs_request request;
    if (operation >= VERBS_OPERATION_COUNT || body->request_bytes != sizeof request)
        return -EINVAL;
    memcpy(&request, body->bytes, sizeof request);
    return serve_request(thread, (enum verbs_operation)operation, &request, body);
}

/* The objects stay the parent's. The child's handles start after theirs, so none is mistaken. */
static bool forked(struct process *parent, struct process *child)
{
    const struct verbs_state *theirs = parent->families[FAMILY_VERBS];
    struct verbs_state *ours = theirs ? make_state(child) : NULL;
    if (ours)
        ours->inherited = theirs->inherited + theirs->count;
    return ours || !theirs;
}

static void release(struct process_thread *thread)
{
    struct verbs_state *state = verbs_state_of(thread);
    if (!state)
        return;
    if (state->memory)
        state->memory->is_gone = true;
    held_destroy_all(thread);
    *state = (struct verbs_state){.inherited = state->inherited + state->count};
}

const struct call_family verbs_calls = {
    .serve = serve, .forked = forked, .replaced = release, .ended = release};

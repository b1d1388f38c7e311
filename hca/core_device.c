#include "hca/core_device.h"

#include "hca/contexts.h"

static struct hca_qp *around(struct qp *core)
{
    return CONTAINER_OF(core, struct hca_qp, core);
}

static bool permits(struct qp *core, const struct qp_span *span, enum qp_access access)
{
    struct hca_qp *qp = around(core);
    struct memory_ranges unused;
    return !qp->owner->resolve || qp->owner->resolve(qp, span, access, &unused);
}

static bool submit_placement(struct dma_job *job, const struct qp_span *target,
                             enum qp_access access)
{
    struct hca *hca = job->qp->hca;
    struct memory_ranges memory;
    hca_resolve(job->qp, target, access, &memory);
    job->origin = target->send ? hca_send_of(target->send)->origin : hca->arriving->origin;
    job->bytes = target->bytes;
    job->opcode = hca->arriving->wire.opcode;
    if (memory.count)
        dma_job_describe(job, hca->arriving);
    uint64_t due_ps = hca->kernel->now_ps;
    if (hca->timing)
        due_ps = timing_book_placement(
            hca, job, memory.count ? memory.ranges[0].is_relaxed : job->qp->is_relaxed);
    bool is_done = dma_submit(&hca->placements, job, &memory, due_ps);
    if (is_done && job->qp->owner->placed && dma_job_ends_write(job))
        hca->has_placed_write = true;
    return is_done;
}

HOT_PATH static bool place(struct qp *core, enum qp_side side, const struct qp_span *target,
                           const uint8_t *bytes)
{
    struct hca_qp *qp = around(core);
    const struct hca *hca = qp->hca;
    bool is_grh = core->service == WIRE_UD && target->address == 0;
    if (!is_grh)
        qp->owner->delivered(qp, target->bytes,
                             pace_duration_ps(hca->port->pace, hca->arriving->length_bytes));
    struct dma_job job = {.kind = DMA_PLACE, .qp = qp, .side = side, .payload = bytes};
    return submit_placement(&job, target,
                            target->send || target->receive ? QP_LOCAL_WRITE : QP_REMOTE_WRITE);
}

static bool execute_atomic(struct qp *core, const struct wire_packet *request, uint64_t *original)
{
    struct dma_job job = {
        .kind =
            wire_operation(request->opcode) == WIRE_FETCH_ADD ? DMA_FETCH_ADD : DMA_COMPARE_SWAP,
        .qp = around(core),
        .side = QP_RESPONDER,
        .swap_add = request->swap_add,
        .compare = request->compare,
    };
    struct qp_span target = {
        .address = request->virtual_address, .bytes = WIRE_ATOMIC_BYTES, .rkey = request->rkey};
    bool is_done = submit_placement(&job, &target, QP_REMOTE_ATOMIC);
    *original = job.original;
    return is_done;
}

static struct receive_request *take_receive(struct qp *core, const struct wire_packet *packet,
                                            uint32_t least_bytes)
{
    return around(core)->owner->take_receive(around(core), packet, least_bytes);
}

static uint32_t count_receives(const struct qp *core)
{
    const struct hca_qp *qp = CONST_CONTAINER_OF(core, struct hca_qp, core);
    return core->attributes.ignores_credits ? RECEIVES_UNLIMITED : qp->owner->count_receives(qp);
}

static bool execute_local(struct qp *core, const struct send_request *request)
{
    struct hca_qp *qp = around(core);
    return qp->owner->execute_local && qp->owner->execute_local(qp, hca_send_of(request));
}

static bool invalidate(struct qp *core, uint32_t rkey)
{
    struct hca_qp *qp = around(core);
    return qp->owner->invalidate && qp->owner->invalidate(qp, rkey);
}

static struct wire_packet *keep(struct qp *core, const struct wire_packet *wire)
{
    struct packet *copy =
        packet_copy(around(core)->hca->packets, CONST_CONTAINER_OF(wire, struct packet, wire));
    if (!copy)
        return NULL;
    /* It has arrived, so nobody should count on it to end a stall. */
    if (copy->tally)
        --*copy->tally;
    copy->tally = NULL;
    return &copy->wire;
}

static void discard(struct qp *core, struct wire_packet *kept)
{
    packet_free(around(core)->hca->packets, CONTAINER_OF(kept, struct packet, wire));
}

struct qp_device core_device(const struct hca_profile *profile)
{
    return (struct qp_device){
        .ack_every = profile->ack_every,
        .advertise_credits_every = profile->advertise_credits_every,
        .min_timeout = (uint8_t)profile->min_timeout,
        .timeout_factor = (uint8_t)profile->timeout_factor,
        .permits = permits,
        .place = place,
        .execute_atomic = execute_atomic,
        .take_receive = take_receive,
        .count_receives = count_receives,
        .execute_local = execute_local,
        .invalidate = invalidate,
        .find_context = contexts_find,
        .wake = contexts_wake,
        .keep = keep,
        .discard = discard,
    };
}

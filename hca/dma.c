#include <string.h>

#include "hca/hca.h"
#include "hca/ordering.h"

struct dma_pools dma_pools_in(struct arena *arena)
{
    return (struct dma_pools){POOL_OF(struct dma_queued, arena), POOL_OF(struct dma_step, arena)};
}

static void write_range(const struct dma_job *job, struct memory_range range, const uint8_t *from)
{
    struct hca *hca = job->qp->hca;
    if (!hca->memory->write(hca->memory, range.address, from, range.bytes))
        kernel_run_out_of_memory(hca->kernel);
}

static void finish_atomic(const struct dma_job *job, struct memory_range range)
{
    if (job->kind == DMA_COMPARE_SWAP && job->original != job->compare)
        return;
    uint8_t bytes[WIRE_ATOMIC_BYTES];
    u64_to_bytes(job->kind == DMA_FETCH_ADD ? job->original + job->swap_add : job->swap_add, bytes);
    write_range(job, range, bytes);
    job->qp->owner->moved(job, range, 0, true);
}

/* For an atomic, this is its read. */
static void move_range(struct dma_job *job, struct memory_range range, uint32_t offset)
{
    static const uint8_t counted_payload[WIRE_MAX_MTU_BYTES];
    const struct memory *memory = job->qp->hca->memory;
    if (job->kind == DMA_FETCH) {
        memory->read(memory, range.address, job->packet->wire.payload + offset, range.bytes);
    } else if (job->kind == DMA_PLACE) {
        write_range(job, range, (job->payload ? job->payload : counted_payload) + offset);
    } else {
        uint8_t bytes[WIRE_ATOMIC_BYTES];
        memory->read(memory, range.address, bytes, sizeof bytes);
        job->original = u64_from_bytes(bytes);
    }
    job->qp->owner->moved(job, range, offset, job->kind == DMA_PLACE);
}

static void move_whole(struct dma_job *job, struct memory_range range, uint32_t offset)
{
    move_range(job, range, offset);
    if (job->kind != DMA_FETCH && job->kind != DMA_PLACE)
        finish_atomic(job, range);
}

static void take_step(struct action *action)
{
    struct dma_channel *channel = CONTAINER_OF(action, struct dma_channel, alarm.action);
    struct dma_step step = *channel->first;
    struct dma_job *job = &step.queued->job;
    struct hca *hca = job->qp->hca;
    pool_give(&hca->commons->dma.steps, channel->first);
    channel->first = step.next;
    if (channel->first)
        alarm_set(&channel->alarm, hca->kernel, channel->first->due_ps);
    switch (step.kind) {
    case DMA_STEP_MOVE:
        move_range(job, step.range, step.offset);
        break;
    case DMA_STEP_ATOMIC_WRITE:
        finish_atomic(job, step.range);
        break;
    case DMA_STEP_REPORT:
        hca_dma_finished(job);
        if (step.queued->payload_copy)
            pool_give(&hca->packets->payloads, step.queued->payload_copy);
        pool_give(&hca->commons->dma.jobs, step.queued);
    }
}

void dma_channel_init(struct dma_channel *channel, struct kernel *kernel)
{
    static const struct action_type type = {.run = take_step};
    *channel = (struct dma_channel){0};
    alarm_init(&channel->alarm, kernel, PHASE_DMA, &type);
}

bool dma_add_step(struct dma_channel *channel, struct dma_step step)
{
    struct hca *hca = step.queued->job.qp->hca;
    struct dma_step *added = pool_take(&hca->commons->dma.steps);
    if (!added)
        return false;
    struct dma_step **link = channel->first && channel->last->due_ps <= step.due_ps
                                 ? &channel->last->next
                                 : &channel->first;
    while (*link && (*link)->due_ps <= step.due_ps)
        link = &(*link)->next;
    *added = step;
    added->next = *link;
    *link = added;
    if (!added->next)
        channel->last = added;
    alarm_hasten(&channel->alarm, hca->kernel, step.due_ps);
    return true;
}

static bool schedule_in_order(struct dma_channel *channel, struct dma_queued *queued,
                              const struct memory_ranges *memory, uint64_t due_ps)
{
    struct dma_step step = {.due_ps = queued->read_ps = due_ps, .queued = queued};
    for (uint32_t i = 0; i < memory->count; i++) {
        step.range = memory->ranges[i];
        if (!dma_add_step(channel, step))
            return false;
        step.offset += step.range.bytes;
    }
    step.kind = DMA_STEP_ATOMIC_WRITE;
    if (memory->count && queued->job.kind != DMA_FETCH && queued->job.kind != DMA_PLACE &&
        !dma_add_step(channel, step))
        return false;
    step.kind = DMA_STEP_REPORT;
    return dma_add_step(channel, step);
}

RARE_PATH static bool enqueue(struct dma_channel *channel, const struct dma_job *job,
                              const struct memory_ranges *memory, uint64_t due_ps)
{
    struct hca *hca = job->qp->hca;
    struct dma_queued *queued = pool_take(&hca->commons->dma.jobs);
    if (!queued)
        return false;
    *queued = (struct dma_queued){
        .job = *job, .payload_copy = job->payload ? pool_take(&hca->packets->payloads) : NULL};
    if (job->payload && !queued->payload_copy)
        return false;
    if (job->payload)
        queued->job.payload = memcpy(queued->payload_copy, job->payload, job->bytes);
    return (job->qp->ordering ? ordering_schedule : schedule_in_order)(channel, queued, memory,
                                                                       due_ps);
}

bool dma_submit(struct dma_channel *channel, struct dma_job *job,
                const struct memory_ranges *memory, uint64_t due_ps)
{
    if (due_ps > job->qp->hca->kernel->now_ps || channel->first || job->qp->ordering) {
        if (!enqueue(channel, job, memory, due_ps))
            kernel_run_out_of_memory(job->qp->hca->kernel);
        return false;
    }
    for (uint32_t i = 0, offset = 0; i < memory->count; offset += memory->ranges[i++].bytes)
        move_whole(job, memory->ranges[i], offset);
    return true;
}

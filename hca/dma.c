#include <string.h>

#include "hca/hca.h"

/* A job moves its ranges one by one, and a last step, with no range, reports it. */
struct dma_step {
    struct dma_step *next;
    uint64_t due_ps;
    struct queued_job *queued;
    struct memory_range range;
    uint32_t offset; /* in the payload */
};

struct queued_job {
    struct dma_job job;
    uint8_t *payload_copy;
};

struct dma_pools dma_pools_in(struct arena *arena)
{
    return (struct dma_pools){POOL_OF(struct queued_job, arena), POOL_OF(struct dma_step, arena)};
}

static void write_range(const struct dma_job *job, struct memory_range range, const uint8_t *from)
{
    struct hca *hca = job->qp->hca;
    if (!hca->memory->write(hca->memory, range.address, from, range.bytes))
        kernel_run_out_of_memory(hca->kernel);
    job->qp->owner->wrote(job, range);
}

/* Nothing comes between its read and its write, so atomics on one adapter exclude each other (O5).
 */
static void execute_atomic(struct dma_job *job, struct memory_range range)
{
    const struct memory *memory = job->qp->hca->memory;
    uint8_t bytes[WIRE_ATOMIC_BYTES];
    memory->read(memory, range.address, bytes, sizeof bytes);
    job->original = u64_from_bytes(bytes);
    if (job->kind == DMA_COMPARE_SWAP && job->original != job->compare)
        return;
    u64_to_bytes(job->kind == DMA_FETCH_ADD ? job->original + job->swap_add : job->swap_add, bytes);
    write_range(job, range, bytes);
}

static void move_range(struct dma_job *job, struct memory_range range, uint32_t offset)
{
    static const uint8_t counted_payload[WIRE_MAX_MTU_BYTES];
    const struct memory *memory = job->qp->hca->memory;
    if (job->kind == DMA_FETCH)
        memory->read(memory, range.address, job->packet->wire.payload + offset, range.bytes);
    else if (job->kind == DMA_PLACE)
        write_range(job, range, (job->payload ? job->payload : counted_payload) + offset);
    else
        execute_atomic(job, range);
}

static void take_step(struct action *action)
{
    struct dma_channel *channel = CONTAINER_OF(action, struct dma_channel, alarm.action);
    struct dma_step step = *channel->first;
    struct hca *hca = step.queued->job.qp->hca;
    pool_give(&hca->commons->dma.steps, channel->first);
    channel->first = step.next;
    if (channel->first)
        alarm_set(&channel->alarm, hca->kernel, channel->first->due_ps);
    if (step.range.bytes) {
        move_range(&step.queued->job, step.range, step.offset);
        return;
    }
    hca_dma_finished(&step.queued->job);
    if (step.queued->payload_copy)
        pool_give(&hca->packets->payloads, step.queued->payload_copy);
    pool_give(&hca->commons->dma.jobs, step.queued);
}

void dma_channel_init(struct dma_channel *channel, struct kernel *kernel, uint64_t latency_ps)
{
    static const struct action_type type = {.run = take_step};
    *channel = (struct dma_channel){.latency_ps = latency_ps};
    alarm_init(&channel->alarm, kernel, PHASE_DMA, &type);
}

static bool add_step(struct dma_channel *channel, struct hca *hca, struct dma_step step)
{
    struct dma_step *added = pool_take(&hca->commons->dma.steps);
    if (!added)
        return false;
    *added = step;
    *(channel->first ? &channel->last->next : &channel->first) = added;
    channel->last = added;
    alarm_hasten(&channel->alarm, hca->kernel, step.due_ps);
    return true;
}

static bool enqueue(struct dma_channel *channel, const struct dma_job *job,
                    const struct memory_ranges *memory)
{
    struct hca *hca = job->qp->hca;
    struct queued_job *queued = pool_take(&hca->commons->dma.jobs);
    if (!queued)
        return false;
    *queued = (struct queued_job){*job, job->payload ? pool_take(&hca->packets->payloads) : NULL};
    if (job->payload && !queued->payload_copy)
        return false;
    queued->job.payload = queued->payload_copy;
    struct dma_step step = {.due_ps = hca->kernel->now_ps + channel->latency_ps, .queued = queued};
    for (uint32_t i = 0; i < memory->count; i++) {
        step.range = memory->ranges[i];
        if (job->payload)
            memcpy(queued->payload_copy + step.offset, job->payload + step.offset,
                   step.range.bytes);
        if (!add_step(channel, hca, step))
            return false;
        step.offset += step.range.bytes;
    }
    step.range.bytes = 0;
    return add_step(channel, hca, step);
}

bool dma_submit(struct dma_channel *channel, struct dma_job *job,
                const struct memory_ranges *memory)
{
    if (channel->latency_ps || channel->first) {
        if (!enqueue(channel, job, memory))
            kernel_run_out_of_memory(job->qp->hca->kernel);
        return false;
    }
    for (uint32_t i = 0, offset = 0; i < memory->count; offset += memory->ranges[i++].bytes)
        move_range(job, memory->ranges[i], offset);
    return true;
}

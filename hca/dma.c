#include "hca/dma.h"

static void finish_first(struct action *action)
{
    struct dma_channel *channel = CONTAINER_OF(action, struct dma_channel, alarm.action);
    struct dma_transfer *transfer = channel->first;
    channel->first = transfer->next;
    if (channel->first)
        alarm_set(&channel->alarm, channel->kernel, channel->first->due_ps);
    channel->commit(transfer);
    channel->notify(transfer);
    pool_give(channel->transfers, transfer);
}

void dma_channel_init(struct dma_channel *channel)
{
    static const struct action_type type = {.run = finish_first};
    alarm_init(&channel->alarm, channel->kernel, PHASE_DMA, &type);
}

void dma_enqueue(struct dma_channel *channel, const struct dma_transfer *transfer)
{
    struct dma_transfer *queued = pool_take(channel->transfers);
    if (!queued) {
        kernel_run_out_of_memory(channel->kernel);
        return;
    }
    *queued = *transfer;
    queued->next = NULL;
    queued->due_ps = channel->kernel->now_ps + channel->latency_ps;
    *(channel->first ? &channel->last->next : &channel->first) = queued;
    channel->last = queued;
    alarm_hasten(&channel->alarm, channel->kernel, queued->due_ps);
}

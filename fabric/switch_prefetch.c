/* Fetches what a switch's coming events will read. It guesses, and changes nothing. */
#include "fabric/holdups.h"
#include "fabric/switch_internal.h"

/* Once the port is in the cache. */
PREFETCHER prefetch_sending(const struct link_port *link)
{
    __builtin_prefetch(link->receiver);
    if (link->has_extras || link->leads_to_host)
        __builtin_prefetch(&link->ledger);
}

/* Once the end of the packet is in the cache too. */
PREFETCHER prefetch_accounts(const struct link_port *link, const struct packet *packet)
{
    if (link->has_extras)
        __builtin_prefetch(link->label_busy_ps);
    if (link->leads_to_host && packet->waits) {
        prefetch_object(&packet->waits->ways[holdups_way(packet)], sizeof *packet->waits->ways);
        prefetch_object(&packet->waits->in_queues, sizeof packet->waits->in_queues);
    }
}

static bool prefetch_arrival(const struct action *action, uint32_t step)
{
    const struct packet *packet = CONST_CONTAINER_OF(action, struct packet, arrival);
    const struct ib_switch *device = switch_of(packet);
    if (step == 0) {
        if (packet->wire.dlid < device->lid_limit)
            __builtin_prefetch(&device->table[packet->wire.dlid]);
        __builtin_prefetch(packet->creditor);
        return true;
    }
    uint32_t exit = exit_for(device, packet);
    const struct link_port *link = &device->ports[exit].link;
    const struct link_lane *link_lane =
        &device->link_lanes[exit * device->lane_count + packet->lane];
    const struct output_lane *lane =
        &device->output_lanes[exit * device->lane_count + packet->lane];
    if (step == 1) {
        prefetch_bytes(&device->ports[exit], 2 * CACHE_LINE_BYTES);
        __builtin_prefetch(link_lane);
        __builtin_prefetch(lane);
        link_prefetch_release(packet);
        return true;
    }
    bool may_queue =
        lane->queues && (link->waiting_packets || link->busy_until_ps > device->kernel->now_ps);
    if (step == 2) {
        if (link_lane->buffer.free_blocks < packet->credit_blocks)
            credits_prefetch_oldest(&link_lane->buffer);
        if (lane->queues)
            __builtin_prefetch(&lane->queues[packet->entry_port]);
        prefetch_sending(link);
        if (!may_queue && !link->leads_to_host && !link->has_extras)
            return false;
        __builtin_prefetch(&packet->enqueued_ps);
        return true;
    }
    if (!link->waiting_packets)
        prefetch_accounts(link, packet);
    else if (may_queue)
        __builtin_prefetch(lane->queues[packet->entry_port].last);
    return false;
}

/* It guesses that the next lane in the round will send. */
static bool prefetch_arbitration(const struct action *action, uint32_t step)
{
    const struct switch_port *output =
        CONST_CONTAINER_OF(action, struct switch_port, link.arbitration.action);
    const struct link_port *link = &output->link;
    if (step == 0) {
        __builtin_prefetch(&link->next_lane);
        __builtin_prefetch(output->lanes);
        __builtin_prefetch(link->lanes);
        return link->waiting_packets > 0;
    }
    const struct output_lane *lane = &output->lanes[link->next_lane];
    if (!lane->waiting_packets)
        return false;
    uint32_t input = next_input(output, link->next_lane);
    const struct packet_queue *queue = &lane->queues[input];
    /* An ACK is gone so soon that the next arbitration comes too late to be prefetched itself. */
    const struct packet_queue *second = &lane->queues[input_after(lane, input)];
    const struct link_lane *link_lane = &link->lanes[link->next_lane];
    switch (step) {
    case 1:
        credits_prefetch_oldest(&link_lane->buffer);
        __builtin_prefetch(queue);
        __builtin_prefetch(second);
        __builtin_prefetch(&link_lane->stall_cause);
        if (link->starved_since_ps != TIME_NEVER)
            __builtin_prefetch(&link->credit_wait_ps);
        prefetch_sending(link);
        return true;
    case 2:
        __builtin_prefetch(queue->last);
        __builtin_prefetch(second->last);
        return true;
    case 3:
        /* All packets of one queue came by the same link and lane. */
        __builtin_prefetch(queue->last->next);
        __builtin_prefetch(&queue->last->next->enqueued_ps);
        __builtin_prefetch(queue->last->creditor);
        return true;
    default:
        break;
    }
    const struct packet *first = queue->last->next;
    const struct packet *following = second == queue ? first->next : second->last->next;
    const struct packet *packet = step == 4 ? first : following;
    link_prefetch_release(packet);
    prefetch_accounts(link, packet);
    if (step > 4 || first->credit_blocks > 1 || following == first)
        return false;
    __builtin_prefetch(following);
    __builtin_prefetch(&following->enqueued_ps);
    __builtin_prefetch(second->last->creditor);
    return true;
}

HOT_PATH size_t switch_prefetch_arrivals(const struct action **batch, size_t count, uint32_t step)
{
    return prefetch_each(batch, count, step, prefetch_arrival);
}

HOT_PATH size_t switch_prefetch_arbitrations(const struct action **batch, size_t count,
                                             uint32_t step)
{
    return prefetch_each(batch, count, step, prefetch_arbitration);
}

/* The demands of collectives and calls. */
#include <math.h>
#include <stdlib.h>

#include "model/grow.h"
#include "model/wire/packet.h"
#include "runner/host/demand.h"
#include "runner/host/schedule.h"
#include "runner/scenario/traffic_rates.h"

struct transfer_list {
    struct transfer *items;
    uint32_t count, capacity;
};

static int by_step(const void *left, const void *right)
{
    const struct transfer *a = left;
    const struct transfer *b = right;
    const uint32_t keys[][2] = {
        {a->step, b->step}, {a->from, b->from}, {a->to, b->to}, {a->track, b->track}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static bool list_transfers(const struct traffic_description *traffic, struct transfer_list *list)
{
    for (uint32_t rank = 0; rank < traffic->hosts.count; rank++) {
        struct transfer transfers[MOST_TRANSFERS_OF_RANK];
        uint32_t count = schedule_transfers(traffic, rank, transfers);
        for (uint32_t i = 0; i < count; i++) {
            if (!GROW(list->items, list->count, list->capacity))
                return false;
            list->items[list->count++] = transfers[i];
        }
    }
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_step);
    return true;
}

static struct demand chunks_of(const struct traffic_description *traffic,
                               const struct transfer *transfer, double bytes, uint32_t step)
{
    struct host_pair hosts = {traffic->hosts.hosts[transfer->from],
                              traffic->hosts.hosts[transfer->to]};
    double chunks = fmax(1, ceil(bytes / (double)traffic->chunk_bytes));
    return (struct demand){.flow = hosts,
                           .source = hosts.from,
                           .sink = hosts.to,
                           .message_bytes = bytes / chunks,
                           .messages = chunks,
                           .offered_gbps = INFINITY,
                           .outstanding = (double)traffic->depth * traffic->qps,
                           .step = step,
                           .repeats = transfer->rounds - 1};
}

/*
 * A ring has one step, repeated. Any other schedule is a pipeline, which takes as long as its first
 * chunk does from step to step, and then all the rest do together.
 */
bool demand_visit_collective(const struct traffic_description *traffic,
                             bool (*visit)(void *context, const struct demand *demand),
                             void *context)
{
    struct transfer_list list = {0};
    bool ok = list_transfers(traffic, &list);
    bool is_ring = traffic->algorithm == ALGORITHM_RING && traffic->pattern != PATTERN_BROADCAST;
    for (uint32_t i = 0; ok && i < list.count; i++) {
        const struct transfer *transfer = &list.items[i];
        double bytes = is_ring ? (double)transfer->bytes / transfer->rounds
                               : (double)min_u64(transfer->bytes, traffic->chunk_bytes);
        struct demand demand = chunks_of(traffic, transfer, bytes, transfer->step);
        ok = visit(context, &demand);
    }
    for (uint32_t i = 0; ok && !is_ring && i < list.count; i++) {
        const struct transfer *transfer = &list.items[i];
        if (transfer->bytes <= traffic->chunk_bytes)
            continue;
        struct demand demand =
            chunks_of(traffic, transfer, (double)(transfer->bytes - traffic->chunk_bytes),
                      list.items[list.count - 1].step + 1);
        ok = visit(context, &demand);
    }
    free(list.items);
    return ok;
}

bool demand_visit_call(const struct scenario *scenario, const struct traffic_description *traffic,
                       struct demand call,
                       bool (*visit)(void *context, const struct demand *demand), void *context)
{
    struct mean_payload payload = traffic_mean_payload(traffic);
    bool is_storage = traffic->pattern == PATTERN_STORAGE;
    /* A storage read's Write and the response behind it travel as one. */
    const struct {
        bool is_used, is_answer, is_read;
        uint32_t header_bytes;
        double bytes;
    } legs[] = {
        {!is_storage, false, false, 0, payload.outbound_bytes},
        {!is_storage, true, false, WIRE_RETH_BYTES + sizeof(uint32_t), payload.inbound_bytes},
        {is_storage, false, false, STORAGE_COMMAND_BYTES, 0},
        {traffic_is_storage_write(traffic), false, true, 0, payload.outbound_bytes},
        {is_storage, true, false, STORAGE_RESPONSE_BYTES, payload.inbound_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(legs); i++) {
        if (!legs[i].is_used)
            continue;
        call.source = legs[i].is_answer ? call.flow.to : call.flow.from;
        call.sink = legs[i].is_answer ? call.flow.from : call.flow.to;
        call.is_read = legs[i].is_read;
        call.message_bytes = legs[i].bytes;
        call.header_bytes = legs[i].header_bytes;
        if (traffic_is_open_loop(traffic))
            call.offered_gbps = demand_bytes(&call) * 8000 / traffic->servers.count /
                                traffic_mean_gap_ps(scenario, traffic, call.flow.from);
        if (!visit(context, &call))
            return false;
        call.follows = true;
    }
    return true;
}

#include "runner/analysis/in_flight.h"

#include <stdio.h>

#include "runner/host/cluster.h"

#define NO_OFFSET UINT64_MAX

struct search {
    const struct history *history;
    const struct glimpse *glimpse;
    uint64_t posted_before;
    struct in_flight found;
};

static bool offer(struct search *search, struct past_request request, const char *stage,
                  const char *detail)
{
    if (!request.qp || request.post >= search->posted_before)
        return false;
    search->found.request = request;
    snprintf(search->found.stage.text, sizeof search->found.stage.text, "%s%s", stage, detail);
    return true;
}

static bool is_unwanted(const struct search *search, uint8_t value)
{
    return search->glimpse->has_wanted && value != search->glimpse->wanted;
}

static bool has_landed_since(struct search *search)
{
    const struct memory_event *write = history_after(search->history, search->glimpse->before - 1,
                                                     MEMORY_PLACEMENT | MEMORY_ATOMIC_WRITE,
                                                     extent_of(search->glimpse->address, 1));
    return write &&
           offer(search, history_request_of(search->history, &write->transfer, write->time_ps),
                 "reached memory only afterwards, at ", time_text(write->time_ps).text);
}

static bool is_in_dma_stage(struct search *search)
{
    const struct hca *hca = &search->glimpse->host->hca;
    uint64_t address = search->glimpse->address;
    for (const struct dma_step *step = hca->placements.first; step; step = step->next) {
        const struct dma_job *job = &step->queued->job;
        if (step->kind == DMA_STEP_REPORT ||
            !extent_holds(extent_of(step->range.address, step->range.bytes), address) ||
            (job->payload &&
             is_unwanted(search, job->payload[step->offset + (address - step->range.address)])))
            continue;
        struct past_transfer transfer = past_transfer_of(job, step->range, step->offset);
        return offer(search, history_request_of(search->history, &transfer, hca->kernel->now_ps),
                     "had reached the adapter, but was not due in memory until ",
                     time_text(step->due_ps).text);
    }
    return false;
}

static uint64_t offset_in(const struct buffer_list *list, uint64_t address)
{
    uint64_t offset = 0;
    for (uint32_t i = 0; i < list->count; offset += list->entries[i++].length)
        if (extent_holds(extent_of(list->entries[i].addr, list->entries[i].length), address))
            return offset + (address - list->entries[i].addr);
    return NO_OFFSET;
}

/* Whether the byte that a Send or Write has at this offset is not the wanted one. */
static bool brings_unwanted(const struct search *search, const struct hca_qp *qp,
                            const struct posted_send *posted, uint64_t offset)
{
    if (!(wr_traits(&posted->send.core) & WR_CARRIES_PAYLOAD))
        return false;
    if (posted->inline_bytes)
        return is_unwanted(search, posted->inline_bytes[offset]);
    const struct ibtwin_sge *entry = posted->buffers.entries;
    while (offset >= entry->length)
        offset -= entry++->length;
    uint8_t value = 0;
    qp->hca->memory->read(qp->hca->memory, entry->addr + offset, &value, 1);
    return is_unwanted(search, value);
}

/* The receive that a Send will fill, if that is settled: an SRQ's go to whoever comes first. */
static const struct posted_receive *receive_for(const struct send_request *request,
                                                const struct hca_qp *peer)
{
    const struct ibtwin_qp *target = verbs_qp_of(peer);
    const struct receive_request *open = peer->core.responder.receive;
    if (!target || peer->core.service != WIRE_RC)
        return NULL;
    uint32_t ahead = request->receive_number - (target->receives_taken + 1);
    if (ahead == UINT32_MAX && open)
        return CONST_CONTAINER_OF(open, struct posted_receive, core);
    const struct posted_receive *receive =
        ahead < target->receives.count ? target->receives.first : NULL;
    for (; receive && ahead; ahead--)
        receive = receive->next;
    return receive;
}

/* Where the byte is in the message that a request puts into the peer's memory. */
static uint64_t offset_at_peer(const struct send_request *request, const struct hca_qp *peer,
                               uint64_t address)
{
    if (wr_traits(request) & (WR_IS_WRITE | WR_IS_ATOMIC))
        return address -
               verbs_address_of(&host_of_qp(peer)->verbs, request->rkey, request->remote_address);
    const struct posted_receive *receive =
        wr_traits(request) & WR_USES_RECEIVE ? receive_for(request, peer) : NULL;
    return receive ? offset_in(&receive->buffers, address) : NO_OFFSET;
}

/* NULL unless the request has yet to hand the byte to the adapter of the glimpse. */
static const char *stage_of(const struct search *search, const struct hca_qp *qp,
                            const struct send_request *request)
{
    const struct glimpse *glimpse = search->glimpse;
    const struct hca_qp *peer = peer_of_qp(qp);
    const struct posted_send *posted = posted_send_of(request);
    const struct request_sequence *sequence = &qp->core.requester.sequence;
    uint64_t offset = host_of_qp(qp) == glimpse->host && wr_traits(request) & WR_IS_ANSWERED
                          ? offset_in(&posted->buffers, glimpse->address)
                          : NO_OFFSET;
    bool is_response = offset != NO_OFFSET;
    if (!is_response && peer && host_of_qp(peer) == glimpse->host)
        offset = offset_at_peer(request, peer, glimpse->address);
    if (offset >= request->bytes || brings_unwanted(search, qp, posted, offset))
        return NULL;
    if (!request->end_seq)
        return "had not been sent";
    uint64_t seq = request->first_seq + offset / qp->core.attributes.path_mtu;
    if (is_response)
        return seq >= sequence->oldest ? "was still waiting for its response" : NULL;
    if (seq >= sequence->high_end)
        return "had not been sent that far";
    return response_sequence_classify(&peer->core.responder.sequence, seq_psn(seq), false) ==
                   PSN_DUPLICATE
               ? NULL
               : "had been started, but had not arrived";
}

static bool is_in_a_send_queue(struct search *search)
{
    const struct cluster *cluster = search->history->cluster;
    for (const struct hca_qp *qp = NULL; (qp = cluster_next_qp(cluster, qp));) {
        const struct send_request *request = verbs_qp_of(qp) ? qp->core.requester.first : NULL;
        const char *stage = NULL;
        while (request && !(stage = stage_of(search, qp, request)))
            request = request->next;
        if (request &&
            offer(search, history_with_post(search->history, past_request_of(qp, request)), stage,
                  ""))
            return true;
    }
    return false;
}

/* A UC Write completes as it leaves. */
static bool has_left_unreliably(struct search *search)
{
    const struct history *history = search->history;
    struct extent byte = extent_of(search->glimpse->address, 1);
    const struct memory_event *finish = history_before(history, history->end, MEMORY_FINISH, byte);
    if (!finish || !finish->request.success || finish->request.qp->core.service != WIRE_UC)
        return false;
    struct past_request request = history_with_post(history, finish->request);
    for (const struct memory_event *write = history_at(history, request.post);
         write && (write = history_after(history, write->index, MEMORY_PLACEMENT, byte));)
        if (write->transfer.requester == request.qp &&
            psn_distance(request.first_psn, write->transfer.psn) < request.psn_count)
            return false;
    return request.post &&
           offer(search, request, "had left on UC, and was on the wire or lost", "");
}

struct in_flight in_flight_find(const struct history *history, const struct glimpse *glimpse,
                                uint64_t posted_before)
{
    static bool (*const places[])(struct search *) = {has_landed_since, is_in_dma_stage,
                                                      is_in_a_send_queue, has_left_unreliably};
    struct search search = {history, glimpse, posted_before, {.request = {0}}};
    for (size_t i = 0; i < COUNT_OF(places) && !search.found.request.qp; i++)
        places[i](&search);
    return search.found;
}

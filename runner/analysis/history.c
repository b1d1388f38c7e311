/* Adding an event takes constant time. Searches are linear, and are made only after a failure. */
#include "runner/analysis/history.h"

#include <stdio.h>

#include "hca/ordering.h"

void history_add(struct history *history, const struct memory_event *event)
{
    struct kernel *kernel = history->cluster->kernel;
    uint64_t slot = history->end % HISTORY_EVENTS;
    struct memory_event **page = &history->pages[slot / HISTORY_PAGE_EVENTS];
    if (!*page)
        *page = arena_alloc(&kernel->arena, HISTORY_PAGE_EVENTS, sizeof **page);
    if (!*page) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    struct memory_event *added = &(*page)[slot % HISTORY_PAGE_EVENTS];
    *added = *event;
    added->index = history->end++;
    added->time_ps = kernel->now_ps;
}

struct past_transfer past_transfer_of(const struct dma_job *job, struct memory_range range,
                                      uint32_t offset)
{
    const struct hca_qp *requester = job->kind == DMA_FETCH ? NULL : job->sender;
    if (job->side == QP_REQUESTER)
        requester = job->qp;
    return (struct past_transfer){.qp = job->qp,
                                  .sender = job->sender,
                                  .requester = requester ? requester : peer_of_qp(job->qp),
                                  .psn = job->psn,
                                  .offset = offset,
                                  .side = job->side,
                                  .resent = job->resent,
                                  .is_relaxed = range.is_relaxed};
}

struct past_request past_request_of(const struct hca_qp *qp, const struct send_request *request)
{
    const struct posted_send *posted = posted_send_of(request);
    return (struct past_request){.qp = qp,
                                 .deed = {posted->send.origin, request->opcode},
                                 .number = posted->number,
                                 .posted_ps = posted->posted_ps,
                                 .first_psn = seq_psn(request->first_seq),
                                 .psn_count = (uint32_t)(request->end_seq - request->first_seq),
                                 .receive_number = request->receive_number,
                                 .is_inline = posted->inline_bytes != NULL};
}

const struct memory_event *history_at(const struct history *history, uint64_t index)
{
    if (!index || index >= history->end || history->end - index > HISTORY_EVENTS)
        return NULL;
    uint64_t slot = index % HISTORY_EVENTS;
    return &history->pages[slot / HISTORY_PAGE_EVENTS][slot % HISTORY_PAGE_EVENTS];
}

/* `step` is 1, or its negative in unsigned arithmetic. */
static const struct memory_event *nearest(const struct history *history, uint64_t index,
                                          uint64_t step, uint32_t kinds, struct extent extent)
{
    const struct memory_event *event = history_at(history, index + step);
    while (event && !(event->kind & kinds && extents_overlap(event->extent, extent)))
        event = history_at(history, event->index + step);
    return event;
}

const struct memory_event *history_before(const struct history *history, uint64_t index,
                                          uint32_t kinds, struct extent extent)
{
    return nearest(history, index, UINT64_MAX, kinds, extent);
}

const struct memory_event *history_after(const struct history *history, uint64_t index,
                                         uint32_t kinds, struct extent extent)
{
    return nearest(history, index, 1, kinds, extent);
}

struct past_request history_with_post(const struct history *history, struct past_request request)
{
    const struct memory_event *event = history_at(history, history->end - 1);
    while (event && !(event->kind == MEMORY_POST && is_same_request(&event->request, &request)))
        event = history_at(history, event->index - 1);
    request.post = event ? event->index : 0;
    return request;
}

struct request_search {
    const struct hca_qp *qp;
    bool (*has)(const struct past_request *request, uint32_t key);
    uint32_t key;
    uint64_t time_ps; /* keys come round again, so it must have been posted by then */
};

static bool is_sought(const struct request_search *search, struct past_request request)
{
    return request.qp == search->qp && request.posted_ps <= search->time_ps &&
           search->has(&request, search->key);
}

static struct past_request find_request(const struct history *history, struct request_search search)
{
    const struct hca_qp *qp = search.qp;
    if (!qp || !verbs_qp_of(qp))
        return (struct past_request){0};
    const struct send_request *request =
        qp->ordering ? qp->ordering->sides[QP_REQUESTER].held : NULL;
    if (!request || !is_sought(&search, past_request_of(qp, request)))
        request = qp->core.requester.first;
    for (; request; request = request->next)
        if (is_sought(&search, past_request_of(qp, request)))
            return history_with_post(history, past_request_of(qp, request));
    for (const struct memory_event *event = history_at(history, history->end - 1); event;
         event = history_at(history, event->index - 1))
        if (event->kind == MEMORY_FINISH && is_sought(&search, event->request))
            return history_with_post(history, event->request);
    return (struct past_request){0};
}

static bool has_psn(const struct past_request *request, uint32_t psn)
{
    return psn_distance(request->first_psn, psn) < request->psn_count;
}

struct past_request history_request_of(const struct history *history,
                                       const struct past_transfer *transfer, uint64_t time_ps)
{
    return find_request(
        history, (struct request_search){transfer->requester, has_psn, transfer->psn, time_ps});
}

static bool uses_receive(const struct past_request *request, uint32_t number)
{
    return past_traits(request) & WR_USES_RECEIVE && request->receive_number == number;
}

struct past_request history_request_for_receive(const struct history *history,
                                                const struct hca_qp *qp, uint32_t receive_number,
                                                uint64_t time_ps)
{
    return find_request(history,
                        (struct request_search){qp, uses_receive, receive_number, time_ps});
}

/* Whether the event read the payload of the packet that a placement came in. */
static bool fills(const struct memory_event *event, const struct past_transfer *placement)
{
    const struct past_transfer *read = &event->transfer;
    if (!(event->kind & (MEMORY_FETCH | MEMORY_ATOMIC_READ)) || read->qp != placement->sender ||
        read->psn != placement->psn || read->side == placement->side)
        return false;
    /* An atomic is executed once, however often it is answered. */
    return event->kind == MEMORY_ATOMIC_READ || read->resent == placement->resent;
}

struct provenance history_trace(const struct history *history, uint64_t address, uint64_t before)
{
    const struct memory_event *write =
        history_before(history, before, MEMORY_WRITES, extent_of(address, 1));
    struct provenance found = {.write = write};
    if (!write || write->kind == MEMORY_STORE)
        return found;
    found.request = history_request_of(history, &write->transfer, write->time_ps);
    if (write->kind != MEMORY_PLACEMENT || !found.request.qp || found.request.is_inline)
        return found;
    uint64_t offset = write->transfer.offset + (address - write->extent.start);
    for (const struct memory_event *event = history_at(history, write->index - 1);
         event && event->index > found.request.post && !found.fetch;
         event = history_at(history, event->index - 1)) {
        if (!fills(event, &write->transfer))
            continue;
        found.source = event->extent.start + offset - event->transfer.offset;
        found.fetch = extent_holds(event->extent, found.source) ? event : NULL;
    }
    return found;
}

struct phrase history_writer_text(const struct history *history, const struct memory_event *write)
{
    if (write->kind == MEMORY_STORE)
        return deed_text(write->store.deed);
    struct past_request request = history_request_of(history, &write->transfer, write->time_ps);
    if (request.qp)
        return deed_text(request.deed);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "a request on %s", write->transfer.qp->name);
    return phrase;
}

#include "runner/analysis/signals.h"

static struct signal_entry *slot_for(const struct signal_set *set, enum signal_kind kind,
                                     const void *object)
{
    size_t i = random_key_with_number((uintptr_t)object, kind) & (set->size - 1);
    while (set->entries[i].is_used &&
           (set->entries[i].object != object || set->entries[i].kind != kind))
        i = (i + 1) & (set->size - 1);
    return &set->entries[i];
}

const struct signal_entry *signal_find(const struct signal_set *set, enum signal_kind kind,
                                       const void *object)
{
    const struct signal_entry *entry = set->size ? slot_for(set, kind, object) : NULL;
    return entry && entry->is_used ? entry : NULL;
}

static bool grow(struct signal_set *set)
{
    struct signal_set old = *set;
    size_t size = old.size ? 2 * old.size : 32;
    struct signal_entry *entries = arena_alloc(set->arena, size, sizeof *entries);
    if (!entries)
        return false;
    set->entries = entries;
    set->size = size;
    for (size_t i = 0; i < old.size; i++)
        if (old.entries[i].is_used)
            *slot_for(set, old.entries[i].kind, old.entries[i].object) = old.entries[i];
    return true;
}

struct signal_entry *signal_add(struct signal_set *set, enum signal_kind kind, const void *object)
{
    if (2 * set->count >= set->size && !grow(set))
        return NULL;
    struct signal_entry *entry = slot_for(set, kind, object);
    if (!entry->is_used) {
        *entry = (struct signal_entry){object, kind, true, NULL};
        set->count++;
    }
    return entry;
}

static void probe(struct signal_sink *sink, enum signal_kind kind, const void *object)
{
    CONTAINER_OF(sink, struct signal_probe, sink)->is_hit |=
        signal_find(sink->given, kind, object) != NULL;
}

struct signal_probe signal_probe(const struct signal_set *given)
{
    return (struct signal_probe){{probe, given}, signal_find(given, SIGNAL_ANYTHING, NULL) != NULL};
}

void signal_give_memory(struct signal_sink *sink, const struct host *host, uint32_t region)
{
    sink->take(sink, SIGNAL_SOME_MEMORY, host);
    if (region == UNSET)
        sink->take(sink, SIGNAL_UNKNOWN_MEMORY, host);
    else
        sink->take(sink, SIGNAL_REGION, &host->cluster->scenario->regions[region]);
}

void signal_need_memory(struct signal_sink *sink, const struct host *host, uint32_t region)
{
    if (region == UNSET) {
        sink->take(sink, SIGNAL_SOME_MEMORY, host);
        return;
    }
    sink->take(sink, SIGNAL_UNKNOWN_MEMORY, host);
    sink->take(sink, SIGNAL_REGION, &host->cluster->scenario->regions[region]);
}

void signal_give_completion(struct signal_sink *sink, const struct ibtwin_cq *cq)
{
    const struct host *host = CONTAINER_OF(cq->object.device, struct host, verbs);
    sink->take(sink, SIGNAL_COMPLETION, cq);
    sink->take(sink, SIGNAL_SOME_COMPLETION, host);
    if (sink->given)
        sink->take(sink, SIGNAL_EVENT, host); /* it may overrun */
}

void signal_give_failure(struct signal_sink *sink, const struct hca_qp *qp)
{
    const struct ibtwin_qp *verbs_qp = qp ? verbs_qp_of(qp) : NULL;
    if (!verbs_qp || !sink->given)
        return;
    signal_give_completion(sink, verbs_qp->init.send_cq);
    signal_give_completion(sink, verbs_qp->init.recv_cq);
    sink->take(sink, SIGNAL_MODIFY, qp);
}

void signal_give_request(struct signal_sink *sink, const struct request_effects *request)
{
    const struct ibtwin_qp *peer = request->peer ? verbs_qp_of(request->peer) : NULL;
    if (request->is_signaled)
        signal_give_completion(sink, request->qp->init.send_cq);
    signal_give_failure(sink, request->qp->hca_qp);
    if (request->traits & WR_IS_LOCAL) {
        sink->take(sink, SIGNAL_KEYS, NULL);
        return;
    }
    if (!request->peer && wire_is_datagram(request->qp->hca_qp->core.service) && sink->given)
        sink->take(sink, SIGNAL_ANYTHING, NULL);
    if (!peer)
        return;
    const struct host *peer_host = host_of_qp(request->peer);
    signal_give_failure(sink, request->peer);
    sink->take(sink, SIGNAL_EVENT, peer_host);
    if (request->traits & WR_USES_RECEIVE)
        signal_give_completion(sink, peer->init.recv_cq);
    if (request->traits & (WR_IS_WRITE | WR_IS_ATOMIC))
        signal_give_memory(sink, peer_host, request->remote_region);
    else if (request->traits & WR_CARRIES_PAYLOAD)
        signal_give_memory(sink, peer_host, UNSET);
}

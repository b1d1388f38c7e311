/* The memory of selective repeat. */
#include <stdlib.h>

#include "hca/transport/internal.h"

enum {
    FIRST_CAPACITY = 16
};

QP_RARE bool window_reach(struct window *window, uint64_t end)
{
    if (end <= window->base + window->capacity)
        return true;
    assert(end - window->base <= WIRE_SELECTIVE_WINDOW);
    uint32_t capacity = FIRST_CAPACITY;
    while (capacity < end - window->base)
        capacity *= 2;
    struct window_entry *entries = calloc(capacity, sizeof *entries);
    if (!entries)
        return false;
    for (uint64_t seq = window->base; seq < window->base + window->capacity; seq++)
        entries[seq & (capacity - 1)] = *window_find(window, seq);
    free(window->entries);
    window->entries = entries;
    window->capacity = capacity;
    return true;
}

QP_RARE void window_slide(struct qp *qp, struct window *window, uint64_t base)
{
    for (uint64_t seq = window->base; seq < seq_min(base, window->base + window->capacity); seq++) {
        struct window_entry *entry = window_find(window, seq);
        if (entry->kept)
            qp->device->discard(qp, entry->kept);
        window->due_count -= entry->is_due;
        *entry = (struct window_entry){0};
    }
    window->base = base;
}

QP_RARE bool selective_create(struct qp *qp)
{
    qp->selective = calloc(1, sizeof *qp->selective);
    if (qp->selective)
        qp->selective->requester.hurry_ps = TRANSPORT_NEVER;
    return qp->selective != NULL;
}

static void close_window(struct qp *qp, struct window *window)
{
    window_slide(qp, window, UINT64_MAX);
    free(window->entries);
}

QP_RARE void selective_destroy(struct qp *qp)
{
    struct selective_responder *responder = &qp->selective->responder;
    close_window(qp, &qp->selective->requester.window);
    close_window(qp, &responder->window);
    while (responder->first_answer) {
        struct repeated_answer *answer = responder->first_answer;
        responder->first_answer = answer->next;
        free(answer);
    }
    free(qp->selective);
}

static struct wire_packet *take_kept_at(const struct window *window, uint64_t seq)
{
    struct window_entry *entry = window_find(window, seq);
    struct wire_packet *packet = entry ? entry->kept : NULL;
    if (packet)
        entry->kept = NULL;
    return packet;
}

QP_RARE struct wire_packet *qp_take_kept(struct qp *qp)
{
    if (!qp->attributes.is_selective)
        return NULL;
    struct wire_packet *request =
        take_kept_at(&qp->selective->responder.window, qp->responder.sequence.expected);
    return request ? request
                   : take_kept_at(&qp->selective->requester.window, qp->requester.sequence.oldest);
}

#include "fabric/routing/dependencies.h"

#include <assert.h>

enum visit {
    UNSEEN,
    OPEN,
    CLOSED,
};

static uint32_t find_link_on_cycle(struct graph *graph, const struct turns *turns, uint32_t *stack)
{
    uint8_t *visits = arena_alloc(&graph->arena, graph->link_count, sizeof *visits);
    struct turns *untried = arena_alloc(&graph->arena, graph->link_count, sizeof *untried);
    for (uint32_t start = 0; visits && untried && start < graph->link_count; start++) {
        uint32_t depth = 0;
        uint32_t next = start;
        do {
            if (next == NO_LINK) {
                visits[stack[--depth]] = CLOSED;
            } else if (visits[next] == OPEN) {
                return next;
            } else if (visits[next] == UNSEEN) {
                visits[next] = OPEN;
                untried[depth] = turns[next];
                stack[depth++] = next;
            }
            if (depth > 0)
                next = turns_take(&untried[depth - 1], graph, stack[depth - 1]);
        } while (depth > 0);
    }
    return NO_LINK;
}

/* Searches outwards from `start` until it comes back, noting how it came to each link. */
static void search_round(const struct graph *graph, const struct turns *turns, uint32_t start,
                         uint32_t *queue, uint32_t *previous)
{
    for (uint32_t link = 0; link < graph->link_count; link++)
        previous[link] = NO_LINK;
    queue[0] = start;
    for (uint32_t done = 0, queued = 1;; done++) {
        assert(done < queued);
        uint32_t link = queue[done];
        struct turns untried = turns[link];
        for (uint32_t next; (next = turns_take(&untried, graph, link)) != NO_LINK;) {
            if (previous[next] != NO_LINK)
                continue;
            previous[next] = link;
            if (next == start)
                return;
            queue[queued++] = next;
        }
    }
}

uint32_t dependencies_find_cycle(struct graph *graph, const struct turns *turns, uint32_t *cycle)
{
    uint32_t start = find_link_on_cycle(graph, turns, cycle);
    uint32_t *previous = arena_alloc(&graph->arena, graph->link_count, sizeof *previous);
    if (start == NO_LINK || !previous)
        return 0;
    search_round(graph, turns, start, cycle, previous);
    uint32_t length = 1;
    for (uint32_t link = previous[start]; link != start; link = previous[link])
        length++;
    cycle[0] = start;
    for (uint32_t i = length - 1; i > 0; i--)
        cycle[i] = previous[cycle[(i + 1) % length]];
    return length;
}

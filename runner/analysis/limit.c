#include "runner/analysis/limit.h"

#include <stdlib.h>

#include "runner/analysis/check_cabling.h"

const char *const limit_names[LIMIT_COUNT] = {
    [LIMIT_LINK] = "link",
    [LIMIT_BACKPRESSURE] = "backpressure",
    [LIMIT_LINK_CREDITS] = "link_credits",
    [LIMIT_SEND_WINDOW] = "send_window",
    [LIMIT_READ_DEPTH] = "read_depth",
    [LIMIT_MESSAGE_RATE] = "message_rate",
    [LIMIT_PCIE] = "pcie",
    [LIMIT_CPU] = "cpu",
    [LIMIT_RECEIVER] = "receiver",
    [LIMIT_RETRANSMISSION] = "retransmission",
    [LIMIT_CONGESTION_CONTROL] = "congestion_control",
    [LIMIT_OFFERED_LOAD] = "offered_load",
    [LIMIT_LATENCY] = "latency",
};

const char *place_name(const struct topology *topology, uint32_t place, struct arena *arena)
{
    return place_is_link(topology, place)
               ? directed_link_name(topology, topology_cabled_port(topology, place), arena)
               : topology->nodes[place - place_of_host(topology, 0)].name;
}

static int by_falling_share(const void *left, const void *right)
{
    const struct link_user *a = left;
    const struct link_user *b = right;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return (a->entry > b->entry) - (a->entry < b->entry);
}

void busy_link_rank_users(struct busy_link *link, uint32_t entry_count)
{
    for (uint32_t entry = 0; entry < entry_count; entry++) {
        link->users[entry].entry = entry;
        if (link->users[entry].share > 0)
            link->users[link->user_count++] = link->users[entry];
    }
    qsort(link->users, link->user_count, sizeof *link->users, by_falling_share);
}

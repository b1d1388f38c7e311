#include "runner/analysis/busy_links.h"

enum {
    BUSIEST_LINKS = 5,
    MOST_LINKS = 24, /* with those that limit an entry */
};

/* Keeps the list by falling use. If it has `room` already, the least used falls out. */
static void list_link(struct answers *answers, const struct flow_paths *paths, uint32_t link,
                      uint32_t room)
{
    struct busy_link added = {.link = link, .utilisation = link_utilisation(paths, link)};
    for (uint32_t i = 0; i < answers->link_count; i++)
        if (answers->links[i].link == link)
            return;
    uint32_t place = answers->link_count;
    for (; place && answers->links[place - 1].utilisation < added.utilisation; place--)
        answers->links[place] = answers->links[place - 1];
    answers->links[place] = added;
    answers->link_count += answers->link_count < room && added.utilisation > 0;
}

static void list_blamed(struct answers *answers, const struct flow_paths *paths, struct limit_at at)
{
    if (at.limit != LIMIT_NONE && place_is_link(paths->network->topology, at.place) &&
        answers->link_count < MOST_LINKS)
        list_link(answers, paths, at.place, MOST_LINKS);
}

static void count_flows(struct answers *answers, struct flow_paths *paths, uint32_t entry)
{
    const struct traffic_results *traffic = paths->results->traffic[entry];
    for (size_t i = 0; i < traffic->flow_count; i++) {
        if (traffic->flows[i]->tally.first_post_ps == TIME_NEVER)
            continue;
        flow_paths_select(paths, entry, traffic->flows[i]);
        for (struct busy_link *link = answers->links; link < answers->links + answers->link_count;
             link++) {
            link->users[entry].flows += flow_paths_take(paths, WITH_PAYLOAD, link->link);
            link->users[entry].returning_flows +=
                flow_paths_take(paths, AGAINST_PAYLOAD, link->link);
        }
    }
}

static void share_out(struct busy_link *link, const struct flow_paths *paths)
{
    uint32_t entry_count = paths->results->scenario->traffic_count;
    for (uint32_t entry = 0; entry < entry_count; entry++) {
        struct link_user *user = &link->users[entry];
        /* A lone entry is not counted apart, so its paths must show that it is there. */
        if (entry_count > 1 || user->flows || user->returning_flows)
            user->share = link_share_of_entry(paths, link->link, entry);
    }
    busy_link_rank_users(link, entry_count);
}

bool busy_links_find(struct answers *answers, struct flow_paths *paths, struct arena *arena)
{
    const struct scenario *scenario = paths->results->scenario;
    answers->links = arena_alloc(arena, MOST_LINKS + 1, sizeof *answers->links);
    if (!answers->links)
        return false;
    for (uint32_t link = 0; link < 2 * scenario->topology.cable_count; link++)
        list_link(answers, paths, link, BUSIEST_LINKS);
    for (uint32_t entry = 0; entry < scenario->traffic_count; entry++) {
        list_blamed(answers, paths, answers->entries[entry].at);
        list_blamed(answers, paths, answers->entries[entry].tail);
    }
    for (uint32_t i = 0; i < answers->victim_count; i++)
        list_blamed(answers, paths,
                    (struct limit_at){LIMIT_BACKPRESSURE, answers->victims[i].root});
    for (struct busy_link *link = answers->links; link < answers->links + answers->link_count;
         link++) {
        link->name = place_name(&scenario->topology, link->link, arena);
        link->users = arena_alloc(arena, scenario->traffic_count, sizeof *link->users);
    }
    if (arena->failed)
        return false;
    for (uint32_t entry = 0; entry < scenario->traffic_count; entry++)
        count_flows(answers, paths, entry);
    for (uint32_t i = 0; i < answers->link_count; i++)
        share_out(&answers->links[i], paths);
    return true;
}

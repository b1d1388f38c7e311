#include "runner/report/answers_summary.h"

#include <cJSON.h>

#include "runner/analysis/answers.h"

void summary_add_limit_at(struct branch object, enum limit limit, const char *place)
{
    bool is_known = limit != LIMIT_NONE;
    branch_add(object, "limit",
               is_known ? cJSON_CreateString(limit_names[limit]) : cJSON_CreateNull());
    branch_add(object, "limit_at", is_known ? cJSON_CreateString(place) : cJSON_CreateNull());
}

static void add_limit_at(struct branch object, const struct answers *answers, struct limit_at at)
{
    summary_add_limit_at(object, at.limit, answers->place_names[at.place]);
}

static void add_bound(struct branch bound, const struct entry_answer *answer,
                      const struct traffic_results *traffic)
{
    if (answer->bound_gbps > 0)
        branch_figure(bound, "gbps", answer->bound_gbps);
    if (answer->bound_gbps > 0 && traffic->bus_gbps > 0)
        branch_figure(bound, "bus_gbps", answer->bound_gbps * traffic->bus_gbps / traffic->gbps);
    if (answer->unloaded_ps)
        branch_time(bound, "latency_ns", answer->unloaded_ps);
}

void summary_add_limit(struct branch object, const struct results *results, uint32_t entry)
{
    if (!results->answers)
        return;
    const struct entry_answer *answer = &results->answers->entries[entry];
    add_bound(branch_object(object, "bound"), answer, results->traffic[entry]);
    add_limit_at(object, results->answers, answer->at);
    branch_figure(object, "limit_at_share", answer->place_share);
    struct branch shares = branch_object(object, "time_shares");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        branch_figure(shares, limit_names[limit], answer->shares[limit]);
    if (answer->tail.limit == LIMIT_NONE)
        return;
    struct branch tail = branch_object(object, "tail");
    branch_time(tail, "wait_ns", answer->tail_wait_ps);
    add_limit_at(tail, results->answers, answer->tail);
}

static void add_link(struct branch item, const struct scenario *scenario,
                     const struct busy_link *link)
{
    branch_text(item, "link", link->name);
    branch_figure(item, "utilisation", link->utilisation);
    struct branch users = branch_list(item, "shared_by");
    for (const struct link_user *user = link->users; user < link->users + link->user_count;
         user++) {
        struct branch object = branch_object(users, NULL);
        branch_text(object, "traffic", scenario->traffic[user->entry].name);
        branch_figure(object, "share", user->share);
        if (!user->flows && !user->returning_flows)
            continue;
        branch_integer(object, "flows", user->flows);
        branch_integer(object, "returning_flows", user->returning_flows);
    }
}

void summary_add_busiest(struct branch root, const struct scenario *scenario,
                         const struct busy_link *links, uint32_t count)
{
    struct branch list = branch_list(root, "busiest_links");
    for (uint32_t i = 0; i < count; i++)
        add_link(branch_object(list, NULL), scenario, &links[i]);
}

void summary_add_links(struct branch root, const struct results *results)
{
    const struct answers *answers = results->answers;
    if (!answers)
        return;
    summary_add_busiest(root, results->scenario, answers->links, answers->link_count);
    struct branch list = branch_list(root, "victims");
    for (uint32_t i = 0; i < answers->victim_count; i++) {
        const struct victims *victims = &answers->victims[i];
        struct branch item = branch_object(list, NULL);
        branch_text(item, "traffic", results->traffic[victims->entry]->name);
        branch_integer(item, "flows", victims->flows);
        branch_text(item, "root", answers->place_names[victims->root]);
        branch_integer(item, "flows_of_root", victims->flows_of_root);
    }
}

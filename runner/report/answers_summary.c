#include "runner/report/answers_summary.h"

#include <cJSON.h>

#include "runner/analysis/answers.h"

static void add_limit_at(struct branch object, const struct answers *answers, struct limit_at at)
{
    bool is_known = at.limit != LIMIT_NONE;
    branch_add(object, "limit",
               is_known ? cJSON_CreateString(limit_names[at.limit]) : cJSON_CreateNull());
    branch_add(object, "limit_at",
               is_known ? cJSON_CreateString(answers->place_names[at.place]) : cJSON_CreateNull());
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

static void add_link(struct branch item, const struct results *results,
                     const struct busy_link *link)
{
    branch_text(item, "link", results->answers->place_names[link->link]);
    branch_figure(item, "utilisation", link->utilisation);
    struct branch users = branch_list(item, "shared_by");
    for (const struct link_user *user = link->users; user < link->users + link->user_count;
         user++) {
        struct branch object = branch_object(users, NULL);
        branch_text(object, "traffic", results->traffic[user->entry]->name);
        branch_figure(object, "share", user->share);
        branch_integer(object, "flows", user->flows);
        branch_integer(object, "returning_flows", user->returning_flows);
    }
}

void summary_add_links(struct branch root, const struct results *results)
{
    const struct answers *answers = results->answers;
    if (!answers)
        return;
    struct branch links = branch_list(root, "busiest_links");
    for (uint32_t i = 0; i < answers->link_count; i++)
        add_link(branch_object(links, NULL), results, &answers->links[i]);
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

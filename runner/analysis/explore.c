#include "runner/analysis/explore.h"

#include <stdio.h>
#include <string.h>

#include "runner/analysis/analysis.h"

#define USUAL_LONGEST_DELAY_PS (10 * PS_PER_US)
#define MAX_DELAY_PS PS_PER_MS

enum {
    /* Several delays can add up within one timeout, and must still not look like a loss. */
    DELAYS_PER_TIMEOUT = 64,
    /* A run is given up after this many times the usual run's events, and these spare ones. */
    EVENT_ALLOWANCE = 100,
    SPARE_EVENTS = 10000000,
    SEED_BITS = 48, /* so that JSON holds it as a number */
};

struct explorer explorer_start(struct scenario *scenario)
{
    return (struct explorer){
        .scenario = scenario, .given_seed = scenario->seed, .given_plan = scenario->choices};
}

void explorer_release(struct explorer *explorer)
{
    world_free(explorer->world);
    commands_release(&explorer->commands);
    explorer->world = NULL;
    explorer->results = NULL;
}

static bool is_wanted(struct explorer *explorer)
{
    explorer->is_abandoned = explorer->may_go_on && !explorer->may_go_on(explorer->context);
    return !explorer->is_abandoned;
}

static bool on_progress(void *context, const struct progress_record *progress)
{
    (void)progress;
    struct explorer *explorer = context;
    return is_wanted(explorer) && (!explorer->longest_delay_ps ||
                                   world_cluster(explorer->world)->kernel->event_count <
                                       SPARE_EVENTS + EVENT_ALLOWANCE * explorer->usual_events);
}

static bool build_world(struct explorer *explorer, uint64_t seed, struct choice_plan plan,
                        struct error *error)
{
    explorer_release(explorer);
    explorer->scenario->seed = seed;
    explorer->scenario->choices = plan;
    if (!is_wanted(explorer))
        return false;
    explorer->world = world_create_for_commands(explorer->scenario, &explorer->commands, error);
    return explorer->world && (analysis_attach(explorer->world) || error_out_of_memory(error));
}

static bool run_world(struct explorer *explorer, struct error *error)
{
    struct trace_hooks hooks = {.context = explorer, .progress = on_progress};
    explorer->results = world_run(explorer->world, &hooks, error);
    if (!commands_finish(&explorer->commands, error))
        return false;
    return explorer->results || (error->kind == ERROR_NONE && !explorer->is_abandoned);
}

static struct symptom symptom_of(const struct results *results)
{
    struct symptom symptom = {.verdict = results ? results->verdict : VERDICT_TIME_LIMIT};
    const struct finding *finding = results ? results->findings.first : NULL;
    while (finding && finding->kind->severity != SEVERITY_ERROR)
        finding = finding->next;
    if (finding)
        snprintf(symptom.code, sizeof symptom.code, "%s", finding->kind->code);
    return symptom;
}

bool symptoms_match(const struct symptom *a, const struct symptom *b)
{
    return a->verdict == b->verdict && strcmp(a->code, b->code) == 0;
}

bool explorer_replay(struct explorer *explorer, uint64_t seed, struct choice_plan plan,
                     struct symptom *symptom, struct error *error)
{
    if (!build_world(explorer, seed, plan, error) || !run_world(explorer, error))
        return false;
    *symptom = symptom_of(explorer->results);
    return true;
}

static uint64_t delay_cap_ps(struct world *world)
{
    /* Real programs destroy their QPs before they end. */
    uint64_t cap_ps = min_u64(
        MAX_DELAY_PS, world_cluster(world)->verbs_commons.shortest_timeout_ps / DELAYS_PER_TIMEOUT);
    for (const struct hca_qp *qp = NULL; (qp = cluster_next_qp(world_cluster(world), qp));)
        cap_ps = min_u64(cap_ps, qp_timeout_ps(&qp->core) / DELAYS_PER_TIMEOUT);
    return cap_ps;
}

static bool run_as_given(struct explorer *explorer, struct error *error)
{
    explorer->longest_delay_ps = 0;
    if (!build_world(explorer, explorer->given_seed, explorer->given_plan, error))
        return false;
    /* Programs can set timeouts, so the QPs are asked both before and after. */
    uint64_t cap_ps = delay_cap_ps(explorer->world);
    if (!run_world(explorer, error))
        return false;
    explorer->usual_end_ps = explorer->results->end_ps;
    explorer->usual_events = explorer->results->totals.events;
    explorer->longest_delay_ps = min_u64(max_u64(USUAL_LONGEST_DELAY_PS, explorer->usual_end_ps),
                                         min_u64(cap_ps, delay_cap_ps(explorer->world)));
    return true;
}

static bool run_seeded(struct explorer *explorer, uint64_t run, struct error *error)
{
    /* Long delays can hide a narrow race, so some runs have only short ones. */
    static const uint64_t divisors[] = {1, 1, 1, 1, 1, 1, 8, 64};
    uint64_t seed = random_key_with_number(explorer->given_seed, run) >> (64 - SEED_BITS);
    uint64_t divisor = divisors[seed % COUNT_OF(divisors)];
    struct choice_plan plan = {.longest_delay_ps = divide_up(explorer->longest_delay_ps, divisor),
                               .seed = seed};
    return build_world(explorer, seed, plan, error) && run_world(explorer, error);
}

bool explorer_run(struct explorer *explorer, uint64_t run, struct run_outcome *outcome,
                  struct error *error)
{
    if ((run == 1 || !explorer->longest_delay_ps) && !run_as_given(explorer, error))
        return false;
    if (run > 1 && !run_seeded(explorer, run, error))
        return false;
    const struct results *results = explorer->results;
    *outcome = (struct run_outcome){
        .run = run,
        .symptom = symptom_of(results),
        .choice_count = results ? results->choice_count : 0,
        .differs = run > 1 && (!results || results->choice_count ||
                               results->end_ps != explorer->usual_end_ps ||
                               results->totals.events != explorer->usual_events),
    };
    return true;
}

static bool is_simpler(const struct run_outcome *a, const struct run_outcome *b)
{
    return a->choice_count != b->choice_count ? a->choice_count < b->choice_count : a->run < b->run;
}

static void join_group(struct failure_group *group, const struct run_outcome *outcome)
{
    size_t place = min_u64(group->count++, SHRINK_CANDIDATES);
    for (; place > 0 && is_simpler(outcome, &group->simplest[place - 1]); place--)
        if (place < SHRINK_CANDIDATES)
            group->simplest[place] = group->simplest[place - 1];
    if (place < SHRINK_CANDIDATES)
        group->simplest[place] = *outcome;
    if (group->count == 1 || outcome->run < group->first_run)
        group->first_run = outcome->run;
}

bool exploration_add(struct exploration *exploration, const struct run_outcome *outcome,
                     struct arena *arena)
{
    enum verdict verdict = outcome->symptom.verdict;
    exploration->runs++;
    exploration->verdicts[verdict]++;
    exploration->differing_runs += outcome->differs;
    if (verdict == VERDICT_OK || verdict == VERDICT_TIME_LIMIT)
        return true;
    exploration->failures++;
    struct failure_group **link = &exploration->groups;
    while (*link && !symptoms_match(&(*link)->simplest[0].symptom, &outcome->symptom))
        link = &(*link)->next;
    struct failure_group *group = *link ? *link : arena_alloc(arena, 1, sizeof *group);
    if (!group)
        return false;
    join_group(group, outcome);
    /* Its first run may have changed, so it is taken out and put back in order. */
    *link = group->next;
    for (link = &exploration->groups; *link && (*link)->first_run < group->first_run;)
        link = &(*link)->next;
    group->next = *link;
    *link = group;
    return true;
}

#include "runner/cli/sweep_plan.h"

#include <string.h>

#include "runner/api/run.h"
#include "runner/cli/shared_options.h"
#include "runner/cli/workers.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/text_file.h"
#include "runner/world/footprint.h"

enum {
    MAX_CASES = 1000000
};

/* The reader takes every change for a --set, and a refused case is listed with its values anyway.
 */
static void drop_blame(const struct scenario_changes *changes, size_t first_varied,
                       struct error *error)
{
    char *blame = strstr(error->message, " (after --set ");
    for (size_t i = first_varied; blame && i < changes->set_count; i++)
        if (strstr(blame, json_quote(changes->sets[i]).text))
            *blame = '\0';
}

/* With a NULL seed, the combination has the one that the scenario or the command line gives. */
static struct scenario *load(const struct sweep_plan *plan, size_t combination,
                             const uint64_t *seed, struct error *error)
{
    struct arena scratch = {0};
    struct scenario_changes changes = options_scenario_changes(plan->arguments);
    struct json_text seed_text = quantity_text(seed ? *seed : 0, DIMENSION_NONE);
    struct scenario *scenario = NULL;
    if (vary_add_values(&changes, &plan->results.grid, combination, &scratch, error)) {
        if (seed && plan->seeds > 1)
            changes.seed = seed_text.text;
        scenario = scenario_parse(plan->text, plan->arguments->operand, &changes, error);
        if (!scenario)
            drop_blame(&changes, plan->arguments->options[OPTION_SET].count, error);
    }
    arena_free(&scratch);
    return scenario;
}

struct scenario *sweep_plan_load(const struct sweep_plan *plan, const struct sweep_case *one,
                                 struct error *error)
{
    return load(plan, one->combination, &one->seed, error);
}

static bool read_grid(struct sweep_plan *plan, struct error *error)
{
    const struct word_list *varied = &plan->arguments->options[OPTION_VARY];
    struct vary_grid *grid = &plan->results.grid;
    if (!vary_parse(grid, varied->words, varied->count, plan->arena, error) ||
        !vary_check_paths(grid, plan->arena, error))
        return false;
    for (size_t i = 0; i < grid->axis_count; i++)
        if (strcmp(grid->axes[i].path, "seed") == 0 &&
            (plan->seeds > 1 || option_given(plan->arguments, OPTION_SEED)))
            return error_input(error, "--vary: the seed is also given by --seed%s; keep one",
                               plan->seeds > 1 ? "s" : "");
    return grid->combination_count * plan->seeds <= MAX_CASES ||
           error_input(error, "--seeds: that makes more than %d cases; use fewer seeds or values",
                       MAX_CASES);
}

static bool read_options(struct sweep_plan *plan, struct error *error)
{
    const struct arguments *arguments = plan->arguments;
    const struct word_list *required = &arguments->options[OPTION_REQUIRE];
    struct sweep_results *results = &plan->results;
    if (!shard_read(&plan->shard, option_value(arguments, OPTION_SHARD), error))
        return false;
    results->is_shard = option_given(arguments, OPTION_SHARD);
    plan->seeds = 1;
    plan->jobs = plan->shard.cores;
    if (!options_read_count(option_value(arguments, OPTION_SEEDS), MAX_CASES, &plan->seeds, error))
        return error_at(error, "--seeds");
    if (!options_read_count(option_value(arguments, OPTION_JOBS), MAX_WORKERS, &plan->jobs, error))
        return error_at(error, "--jobs");
    plan->folder = options_result_folder(arguments, plan->arena);
    results->requirements =
        arena_alloc(plan->arena, required->count, sizeof *results->requirements);
    if (!plan->folder || !results->requirements)
        return error_out_of_memory(error);
    results->requirement_count = required->count;
    for (size_t i = 0; i < required->count; i++)
        if (!requirement_parse(&results->requirements[i], required->words[i], plan->arena, error))
            return false;
    return read_grid(plan, error);
}

/*
 * Gives the seed of cases that are refused. The scenario may need the varied values to be whole,
 * but a fault that none of them changes is bad input.
 */
static bool check_scenario(struct sweep_plan *plan, uint64_t *seed, struct error *error)
{
    const char *path = plan->arguments->operand;
    struct text_file file;
    if (!text_file_read(&file, path, plan->arena, error))
        return error_at(error, "%s", path);
    plan->text = file.text;
    struct scenario_changes changes = options_scenario_changes(plan->arguments);
    struct error fault = {0};
    struct scenario *scenario = scenario_parse(plan->text, path, &changes, &fault);
    bool can_be_mended = scenario != NULL;
    *seed = scenario ? scenario->seed : 1;
    scenario_free(scenario);
    for (size_t i = 0; !can_be_mended && i < plan->results.grid.combination_count; i++) {
        struct error again = {0};
        scenario_free(load(plan, i, NULL, &again));
        can_be_mended = strcmp(again.message, fault.message) != 0;
    }
    if (!can_be_mended)
        *error = fault;
    return can_be_mended;
}

static bool add_case(struct sweep_plan *plan, uint64_t number, uint64_t usual_seed,
                     struct error *error)
{
    struct sweep_case *one = &plan->results.cases[plan->results.case_count++];
    struct error refusal = {0};
    one->combination = number / plan->seeds;
    struct scenario *scenario = load(plan, one->combination, NULL, &refusal);
    one->seed = (scenario ? scenario->seed : usual_seed) + number % plan->seeds;
    if (scenario && plan->seeds > 1) {
        scenario_free(scenario);
        scenario = sweep_plan_load(plan, one, &refusal);
    }
    if (!scenario) {
        one->error = arena_copy_text(plan->arena, refusal.message);
        return one->error || error_out_of_memory(error);
    }
    const char *path = sweep_store_path(&plan->store, scenario, plan->arena);
    uint64_t bytes =
        footprint_check(scenario, &refusal) ? footprint_bytes(footprint_of(scenario)) : 0;
    scenario_free(scenario);
    one->summary = path ? sweep_store_read(path, plan->arena) : NULL;
    if (one->summary) {
        plan->reused_count++;
    } else {
        plan->pending[plan->pending_count++] = (struct pending_case){one, path};
        plan->largest_bytes = max_u64(plan->largest_bytes, bytes);
    }
    return (path && !plan->arena->failed) || error_out_of_memory(error);
}

static bool list_cases(struct sweep_plan *plan, uint64_t usual_seed, struct error *error)
{
    uint64_t total = plan->results.grid.combination_count * plan->seeds;
    size_t most = divide_up(total, plan->shard.count);
    plan->results.cases = arena_alloc(plan->arena, most, sizeof *plan->results.cases);
    plan->pending = arena_alloc(plan->arena, most, sizeof *plan->pending);
    if (!plan->results.cases || !plan->pending)
        return error_out_of_memory(error);
    for (uint64_t number = plan->shard.index; number < total; number += plan->shard.count) {
        if (progress_is_due(&plan->progress))
            progress_show(&plan->progress, "reading case %zu of %zu", plan->results.case_count + 1,
                          most);
        if (!add_case(plan, number, usual_seed, error))
            return false;
    }
    return true;
}

/* Runs a case for an instant, to learn the shape of its summary. */
static bool try_requirements(void *context, uint64_t task, void *result, struct error *error)
{
    const struct sweep_plan *plan = context;
    const struct word_list *words = &plan->arguments->options[OPTION_VARY];
    const char *varied = "";
    (void)result;
    for (size_t i = 0; varied && i < words->count; i++)
        varied = arena_format(plan->arena, "%s %s", varied, words->words[i]);
    struct error ignored = {0}; /* the case will report it */
    struct run run = {.scenario = sweep_plan_load(plan, plan->pending[task].one, &ignored)};
    if (!run.scenario || !varied)
        return true;
    run.scenario->time_limit_ps = 1;
    if (!run_prepare(&run, NULL, 0, &ignored) ||
        !run_execute(&run, &(struct run_options){0}, &ignored))
        return true;
    for (size_t i = 0; i < plan->results.requirement_count; i++)
        if (!requirement_check_early(&plan->results.requirements[i], run.summary, varied,
                                     plan->arena, error))
            return false;
    return true;
}

static bool accept_result(void *context, uint64_t task, const void *result, struct error *error)
{
    (void)context, (void)task, (void)result, (void)error;
    return true;
}

static bool always(void *context)
{
    (void)context;
    return true;
}

/* A misspelt path should not cost a night's runs before it shows. */
static bool check_requirements_early(struct sweep_plan *plan, struct error *error)
{
    if (!plan->results.requirement_count || !plan->pending_count)
        return true;
    struct task_set trial = {1, 0, plan, try_requirements, accept_result, always, NULL};
    struct error fault = {0};
    uint64_t failed = 0;
    if (workers_run(&trial, 1, &failed, plan->arena, &fault) || fault.kind != ERROR_INPUT)
        return true;
    *error = fault;
    return false;
}

bool sweep_plan_make(struct sweep_plan *plan, struct error *error)
{
    uint64_t usual_seed = 0;
    return read_options(plan, error) && check_scenario(plan, &usual_seed, error) &&
           sweep_store_open(&plan->store, plan->folder, plan->arena, error) &&
           list_cases(plan, usual_seed, error) && check_requirements_early(plan, error);
}

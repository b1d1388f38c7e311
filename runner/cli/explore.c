/* ibtwin explore */
#include "runner/cli/explore.h"

#include <inttypes.h>

#include "runner/analysis/explore_notes.h"
#include "runner/api/replay_page.h"
#include "runner/cli/interrupt.h"
#include "runner/cli/progress.h"
#include "runner/cli/shared_options.h"
#include "runner/cli/workers.h"
#include "runner/report/exploration.h"
#include "runner/scenario/json_write.h"
#include "runner/world/footprint.h"

enum {
    USUAL_RUNS = 1000,
    MAX_RUNS = 1000000000,
};

/* Its tasks are all the runs of the first combination, then those of the second, and so on. */
struct search {
    const struct arguments *arguments;
    struct arena *arena;
    struct error *error;
    struct scenario *given_scenario; /* until it is the one case */
    const struct commands *commands; /* NULL for `explore` */
    uint64_t runs, jobs;
    struct exploration_report report;
    size_t loaded_count;
    uint64_t task_count, tasks_done, failures;
    uint64_t largest_bytes; /* the footprint of a case */
    const struct cJSON *summary;
    struct progress progress;
    struct interrupts interrupts;
};

static bool load_case(struct search *search)
{
    struct scenario_changes changes = options_scenario_changes(search->arguments);
    struct scenario *scenario =
        search->commands ? search->given_scenario
                         : vary_load(&search->report.grid, search->loaded_count,
                                     search->arguments->operand, &changes, search->error);
    if (!scenario)
        return false;
    struct explorer *explorer = &search->report.cases[search->loaded_count++].explorer;
    *explorer = explorer_start(scenario);
    if (search->commands)
        explorer->commands = *search->commands;
    search->given_scenario = NULL;
    search->largest_bytes = max_u64(search->largest_bytes, footprint_bytes(footprint_of(scenario)));
    struct world *world = world_create(scenario, search->error);
    bool is_sound = world != NULL;
    world_free(world);
    return is_sound;
}

/* Everything that can find fault with the input, before anything is written. */
static bool prepare(struct search *search)
{
    const struct arguments *arguments = search->arguments;
    const struct word_list *varied = &arguments->options[OPTION_VARY];
    struct exploration_report *report = &search->report;
    struct error *error = search->error;
    enum option runs = search->commands ? OPTION_EXPLORE : OPTION_RUNS;
    if (!options_read_count(option_value(arguments, runs), MAX_RUNS, &search->runs, error))
        return error_at(error, "%s", option_name(runs));
    if (!options_read_count(option_value(arguments, OPTION_JOBS), MAX_WORKERS, &search->jobs,
                            error))
        return error_at(error, "--jobs");
    if (!vary_parse(&report->grid, varied->words, varied->count, search->arena, error))
        return false;
    size_t count = report->grid.combination_count;
    search->task_count = count * search->runs;
    report->folder = options_result_folder(arguments, search->arena);
    report->cases = arena_alloc(search->arena, count, sizeof *report->cases);
    if (!report->folder || !report->cases)
        return error_out_of_memory(error);
    while (search->loaded_count < count)
        if (!load_case(search))
            return false;
    return true;
}

static bool may_go_on(void *context)
{
    struct search *search = context;
    if (progress_is_due(&search->progress))
        progress_show(&search->progress, "%" PRIu64 " of %" PRIu64 " runs, %" PRIu64 " failed%s",
                      search->tasks_done, search->task_count, search->failures,
                      search->tasks_done == search->task_count ? "; shrinking" : "");
    return !interrupts_pending(&search->interrupts);
}

static bool perform(void *context, uint64_t task, void *result, struct error *error)
{
    const struct search *search = context;
    struct explorer *explorer = &search->report.cases[task / search->runs].explorer;
    bool ran = explorer_run(explorer, task % search->runs + 1, result, error);
    explorer_release(explorer);
    return ran;
}

static bool collect(void *context, uint64_t task, const void *result, struct error *error)
{
    struct search *search = context;
    struct exploration *found = &search->report.cases[task / search->runs].found;
    uint64_t failures_before = found->failures;
    if (!exploration_add(found, result, search->arena))
        return error_out_of_memory(error);
    search->tasks_done++;
    search->failures += found->failures - failures_before;
    return true;
}

static bool make_runs(struct search *search)
{
    struct task_set tasks = {
        search->task_count, sizeof(struct run_outcome), search, perform, collect, may_go_on, NULL};
    uint64_t failed = UINT64_MAX;
    uint32_t jobs = options_jobs_that_fit(search->arguments, search->jobs, search->largest_bytes);
    if (workers_run(&tasks, jobs, &failed, search->arena, search->error))
        return true;
    if (failed == UINT64_MAX)
        return false;
    struct error cause = *search->error;
    char combination[48] = "";
    if (search->report.grid.axis_count)
        snprintf(combination, sizeof combination, " of combination %" PRIu64,
                 failed / search->runs + 1);
    return error_machine(search->error, "run %" PRIu64 "%s: %s", failed % search->runs + 1,
                         combination, cause.message);
}

static bool shrink_case(struct search *search, size_t index)
{
    struct exploration_report *report = &search->report;
    struct explored_case *explored = &report->cases[index];
    explored->explorer.may_go_on = may_go_on;
    explored->explorer.context = search;
    if (!shrink_failure(&explored->explorer, explored->found.groups, &explored->shrinking,
                        search->arena, search->error))
        return false;
    if (!report->first_failing) {
        report->first_failing = explored;
        explored->file_name = failing_file_name;
        return explore_note_choices(explored->explorer.world, search->error);
    }
    explorer_release(&explored->explorer);
    explored->file_name = arena_format(search->arena, "failing-%zu.json", index + 1);
    return explored->file_name || error_out_of_memory(search->error);
}

static bool search_and_save(struct search *search)
{
    struct exploration_report *report = &search->report;
    bool has_page = !option_given(search->arguments, OPTION_NO_REPORT);
    if (!exploration_check_folder(report->folder, has_page, search->error) || !make_runs(search))
        return false;
    /* Only now, with no more workers to fork, may this process run programs. */
    for (size_t i = 0; i < search->loaded_count; i++)
        if (report->cases[i].found.failures && !shrink_case(search, i))
            return false;
    if (has_page && report->first_failing) {
        report->page = replay_page(&report->first_failing->explorer, search->arena, search->error);
        if (!report->page)
            return false;
    }
    search->summary = exploration_summary(report, search->arena);
    if (!search->summary)
        return error_out_of_memory(search->error);
    return may_go_on(search) &&
           exploration_save(report, search->summary, search->arena, search->error);
}

static enum exit_status conclude(const struct search *search)
{
    if (option_given(search->arguments, OPTION_JSON)) {
        json_write(stdout, search->summary);
    } else if (!option_given(search->arguments, OPTION_QUIET)) {
        exploration_print(stdout, &search->report);
        if (fflush(stdout) == 0)
            fprintf(stderr, "Exploring took %.2f s\n", progress_elapsed_s(&search->progress));
    }
    return search->failures ? EXIT_NOT_PASSED : EXIT_PASSED;
}

enum exit_status explore_with_commands(const struct arguments *arguments, struct scenario *scenario,
                                       const struct commands *commands, struct arena *arena,
                                       struct error *error)
{
    struct search search = {.arguments = arguments,
                            .arena = arena,
                            .error = error,
                            .given_scenario = scenario,
                            .commands = commands,
                            .runs = USUAL_RUNS,
                            .jobs = workers_usual_count(),
                            .progress = progress_start(!option_given(arguments, OPTION_QUIET))};
    bool saved = prepare(&search);
    if (saved) {
        interrupts_hold(&search.interrupts);
        saved = search_and_save(&search);
        progress_erase(&search.progress);
        if (!saved && interrupts_pending(&search.interrupts))
            fputs("ibtwin: interrupted; no results were written\n", stderr);
        interrupts_release(&search.interrupts);
    }
    enum exit_status status = saved ? conclude(&search) : EXIT_MACHINE_FAILED;
    for (size_t i = 0; i < search.loaded_count; i++) {
        explorer_release(&search.report.cases[i].explorer);
        scenario_free(search.report.cases[i].explorer.scenario);
    }
    scenario_free(search.given_scenario);
    return status;
}

static enum exit_status explore(const struct arguments *arguments, struct arena *arena,
                                struct error *error)
{
    return explore_with_commands(arguments, NULL, NULL, arena, error);
}

const struct command explore_command = {
    .name = "explore",
    .operand = "SCENARIO",
    .summary = "Search legal timings for a failure, and write it as a scenario to replay",
    .details = "Examples:\n"
               "  ibtwin explore mine.json\n"
               "  ibtwin explore mine.json --runs 300 --vary memory.b.relaxed_ordering=false,true\n"
               "\n"
               "Exit status:\n"
               "  0  no run ended in a failed assertion, an error, a deadlock or a livelock\n"
               "  1  some did; failing.json in the result folder replays one, and report.html\n"
               "     shows it\n"
               "  2  bad input; nothing is written\n"
               "  3  out of memory, a worker died, or the output could not be written\n",
    .options = OPTION_BIT(OPTION_RUNS) | OPTION_BIT(OPTION_VARY) | OPTION_BIT(OPTION_JOBS) |
               OPTION_BIT(OPTION_SET) | OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_SEED) |
               OPTION_BIT(OPTION_OUT) | OPTION_BIT(OPTION_NO_REPORT) | OPTION_BIT(OPTION_JSON) |
               OPTION_BIT(OPTION_QUIET),
    .run = explore,
};

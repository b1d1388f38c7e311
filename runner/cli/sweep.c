/* ibtwin sweep */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runner/api/run.h"
#include "runner/cli/interrupt.h"
#include "runner/cli/shared_options.h"
#include "runner/cli/sweep_plan.h"
#include "runner/cli/workers.h"
#include "runner/report/plain_text.h"
#include "runner/scenario/json_write.h"

enum {
    USUAL_WIDTH = 120
};

/* Its tasks are the plan's pending cases. */
struct sweep {
    struct sweep_plan plan;
    struct sweep_table table;
    struct interrupts interrupts;
    size_t ended_count, ran_count;
};

static bool may_go_on(void *context)
{
    struct sweep *sweep = context;
    struct sweep_plan *plan = &sweep->plan;
    size_t total = plan->results.case_count;
    size_t done = total - plan->pending_count + sweep->ended_count;
    if (progress_is_due(&plan->progress))
        progress_show(&plan->progress, "%zu of %zu cases in %.0f s, %zu refused or crashed", done,
                      total, progress_elapsed_s(&plan->progress),
                      done - plan->reused_count - sweep->ran_count);
    return !interrupts_pending(&sweep->interrupts);
}

static bool simulate(const struct sweep_plan *plan, const struct pending_case *pending,
                     struct run *run, struct error *error)
{
    run->scenario = sweep_plan_load(plan, pending->one, error);
    if (!run->scenario)
        return false;
    const char *path = sweep_store_path(&plan->store, run->scenario, &run->arena);
    if (!path)
        return error_out_of_memory(error);
    if (strcmp(path, pending->path) != 0)
        return error_input(error, "a file that it imports changed during the sweep; sweep again");
    return run_prepare(run, NULL, 0, error) && run_execute(run, &(struct run_options){0}, error);
}

/* The result is the case's own error. Only a summary that cannot be saved stops the sweep. */
static bool perform(void *context, uint64_t task, void *result, struct error *error)
{
    struct sweep *sweep = context;
    const struct pending_case *pending = &sweep->plan.pending[task];
    struct error *problem = result;
    struct run run = {0};
    *problem = (struct error){0};
    interrupts_release(&sweep->interrupts);
    bool ran = simulate(&sweep->plan, pending, &run, problem);
    interrupts_hold(&sweep->interrupts);
    bool ok = !ran || sweep_store_write(&sweep->plan.store, pending->path, run.summary, error);
    run_free(&run);
    return ok;
}

static bool end_case(void *context, uint64_t task, const struct error *problem, struct error *error)
{
    struct sweep *sweep = context;
    const struct pending_case *pending = &sweep->plan.pending[task];
    struct sweep_case *one = pending->one;
    one->summary = sweep_store_read(pending->path, sweep->plan.arena);
    if (!one->summary)
        one->error = arena_copy_text(sweep->plan.arena, problem->message);
    sweep->ended_count++;
    sweep->ran_count += one->summary != NULL;
    if (sweep->plan.arena->failed)
        return error_out_of_memory(error);
    return one->summary || problem->kind != ERROR_NONE ||
           error_machine(error, "cannot read %s back; choose another folder with --out",
                         pending->path);
}

static bool collect(void *context, uint64_t task, const void *result, struct error *error)
{
    return end_case(context, task, result, error);
}

/* A path is bad input if it fits no summary, unless no run came to a proper end. */
static bool check_requirement(const struct sweep_plan *plan, const struct requirement *requirement,
                              struct error *error)
{
    struct error fault = {0};
    for (size_t i = 0; i < plan->results.case_count; i++) {
        const cJSON *summary = plan->results.cases[i].summary;
        struct error found = {0};
        if (!summary)
            continue;
        if (requirement_check(requirement, summary, plan->arena, &found))
            return true;
        if (strcmp(json_member(summary, "verdict")->valuestring, "ok") == 0)
            fault = found;
    }
    *error = fault;
    return fault.kind == ERROR_NONE;
}

static bool run_and_save(struct sweep *sweep, struct error *error)
{
    struct sweep_plan *plan = &sweep->plan;
    bool merges = !plan->results.is_shard;
    bool has_page = !option_given(plan->arguments, OPTION_NO_REPORT);
    struct task_set tasks = {
        plan->pending_count, sizeof(struct error), sweep, perform, collect, may_go_on, end_case};
    uint64_t failed = 0;
    if ((merges && !sweep_check_folder(plan->folder, has_page, error)) ||
        !sweep_store_make_folder(&plan->store, error))
        return false;
    uint32_t jobs = options_jobs_that_fit(plan->arguments, min_u64(plan->jobs, plan->pending_count),
                                          plan->largest_bytes);
    bool has_run = workers_run(&tasks, jobs, &failed, plan->arena, error);
    sweep_store_tidy(&plan->store);
    if (!has_run)
        return false;
    for (size_t i = 0; merges && i < plan->results.requirement_count; i++)
        if (!check_requirement(plan, &plan->results.requirements[i], error))
            return false;
    if (!sweep_table_build(&sweep->table, &plan->results, plan->arena))
        return error_out_of_memory(error);
    return !merges || sweep_save(&sweep->table, plan->folder, has_page, plan->arena, error);
}

static size_t terminal_width(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    const char *columns = getenv("COLUMNS");
    size_t width = columns ? strtoul(columns, NULL, 10) : 0;
    return width ? width : USUAL_WIDTH;
}

static bool print_for_people(const struct sweep *sweep)
{
    const struct sweep_plan *plan = &sweep->plan;
    size_t saved = plan->reused_count + sweep->ran_count;
    if (plan->results.is_shard) {
        sweep_print_errors(stdout, &sweep->table);
        printf("Shard %" PRIu64 "/%" PRIu64
               " has saved %zu case%s; to merge, sweep without --shard "
               "into ",
               plan->shard.index, plan->shard.count, saved, plural(saved, "s"));
    } else if (sweep_print(stdout, &sweep->table, terminal_width(), plan->arena)) {
        fputs("Results are in ", stdout);
    } else {
        return false;
    }
    plain_text_print(stdout, plan->folder);
    putchar('\n');
    if (fflush(stdout) == 0)
        fprintf(stderr, "Ran %zu case%s and reused %zu, in %.2f s\n", sweep->ran_count,
                plural(sweep->ran_count, "s"), plan->reused_count,
                progress_elapsed_s(&plan->progress));
    return true;
}

/* False when memory is out. */
static bool print_results(const struct sweep *sweep)
{
    const struct arguments *arguments = sweep->plan.arguments;
    bool json = option_given(arguments, OPTION_JSON);
    if (!json && !option_given(arguments, OPTION_QUIET))
        return print_for_people(sweep);
    sweep_print_errors(stderr, &sweep->table);
    if (!option_given(arguments, OPTION_QUIET))
        sweep_print_warnings(stderr, &sweep->table);
    const cJSON *summary = json ? sweep_summary(&sweep->table, sweep->plan.arena) : NULL;
    if (summary)
        json_write(stdout, summary);
    return summary || !json;
}

static bool has_passed(const struct sweep *sweep)
{
    const struct sweep_plan *plan = &sweep->plan;
    /* mpirun ends every rank as soon as one fails. */
    if (plan->shard.is_launched || !plan->results.case_count)
        return true;
    if (plan->results.requirement_count && !plan->results.is_shard)
        return sweep->table.cheapest != NULL;
    return plan->reused_count + sweep->ran_count > 0;
}

static enum exit_status run_sweep(const struct arguments *arguments, struct arena *arena,
                                  struct error *error)
{
    struct sweep sweep = {
        .plan = {.arguments = arguments,
                 .arena = arena,
                 .progress = progress_start(!option_given(arguments, OPTION_QUIET))}};
    bool saved = sweep_plan_make(&sweep.plan, error);
    interrupts_hold(&sweep.interrupts);
    saved = saved && run_and_save(&sweep, error);
    progress_erase(&sweep.plan.progress);
    if (!saved && interrupts_pending(&sweep.interrupts))
        fprintf(stderr,
                "ibtwin: interrupted with %zu of %zu cases saved; the same command goes on "
                "from there\n",
                sweep.plan.reused_count + sweep.ran_count, sweep.plan.results.case_count);
    interrupts_release(&sweep.interrupts);
    if (!saved || !(print_results(&sweep) || error_out_of_memory(error)))
        return EXIT_MACHINE_FAILED;
    return has_passed(&sweep) ? EXIT_PASSED : EXIT_NOT_PASSED;
}

const struct command sweep_command = {
    .name = "sweep",
    .operand = "SCENARIO",
    .summary = "Run every combination of some values, and name the cheapest that passes",
    .details =
        "Examples:\n"
        "  ibtwin sweep mine.json --vary fabric.topology.oversubscription=1,2,3 --seeds 5 \\\n"
        "      --require 'traffic.probe.latency_ns.p99<20us'\n"
        "  mpirun ibtwin sweep mine.json --vary traffic.t.size=4K,64K,1M --shard auto\n"
        "\n"
        "Each case is saved as it ends. The same command resumes a sweep, and without\n"
        "--shard it merges the shards. The result folder gets sweep.csv, and its curves\n"
        "in report.html.\n"
        "\n"
        "Exit status:\n"
        "  0  some case ran and, with --require, some combination passes\n"
        "  1  that is not so\n"
        "  2  bad input\n"
        "  3  out of memory, or the output could not be written\n",
    .options = OPTION_BIT(OPTION_VARY) | OPTION_BIT(OPTION_JOBS) | OPTION_BIT(OPTION_SEEDS) |
               OPTION_BIT(OPTION_SHARD) | OPTION_BIT(OPTION_REQUIRE) | OPTION_BIT(OPTION_SET) |
               OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_SEED) | OPTION_BIT(OPTION_OUT) |
               OPTION_BIT(OPTION_NO_REPORT) | OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_QUIET),
    .run = run_sweep,
};

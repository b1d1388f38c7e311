#include "runner/api/run.h"

#include <string.h>
#include <strings.h>

#include "runner/analysis/analysis.h"
#include "runner/analysis/answers.h"
#include "runner/analysis/explore_notes.h"
#include "runner/analysis/idle_settings.h"
#include "runner/analysis/slowness.h"
#include "runner/report/report.h"
#include "runner/report/summary.h"
#include "runner/report/terminal.h"
#include "runner/scenario/names.h"

static bool add_trace(const char *name, uint32_t *traces, struct error *error)
{
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        if (strcasecmp(name, trace_kind_names[kind]) == 0) {
            *traces |= 1U << kind;
            return true;
        }
        suggestion_offer(&suggestion, trace_kind_names[kind]);
    }
    return error_input(error, "got \"%s\"; %s", name, suggestion_advice(&suggestion).text);
}

bool run_read_traces(const char *list, uint32_t *traces, struct arena *arena, struct error *error)
{
    char *copy = arena_copy_text(arena, list);
    if (!copy)
        return error_out_of_memory(error);
    char *rest;
    for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        if (!add_trace(name, traces, error))
            return false;
    return true;
}

static bool attach_analysis(struct run *run, struct error *error)
{
    return run->world && ((analysis_attach(run->world) && answers_attach(run->world)) ||
                          error_out_of_memory(error));
}

bool run_prepare(struct run *run, const struct program_spec *programs, size_t program_count,
                 struct error *error)
{
    run->has_c_programs = program_count > 0;
    run->world = world_create_with(run->scenario, programs, program_count, error);
    return attach_analysis(run, error);
}

bool run_prepare_commands(struct run *run, const struct commands *commands, struct error *error)
{
    run->commands = *commands;
    run->commands.launch = NULL; /* that of another world */
    run->has_c_programs = commands->count > 0;
    run->world = world_create_for_commands(run->scenario, &run->commands, error);
    return attach_analysis(run, error);
}

/* False when memory is out. */
static bool explain(struct world *world, const struct results *results)
{
    return answers_find(world) && slowness_explain(world, results) && idle_settings_warn(world);
}

bool run_simulate(struct run *run, const struct trace_hooks *hooks, struct error *error)
{
    run->results = world_run(run->world, hooks, error);
    if (!commands_finish(&run->commands, error))
        return false;
    return run->results && explore_note_choices(run->world, error) &&
           (explain(run->world, run->results) || error_out_of_memory(error));
}

static bool simulate(struct run *run, const struct trace_hooks *hooks, struct error *error)
{
    if (run_simulate(run, hooks, error))
        run->summary = summary_create(run->results, error);
    return run->summary && expect_evaluate(run->scenario, run->summary, &run->arena, &run->outcomes,
                                           &run->outcome_count, error);
}

static bool save(const struct run *run, struct report *report, const struct run_options *options,
                 struct error *error)
{
    struct finished_run finished = {.world = run->world,
                                    .results = run->results,
                                    .summary = run->summary,
                                    .outcomes = run->outcomes,
                                    .outcome_count = run->outcome_count};
    if (!report_end_pictures(report, &finished, error) || !report_write(report, &finished, error))
        return false;
    return (!options->may_commit || options->may_commit(options->hooks.context)) &&
           report_commit(report, error);
}

/* A limit that no trace would heed is refused. */
static bool check_limits(const struct run *run, const struct run_options *options,
                         struct error *error)
{
    const struct trace_limits *limits = &options->limits;
    bool has_ladder = options->traces >> TRACE_LADDER & 1;
    if (limits->steps && !has_ladder)
        return error_input(error, "--steps: it cuts a ladder off; add --trace ladder");
    if ((limits->connection || limits->host || limits->from_ps || limits->until_ps) &&
        !has_ladder && !(options->traces >> TRACE_PERFETTO & 1))
        return error_input(error, "--connection, --host, --from and --until limit a picture; add "
                                  "--trace ladder or --trace perfetto");
    return trace_limits_check(limits, run->scenario, run->has_c_programs, error);
}

bool run_execute(struct run *run, const struct run_options *options, struct error *error)
{
    if (!check_limits(run, options, error))
        return false;
    if (!options->folder)
        return simulate(run, &options->hooks, error);
    struct report *report =
        report_begin(run->scenario, world_results(run->world)->software, options->folder,
                     options->traces, !options->no_report, error);
    if (!report)
        return false;
    bool is_ready = report_begin_pictures(report, &options->limits, !options->no_report, error);
    struct trace_hooks hooks = report_hooks(report, &options->hooks, error);
    bool saved = is_ready && simulate(run, &hooks, error) && save(run, report, options, error);
    report_free(report);
    return saved;
}

bool run_passed(const struct run *run)
{
    if (run->results->verdict == VERDICT_INTERRUPTED)
        return false;
    return run->outcome_count ? expectations_failed(run->outcomes, run->outcome_count) == 0
                              : run->results->verdict == VERDICT_OK;
}

void run_free(struct run *run)
{
    summary_free(run->summary);
    if (run->world)
        world_free(run->world);
    commands_release(&run->commands);
    scenario_free(run->scenario);
    arena_free(&run->arena);
    *run = (struct run){0};
}

/* ibtwin run */
#include "runner/cli/run.h"

#include "runner/api/run.h"
#include "runner/cli/interrupt.h"
#include "runner/cli/live_output.h"
#include "runner/cli/progress.h"
#include "runner/cli/shared_options.h"
#include "runner/report/plain_text.h"
#include "runner/report/terminal.h"
#include "runner/scenario/json_write.h"
#include "runner/scenario/quantity.h"

struct invocation {
    const struct arguments *arguments;
    struct arena *arena;
    struct error *error;
    struct progress progress;
    struct interrupts interrupts;
    struct run_options options;
    struct run run;
    const struct commands *commands; /* NULL for `run` */
    struct live_output *live_output;
};

static bool read_traces(struct invocation *call)
{
    const struct word_list *lists = &call->arguments->options[OPTION_TRACE];
    for (size_t i = 0; i < lists->count; i++)
        if (!run_read_traces(lists->words[i], &call->options.traces, call->arena, call->error))
            return error_at(call->error, "--trace");
    return true;
}

static bool read_time(const char *text, uint64_t least_ps, uint64_t *time_ps, struct error *error)
{
    if (!text || (quantity_parse(text, DIMENSION_TIME, time_ps) && *time_ps >= least_ps &&
                  *time_ps <= TIME_MAX_PS))
        return true;
    return error_input(error, "got %s; use a time%s with a unit, such as 10us",
                       json_quote(text).text, least_ps ? " above 0" : "");
}

static bool read_limits(struct invocation *call)
{
    const struct arguments *arguments = call->arguments;
    struct trace_limits *limits = &call->options.limits;
    limits->connection = option_value(arguments, OPTION_CONNECTION);
    limits->host = option_value(arguments, OPTION_HOST);
    if (!read_time(option_value(arguments, OPTION_FROM), 0, &limits->from_ps, call->error))
        return error_at(call->error, "--from");
    if (!read_time(option_value(arguments, OPTION_UNTIL), 1, &limits->until_ps, call->error))
        return error_at(call->error, "--until");
    uint64_t steps = 0;
    if (!options_read_count(option_value(arguments, OPTION_STEPS), LADDER_MAX_STEPS, &steps,
                            call->error))
        return error_at(call->error, "--steps");
    limits->steps = (uint32_t)steps;
    return true;
}

static bool prepare_commands(struct invocation *call)
{
    const struct arguments *arguments = call->arguments;
    const struct commands *commands = call->commands;
    FILE *stream = option_given(arguments, OPTION_JSON) ? stderr : stdout;
    if (!option_given(arguments, OPTION_QUIET) &&
        !(call->live_output =
              live_output_create(commands->lines, commands->count, stream, call->arena)))
        return error_out_of_memory(call->error);
    return run_prepare_commands(&call->run, commands, call->error);
}

/* Everything that can find fault with the input, before anything is written. */
static bool prepare(struct invocation *call)
{
    const struct arguments *arguments = call->arguments;
    if (!read_traces(call) || !read_limits(call))
        return false;
    call->options.no_report = option_given(arguments, OPTION_NO_REPORT);
    call->options.folder = options_result_folder(arguments, call->arena);
    if (!call->options.folder)
        return error_out_of_memory(call->error);
    if (call->commands)
        return prepare_commands(call);
    struct scenario_changes changes = options_scenario_changes(arguments);
    call->run.scenario = scenario_load(arguments->operand, &changes, call->error);
    return call->run.scenario && run_prepare(&call->run, NULL, 0, call->error);
}

/* Not even a second Ctrl-C may leave half of the files exchanged. */
static bool may_commit(void *context)
{
    interrupts_hold(&((struct invocation *)context)->interrupts);
    return !interrupts_were_a_kill();
}

static bool on_progress(void *context, const struct progress_record *record)
{
    progress_update(&((struct invocation *)context)->progress, record);
    return true;
}

static void on_output(void *context, const struct output_record *record)
{
    struct invocation *call = context;
    if (!call->live_output)
        return;
    progress_erase(&call->progress);
    live_output_show(call->live_output, record);
}

static bool simulate_and_save(struct invocation *call)
{
    call->options.hooks = (struct trace_hooks){.context = call,
                                               .output = on_output,
                                               .progress = on_progress,
                                               .interrupt = interrupts_catch()};
    call->options.may_commit = may_commit;
    sigemptyset(&call->interrupts.held);
    bool saved = run_execute(&call->run, &call->options, call->error);
    progress_erase(&call->progress);
    interrupts_release(&call->interrupts);
    interrupts_end_if_killed();
    return saved;
}

static void print_for_people(const struct invocation *call)
{
    terminal_print_results(stdout, call->run.results);
    putchar('\n');
    terminal_print_expectations(stdout, call->run.outcomes, call->run.outcome_count);
    fputs("Results are in ", stdout);
    plain_text_print(stdout, call->options.folder);
    putchar('\n');
    if (fflush(stdout) == 0)
        fprintf(stderr, "The run took %.2f s\n", progress_elapsed_s(&call->progress));
}

static enum exit_status conclude(const struct invocation *call)
{
    const struct run *run = &call->run;
    bool json = option_given(call->arguments, OPTION_JSON);
    if (json)
        json_write(stdout, run->summary);
    if (!json && !option_given(call->arguments, OPTION_QUIET))
        print_for_people(call);
    else if (expectations_failed(run->outcomes, run->outcome_count) > 0)
        terminal_print_expectations(stderr, run->outcomes, run->outcome_count);
    if (run->results->verdict == VERDICT_INTERRUPTED)
        fputs("ibtwin: interrupted; the results cover the run so far\n", stderr);
    return run_passed(run) ? EXIT_PASSED : EXIT_NOT_PASSED;
}

enum exit_status run_with_commands(const struct arguments *arguments, struct scenario *scenario,
                                   const struct commands *commands, struct arena *arena,
                                   struct error *error)
{
    struct invocation call = {.arguments = arguments,
                              .arena = arena,
                              .error = error,
                              .run.scenario = scenario,
                              .commands = commands,
                              .progress = progress_start(!option_given(arguments, OPTION_QUIET))};
    enum exit_status status = EXIT_MACHINE_FAILED;
    if (prepare(&call) && simulate_and_save(&call))
        status = conclude(&call);
    run_free(&call.run);
    return status;
}

static enum exit_status run_scenario(const struct arguments *arguments, struct arena *arena,
                                     struct error *error)
{
    return run_with_commands(arguments, NULL, NULL, arena, error);
}

const struct command run_command = {
    .name = "run",
    .operand = "SCENARIO",
    .summary = "Simulate a JSON scenario, print a summary and write the result folder",
    .details = "Examples:\n"
               "  ibtwin run scenarios/lessons/first-run.json\n"
               "  ibtwin run mine.json --set fabric.link.speed=4xNDR --trace packets\n"
               "  ibtwin run scenarios/lessons/go-back-n.json --trace ladder --steps 9\n"
               "\n"
               "Open report.html in the result folder to see the findings, the curves and the\n"
               "fabric's hot spots.\n"
               "\n"
               "Exit status:\n"
               "  0  every expectation is met or, where there are none, the verdict is ok\n"
               "  1  the simulation ran, and that is not so\n"
               "  2  bad input; nothing is written\n"
               "  3  out of memory, or the output could not be written\n"
               "Ctrl-C ends the run and saves the results so far; a second one quits at once.\n",
    .options = RUN_OPTIONS,
    .run = run_scenario,
};

/* ibtwin run */
#include <string.h>
#include <strings.h>

#include "runner/cli/command.h"
#include "runner/cli/interrupt.h"
#include "runner/cli/progress.h"
#include "runner/report/plain_text.h"
#include "runner/report/report.h"
#include "runner/report/summary.h"
#include "runner/report/terminal.h"
#include "runner/scenario/json_write.h"
#include "runner/scenario/names.h"

struct run {
    const struct arguments *arguments;
    struct arena *arena;
    struct error *error;
    const char *folder;
    uint32_t traces;
    struct progress progress;
    struct interrupts interrupts;

    struct scenario *scenario;
    struct world *world;
    struct report *report;
    const struct results *results;
    struct cJSON *summary;
    struct expectation_outcome *outcomes;
    size_t outcome_count;
};

static bool add_trace(struct run *run, const char *name)
{
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        if (strcasecmp(name, trace_kind_names[kind]) == 0) {
            run->traces |= 1U << kind;
            return true;
        }
        suggestion_offer(&suggestion, trace_kind_names[kind]);
    }
    return error_input(run->error, "--trace: got \"%s\"; %s", name,
                       suggestion_advice(&suggestion).text);
}

static bool read_traces(struct run *run)
{
    const struct word_list *lists = &run->arguments->options[OPTION_TRACE];
    for (size_t i = 0; i < lists->count; i++) {
        char *list = arena_copy_text(run->arena, lists->words[i]);
        if (!list)
            return error_out_of_memory(run->error);
        char *rest;
        for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
            if (!add_trace(run, name))
                return false;
    }
    return true;
}

static bool choose_folder(struct run *run)
{
    run->folder = option_value(run->arguments, OPTION_OUT);
    if (run->folder)
        return true;
    const char *slash = strrchr(run->arguments->operand, '/');
    const char *name = slash ? slash + 1 : run->arguments->operand;
    const char *extension = strrchr(name + strspn(name, "."), '.');
    size_t length = extension ? (size_t)(extension - name) : strlen(name);
    run->folder = arena_format(run->arena, "results/runs/%.*s", (int)length, name);
    return run->folder || error_out_of_memory(run->error);
}

/* Everything that can find fault with the input, before anything is written. */
static bool prepare(struct run *run)
{
    const struct arguments *arguments = run->arguments;
    if (!read_traces(run) || !choose_folder(run))
        return false;
    struct scenario_changes changes = {
        .variant = option_value(arguments, OPTION_VARIANT),
        .sets = arguments->options[OPTION_SET].words,
        .set_count = arguments->options[OPTION_SET].count,
        .seed = option_value(arguments, OPTION_SEED),
        .expect_file = option_value(arguments, OPTION_EXPECT),
    };
    run->scenario = scenario_load(arguments->operand, &changes, run->error);
    if (run->scenario)
        run->world = world_create(run->scenario, run->error);
    return run->world != NULL;
}

static void on_packet(void *context, const struct packet_record *packet)
{
    const struct run *run = context;
    report_packet(run->report, packet);
}

static bool on_progress(void *context, const struct progress_record *record)
{
    struct run *run = context;
    progress_update(&run->progress, record);
    return report_check(run->report, run->error) && !interrupts_pending(&run->interrupts);
}

static bool simulate(struct run *run)
{
    struct trace_hooks hooks = {
        .context = run,
        .packet_sent = report_wants_packets(run->report) ? on_packet : NULL,
        .progress = on_progress,
    };
    run->results = world_run(run->world, &hooks, run->error);
    progress_erase(&run->progress);
    if (run->results)
        run->summary = summary_create(run->results, run->error);
    return run->summary && expect_evaluate(run->scenario, run->summary, run->arena, &run->outcomes,
                                           &run->outcome_count, run->error);
}

static bool save(struct run *run)
{
    struct finished_run finished = {run->world, run->results, run->summary};
    return report_write(run->report, &finished, run->error) &&
           !interrupts_pending(&run->interrupts) && report_commit(run->report, run->error);
}

static bool simulate_and_save(struct run *run)
{
    interrupts_hold(&run->interrupts);
    run->report = report_begin(run->scenario, run->folder, run->traces, run->error);
    bool saved = run->report && simulate(run) && save(run);
    report_free(run->report);
    if (!saved && interrupts_pending(&run->interrupts))
        fputs("ibtwin: interrupted; no results were written\n", stderr);
    interrupts_release(&run->interrupts);
    return saved;
}

static void print_for_people(const struct run *run)
{
    terminal_print_results(stdout, run->results);
    putchar('\n');
    terminal_print_expectations(stdout, run->outcomes, run->outcome_count);
    fputs("Results are in ", stdout);
    plain_text_print(stdout, run->folder);
    putchar('\n');
    if (fflush(stdout) == 0)
        fprintf(stderr, "The run took %.2f s\n", progress_elapsed_s(&run->progress));
}

static enum exit_status conclude(const struct run *run)
{
    bool unmet = expectations_failed(run->outcomes, run->outcome_count) > 0;
    bool json = option_given(run->arguments, OPTION_JSON);
    if (json)
        json_write(stdout, run->summary);
    if (!json && !option_given(run->arguments, OPTION_QUIET))
        print_for_people(run);
    else if (unmet)
        terminal_print_expectations(stderr, run->outcomes, run->outcome_count);
    bool passed = run->outcome_count ? !unmet : run->results->verdict == VERDICT_OK;
    return passed ? EXIT_PASSED : EXIT_NOT_PASSED;
}

static enum exit_status run_scenario(const struct arguments *arguments, struct arena *arena,
                                     struct error *error)
{
    struct run run = {.arguments = arguments,
                      .arena = arena,
                      .error = error,
                      .progress = progress_start(!option_given(arguments, OPTION_QUIET))};
    enum exit_status status = EXIT_MACHINE_FAILED;
    if (prepare(&run) && simulate_and_save(&run))
        status = conclude(&run);
    summary_free(run.summary);
    if (run.world)
        world_free(run.world);
    if (run.scenario)
        scenario_free(run.scenario);
    return status;
}

const struct command run_command = {
    .name = "run",
    .operand = "SCENARIO",
    .summary = "Simulate a JSON scenario, print a summary and write the result folder",
    .details = "Examples:\n"
               "  ibtwin run scenarios/lessons/first-run.json\n"
               "  ibtwin run mine.json --set fabric.link.speed=4xNDR --trace packets\n"
               "\n"
               "Exit status:\n"
               "  0  every expectation is met or, where there are none, the verdict is ok\n"
               "  1  the simulation ran, and that is not so\n"
               "  2  bad input; nothing is written\n"
               "  3  out of memory, or the output could not be written\n",
    .options = OPTION_BIT(OPTION_SET) | OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_EXPECT) |
               OPTION_BIT(OPTION_SEED) | OPTION_BIT(OPTION_TRACE) | OPTION_BIT(OPTION_OUT) |
               OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_QUIET),
    .run = run_scenario,
};

/* ibtwin estimate */
#include <inttypes.h>

#include "runner/cli/interrupt.h"
#include "runner/cli/shared_options.h"
#include "runner/report/estimate_report.h"
#include "runner/report/result_folder.h"
#include "runner/report/summary.h"
#include "runner/report/terminal.h"
#include "runner/scenario/json.h"
#include "runner/scenario/json_write.h"

static void warn_of_size(uint32_t flow_count)
{
    fprintf(stderr,
            "ibtwin: estimating %" PRIu32 " flows, which may take a minute and a gigabyte\n",
            flow_count);
}

static enum exit_status conclude(const struct arguments *arguments,
                                 const struct estimate_report *report)
{
    bool json = option_given(arguments, OPTION_JSON);
    bool is_for_people = !json && !option_given(arguments, OPTION_QUIET);
    bool has_failed = expectations_failed(report->outcomes, report->outcome_count) > 0;
    if (json)
        json_write(stdout, report->summary);
    if (is_for_people)
        estimate_print(stdout, report);
    if (is_for_people || has_failed)
        terminal_print_expectations(is_for_people ? stdout : stderr, report->outcomes,
                                    report->outcome_count);
    return has_failed ? EXIT_NOT_PASSED : EXIT_PASSED;
}

/* A file of expectations is given to get a ruling, and a pass on half of them would mislead. */
static bool can_rule(const struct arguments *arguments, const struct estimate_report *report,
                     struct error *error)
{
    if (!report->unchecked_count || !option_given(arguments, OPTION_EXPECT))
        return true;
    return error_input(error, "--expect: an estimate has no %s; leave it out, or use ibtwin run",
                       json_quote(report->unchecked[0]).text);
}

/* Only on request: in the usual folder it would replace the files of a run. */
static bool save(const struct arguments *arguments, const struct estimate_report *report,
                 struct error *error)
{
    static const char *const names[] = {"estimate.json"};
    if (!option_given(arguments, OPTION_OUT))
        return true;
    struct interrupts interrupts;
    interrupts_hold(&interrupts);
    struct result_folder *folder =
        result_folder_begin(option_value(arguments, OPTION_OUT), names, 1, error);
    struct result_file file;
    bool ok = folder && result_file_open(folder, names[0], &file, error);
    if (ok) {
        json_write(file.stream, report->summary);
        ok = result_file_close(folder, &file, error) && result_folder_commit(folder, error);
    }
    result_folder_free(folder);
    interrupts_release(&interrupts);
    return ok;
}

static enum exit_status estimate_traffic(const struct arguments *arguments, struct arena *arena,
                                         struct error *error)
{
    struct scenario_changes changes = options_scenario_changes(arguments);
    struct scenario *scenario = scenario_load(arguments->operand, &changes, error);
    struct estimate estimate = {0};
    struct estimate_report report = {0};
    enum exit_status status = EXIT_BAD_INPUT;
    bool is_quiet = option_given(arguments, OPTION_QUIET);
    if (scenario && estimate_scenario(&estimate, scenario, is_quiet ? NULL : warn_of_size, error) &&
        estimate_report_create(&report, &estimate, arena, error) &&
        can_rule(arguments, &report, error) && save(arguments, &report, error))
        status = conclude(arguments, &report);
    summary_free(report.summary);
    estimate_free(&estimate);
    scenario_free(scenario);
    return status;
}

const struct command estimate_command = {
    .name = "estimate",
    .operand = "SCENARIO",
    .summary = "Work out the rates of a scenario's traffic in seconds, without packets",
    .details =
        "Flows follow the same routes as in a run, and share each link and adapter max-min.\n"
        "The output lists what the scenario has that this cannot see.\n"
        "It writes no file unless --out names a folder for estimate.json.\n"
        "\n"
        "Examples:\n"
        "  ibtwin estimate mine.json\n"
        "  ibtwin estimate mine.json --set fabric.topology.oversubscription=3 --json\n"
        "\n"
        "Exit status:\n"
        "  0  every expectation of a figure that is estimated is met\n"
        "  1  that is not so\n"
        "  2  bad input, or nothing that can be estimated\n"
        "  3  out of memory, or the output could not be written\n",
    .options = OPTION_BIT(OPTION_SET) | OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_EXPECT) |
               OPTION_BIT(OPTION_SEED) | OPTION_BIT(OPTION_OUT) | OPTION_BIT(OPTION_JSON) |
               OPTION_BIT(OPTION_QUIET),
    .run = estimate_traffic,
};

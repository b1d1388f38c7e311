/* ibtwin check */
#include <string.h>
#include <strings.h>

#include "runner/cli/command.h"
#include "runner/report/diagnosis.h"
#include "runner/report/summary.h"
#include "runner/report/terminal.h"
#include "runner/scenario/json_write.h"
#include "runner/scenario/names.h"
#include "runner/scenario/scenario.h"

static bool choose_routing(struct scenario *scenario, const char *name, struct error *error)
{
    struct suggestion suggestion = {.wanted = name};
    for (enum routing_engine engine = 0; engine < ROUTING_ENGINE_COUNT; engine++) {
        if (strcasecmp(name, routing_engine_names[engine]) == 0) {
            scenario->routing = engine;
            return true;
        }
        suggestion_offer(&suggestion, routing_engine_names[engine]);
    }
    return error_input(error, "--routing: got \"%s\"; %s", name,
                       suggestion_advice(&suggestion).text);
}

static enum exit_status conclude(const struct arguments *arguments,
                                 const struct check_results *results, struct error *error)
{
    if (option_given(arguments, OPTION_JSON)) {
        struct cJSON *summary = summary_of_check(results, error);
        if (summary)
            json_write(stdout, summary);
        summary_free(summary);
    } else if (option_given(arguments, OPTION_QUIET)) {
        diagnosis_print_all(stderr, &results->findings, SEVERITY_ERROR);
    } else {
        terminal_print_check(stdout, results);
    }
    return diagnosis_of(&results->findings).error_count ? EXIT_NOT_PASSED : EXIT_PASSED;
}

static enum exit_status check(const struct arguments *arguments, struct arena *arena,
                              struct error *error)
{
    (void)arena;
    struct scenario_changes changes = {
        .variant = option_value(arguments, OPTION_VARIANT),
        .sets = arguments->options[OPTION_SET].words,
        .set_count = arguments->options[OPTION_SET].count,
    };
    const char *engine = option_value(arguments, OPTION_ROUTING);
    struct scenario *scenario = scenario_load_or_wrap(arguments->operand, &changes, error);
    struct check_results results = {0};
    enum exit_status status = EXIT_BAD_INPUT;
    if (scenario && (!engine || choose_routing(scenario, engine, error)) &&
        check_scenario(scenario, &results, error))
        status = conclude(arguments, &results, error);
    findings_free(&results.findings);
    scenario_free(scenario);
    return status;
}

const struct command check_command = {
    .name = "check",
    .operand = "FILE",
    .summary = "Validate and route a scenario or a topology file, without simulating",
    .details = "Examples:\n"
               "  ibtwin check scenarios/bugs/read-depth-overrun.json\n"
               "  ibtwin check ibnetdiscover.txt --routing minhop\n"
               "\n"
               "Exit status:\n"
               "  0  no finding is an error; there may be warnings\n"
               "  1  a finding is an error\n"
               "  2  bad input\n"
               "  3  out of memory, or the output could not be written\n",
    .options = OPTION_BIT(OPTION_SET) | OPTION_BIT(OPTION_VARIANT) | OPTION_BIT(OPTION_ROUTING) |
               OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_QUIET),
    .run = check,
};

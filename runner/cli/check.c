/* ibtwin check */
#include "runner/cli/fabric_options.h"
#include "runner/report/diagnosis.h"
#include "runner/report/summary.h"
#include "runner/report/terminal.h"
#include "runner/scenario/json_write.h"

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
    struct scenario *scenario = load_fabric(arguments, arena, error);
    struct check_results results = {0};
    enum exit_status status = EXIT_BAD_INPUT;
    if (scenario && check_scenario(scenario, &results, error))
        status = conclude(arguments, &results, error);
    check_results_free(&results);
    scenario_free(scenario);
    return status;
}

const struct command check_command = {
    .name = "check",
    .operand = "FILE",
    .summary = "Report on the health of a scenario or a topology file, without simulating",
    .details = "Examples:\n"
               "  ibtwin check scenarios/bugs/read-depth-overrun.json\n"
               "  ibtwin check ibnetdiscover.txt --routing minhop\n"
               "  ibtwin check ibnetdiscover.txt --tables dump_fts.txt\n"
               "\n"
               "Exit status:\n"
               "  0  no finding is an error; there may be warnings\n"
               "  1  a finding is an error\n"
               "  2  bad input\n"
               "  3  out of memory, or the output could not be written\n",
    .options = FABRIC_OPTIONS | OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_QUIET),
    .run = check,
};

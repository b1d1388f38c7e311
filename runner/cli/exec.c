/* ibtwin exec */
#include <string.h>
#include <unistd.h>

#include "runner/cli/explore.h"
#include "runner/cli/run.h"
#include "runner/cli/shared_options.h"
#include "runner/host/process/launch.h"
#include "runner/scenario/names.h"

enum {
    DEFAULT_WATCHDOG_S = 10,
    LONGEST_WATCHDOG_S = 86400,
};

static const char default_scenario[] =
    "{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 2}}}";

static bool find_host(const struct topology *topology, const char *name, struct command_line *line,
                      struct error *error)
{
    line->host = topology_find(topology, name);
    line->host_name = name;
    if (topology_is_host(topology, line->host))
        return true;
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t host = 0; host < topology->host_count; host++)
        suggestion_offer(&suggestion, topology->nodes[host].name);
    return error_input(error, "--on: there is no host %s; %s", json_quote(name).text,
                       suggestion_advice(&suggestion).text);
}

static bool read_watchdog(const char *text, uint64_t *limit_ms, struct error *error)
{
    uint64_t limit_s = text ? 0 : DEFAULT_WATCHDOG_S;
    if (text && strcmp(text, "off") != 0 &&
        !options_read_count(text, LONGEST_WATCHDOG_S, &limit_s, error))
        return error_at(error, "--watchdog, unless it is off");
    *limit_ms = limit_s * 1000;
    return true;
}

static const struct command_line *read_commands(const struct arguments *arguments,
                                                const struct scenario *scenario,
                                                struct arena *arena, struct error *error)
{
    const struct word_list *given = &arguments->options[OPTION_ON];
    struct command_line *lines = arena_alloc(arena, given->count / 2, sizeof *lines);
    if (!lines)
        error_out_of_memory(error);
    for (size_t i = 0; lines && i < given->count / 2; i++) {
        const char *host = given->words[2 * i], *text = given->words[2 * i + 1];
        if (!find_host(&scenario->topology, host, &lines[i], error) ||
            !read_watchdog(option_value(arguments, OPTION_WATCHDOG), &lines[i].watchdog_ms, error))
            return NULL;
        if (!command_line_read(&lines[i], text, arena, error)) {
            error_at(error, "--on %s %s", host, json_quote(text).text);
            return NULL;
        }
    }
    return lines;
}

static bool check_options(const struct arguments *arguments, struct error *error)
{
    static const enum option of_one_run[] = {OPTION_EXPECT, OPTION_TRACE, OPTION_CONNECTION,
                                             OPTION_HOST,   OPTION_FROM,  OPTION_UNTIL,
                                             OPTION_STEPS};
    bool explores = option_given(arguments, OPTION_EXPLORE);
    if (!option_given(arguments, OPTION_ON))
        return error_input(error, "exec needs a command; add --on HOST 'COMMAND', as in --on h0 "
                                  "ibv_devinfo");
    const char *file = arguments->operand;
    if (file && !strpbrk(file, "./") && access(file, F_OK) != 0)
        return error_input(
            error,
            "there is no scenario %s; if that is an argument, put the whole command in quotes",
            json_quote(file).text);
    if (!explores && option_given(arguments, OPTION_JOBS))
        return error_input(error, "--jobs shares out the runs of --explore; add --explore N");
    for (size_t i = 0; explores && i < COUNT_OF(of_one_run); i++)
        if (option_given(arguments, of_one_run[i]))
            return error_input(error,
                               "%s is for one run; leave it out with --explore, and give it "
                               "when you replay failing.json",
                               option_name(of_one_run[i]));
    return true;
}

static enum exit_status execute(const struct arguments *arguments, struct arena *arena,
                                struct error *error)
{
    if (!launch_is_possible(error) || !check_options(arguments, error))
        return EXIT_BAD_INPUT;
    struct scenario_changes changes = options_scenario_changes(arguments);
    changes.has_commands = true;
    struct scenario *scenario = arguments->operand
                                    ? scenario_load(arguments->operand, &changes, error)
                                    : scenario_parse(default_scenario, "exec", &changes, error);
    const struct command_line *lines =
        scenario ? read_commands(arguments, scenario, arena, error) : NULL;
    if (!lines) {
        scenario_free(scenario);
        return EXIT_BAD_INPUT;
    }
    struct commands commands = {.launcher = &process_launcher,
                                .lines = lines,
                                .count = (uint32_t)arguments->options[OPTION_ON].count / 2};
    if (option_given(arguments, OPTION_EXPLORE))
        return explore_with_commands(arguments, scenario, &commands, arena, error);
    return run_with_commands(arguments, scenario, &commands, arena, error);
}

const struct command exec_command = {
    .name = "exec",
    .operand = "[SCENARIO]",
    .operand_optional = true,
    .summary = "Run unmodified verbs programs on the simulated fabric, in virtual time",
    .details = "Examples:\n"
               "  ibtwin exec --on h0 ibv_rc_pingpong --on h1 'ibv_rc_pingpong h0'\n"
               "  ibtwin exec cluster.json --on h0 ib_read_lat --on h1 'ib_read_lat h0'\n"
               "  ibtwin exec --on h0 ./mine --on h1 './mine h0' --explore 100\n"
               "\n"
               "Without a scenario there are two hosts, h0 and h1, on one switch. Each command\n"
               "starts when the one before it first blocks, so give servers first. A command may\n"
               "have quotes and start with VAR=value; for anything more, use sh -c.\n"
               "\n"
               "This is no sandbox: the programs run as you, with your files.\n"
               "\n"
               "A crash or a non-zero exit gives the verdict error. The exit status is that of\n"
               "run or, with --explore, that of explore.\n",
    .options = RUN_OPTIONS | OPTION_BIT(OPTION_ON) | OPTION_BIT(OPTION_EXPLORE) |
               OPTION_BIT(OPTION_JOBS) | OPTION_BIT(OPTION_WATCHDOG),
    .run = execute,
};

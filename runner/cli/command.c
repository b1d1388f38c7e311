#include "runner/cli/command.h"

#include <string.h>

#include "runner/scenario/names.h"

const struct command *const all_commands[] = {
    &run_command,     &exec_command,   &check_command,    &show_command,
    &explore_command, &sweep_command,  &estimate_command, &calibrate_command,
    &example_command, &schema_command, &help_command};
const size_t command_count = COUNT_OF(all_commands);

static const struct option_description {
    const char *name, *short_name;
    const char *value; /* NULL for an option that takes none */
    bool repeats;
    const char *help;
} options[OPTION_COUNT] = {
    [OPTION_ON] = {"--on", NULL, "HOST COMMAND", true, "run this command there; may be repeated"},
    [OPTION_EXPLORE] = {"--explore", NULL, "N", false,
                        "make N runs with other legal timings, and keep a failure"},
    [OPTION_WATCHDOG] = {"--watchdog", NULL, "SECONDS", false,
                         "how long one turn may take, or off (default: 10)"},
    [OPTION_RUNS] = {"--runs", NULL, "N", false, "how many runs to make (default: 1000)"},
    [OPTION_VARY] = {"--vary", NULL, "PATH=V1,V2", true,
                     "do it all for each of these values; may be repeated"},
    [OPTION_JOBS] = {"--jobs", NULL, "N", false, "how many processes to use (default: one a core)"},
    [OPTION_SEEDS] = {"--seeds", NULL, "N", false, "run each case with so many seeds (default: 1)"},
    [OPTION_SHARD] = {"--shard", NULL, "K/N", false,
                      "run only part K of N, from 0; auto asks Slurm or MPI"},
    [OPTION_REQUIRE] = {"--require", NULL, "'PATH<VALUE'", true,
                        "what a case must meet, with <, > or =; may be repeated"},
    [OPTION_BASE] = {"--base", NULL, "PROFILE", false,
                     "the adapter to start from (default: that of the speed)"},
    [OPTION_SPEED] = {"--speed", NULL, "SPEED", false, "the links of the measurement, as in 4xEDR"},
    [OPTION_SWITCHES] = {"--switches", NULL, "N", false,
                         "the switches between the two hosts (default: 1)"},
    [OPTION_NODE] = {"--node", NULL, "NAME", false, "only this host or switch, or those of a glob"},
    [OPTION_PORT] = {"--port", NULL, "N", false, "only the port with this number"},
    [OPTION_SET] = {"--set", NULL, "PATH=VALUE", true,
                    "change one value of the scenario; may be repeated"},
    [OPTION_VARIANT] = {"--variant", NULL, "NAME", false, "apply one of the scenario's variants"},
    [OPTION_EXPECT] = {"--expect", NULL, "FILE", false,
                       "check these expectations, not the scenario's own"},
    [OPTION_SEED] = {"--seed", NULL, "N", false, "use this seed for random draws"},
    [OPTION_TRACE] = {"--trace", NULL, "LIST", true,
                      "write more files: packets, pcap, ladder, perfetto"},
    [OPTION_CONNECTION] = {"--connection", NULL, "NAME", false,
                           "ladder, perfetto: only this connection or traffic entry"},
    [OPTION_HOST] = {"--host", NULL, "NAME", false,
                     "ladder, perfetto: only this host and its peers"},
    [OPTION_FROM] = {"--from", NULL, "TIME", false, "ladder, perfetto: start here, as in 10us"},
    [OPTION_UNTIL] = {"--until", NULL, "TIME", false, "ladder, perfetto: stop here"},
    [OPTION_STEPS] = {"--steps", NULL, "N", false,
                      "ladder: cut it off after N steps, for an exercise"},
    [OPTION_ROUTING] = {"--routing", NULL, "ENGINE", false,
                        "route with this engine, not the scenario's"},
    [OPTION_TABLES] = {"--tables", NULL, "PATH", false,
                       "follow these forwarding tables: a file, or a folder of dumps"},
    [OPTION_OUT] = {"--out", NULL, "DIR", false, "the result folder (default: results/runs/NAME)"},
    [OPTION_NO_REPORT] = {"--no-report", NULL, NULL, true, "do not write report.html"},
    [OPTION_JSON] = {"--json", NULL, NULL, true,
                     "print the result as JSON, alone on standard output"},
    [OPTION_QUIET] = {"--quiet", NULL, NULL, true, "print only errors and failed expectations"},
    [OPTION_HELP] = {"--help", "-h", NULL, true, "show this help"},
};

enum {
    HELP_COLUMN = 20,
    LONGEST_OPTION_BYTES = 64,
};

const struct command *command_find(const char *name, struct error *error)
{
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < command_count; i++) {
        if (strcmp(all_commands[i]->name, name) == 0)
            return all_commands[i];
        suggestion_offer(&suggestion, all_commands[i]->name);
    }
    if (name[0] == '-') {
        suggestion_offer(&suggestion, "--help");
        suggestion_offer(&suggestion, "--version");
    }
    const char *extension = strrchr(name, '.');
    if (extension && strcmp(extension, ".json") == 0)
        error_input(error, "\"%s\" is not a command; to simulate it, use: ibtwin run %s", name,
                    name);
    else
        error_input(error, "unknown command \"%s\"; %s", name, suggestion_advice(&suggestion).text);
    return NULL;
}

const char *option_name(enum option option)
{
    return options[option].name;
}

static bool takes(const struct command *command, uint32_t option)
{
    return option == OPTION_HELP || (command->options & OPTION_BIT(option));
}

void command_print_help(FILE *stream, const struct command *command)
{
    fprintf(stream, "Usage: ibtwin %s%s%s%s\n\n%s.\n\nOptions:\n", command->name,
            *command->operand ? " " : "", command->operand, command->options ? " [OPTION]..." : "",
            command->summary);
    for (uint32_t i = 0; i < OPTION_COUNT; i++) {
        const struct option_description *option = &options[i];
        if (!takes(command, i))
            continue;
        char form[LONGEST_OPTION_BYTES];
        snprintf(form, sizeof form, "%s%s%s %s", option->short_name ? option->short_name : "",
                 option->short_name ? ", " : "", option->name, option->value ? option->value : "");
        fprintf(stream, "  %-*s  %s\n", HELP_COLUMN - 2, form, option->help);
    }
    if (command->details)
        fprintf(stream, "\n%s", command->details);
}

/* The option that `word` names before any "=", or OPTION_COUNT with an error. */
static uint32_t find_option(const struct command *command, const char *word, struct error *error)
{
    char name[LONGEST_OPTION_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t i = 0; i < OPTION_COUNT; i++) {
        if (!takes(command, i))
            continue;
        if (strcmp(name, options[i].name) == 0 ||
            (options[i].short_name && strcmp(name, options[i].short_name) == 0))
            return i;
        suggestion_offer(&suggestion, options[i].name);
    }
    error_input(error, "unknown option %s; %s", name, suggestion_advice(&suggestion).text);
    return OPTION_COUNT;
}

struct parser {
    const struct command *command;
    char *const *next, *const *end;
    struct arguments *arguments;
};

static bool parse_option(struct parser *parser, const char *word, struct error *error)
{
    uint32_t index = find_option(parser->command, word, error);
    if (index == OPTION_COUNT)
        return false;
    const struct option_description *option = &options[index];
    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : "";
    if (!option->value && equals)
        return error_input(error, "%s takes no value, but got \"%s\"; leave it out", option->name,
                           value);
    if (option->value && !equals && parser->next < parser->end &&
        strncmp(*parser->next, "--", 2) != 0)
        value = *parser->next++;
    if (option->value && !*value)
        return error_input(error, "%s needs a value; write %s %s", option->name, option->name,
                           option->value);
    struct word_list *given = &parser->arguments->options[index];
    if (given->count && !option->repeats)
        return error_input(error, "%s is given twice, as \"%s\" and \"%s\"; keep one", option->name,
                           given->words[0], value);
    given->words[given->count++] = value;
    if (index != OPTION_ON)
        return true;
    if (parser->next == parser->end || strncmp(*parser->next, "--", 2) == 0)
        return error_input(error, "--on %s needs a command; write --on HOST 'COMMAND'", value);
    given->words[given->count++] = *parser->next++;
    if (parser->next < parser->end && (*parser->next)[0] == '-' && (*parser->next)[1] != '-' &&
        strcmp(*parser->next, "-h") != 0)
        return error_input(error,
                           "%s is no option of ibtwin; put the whole command in quotes, as "
                           "in --on %s '%s %s'",
                           *parser->next, value, parser->next[-1], *parser->next);
    return true;
}

static bool parse_operand(struct parser *parser, const char *word, struct error *error)
{
    if (parser->command->has_two_operands && !parser->arguments->first_operand) {
        parser->arguments->first_operand = word;
        return true;
    }
    const char *first = parser->arguments->operand;
    struct word_list *all = &parser->arguments->operands;
    all->words[all->count++] = word;
    if (first && !parser->command->operand_repeats)
        return error_input(error, "%s takes one %s, but got \"%s\" and \"%s\"; keep one",
                           parser->command->name, parser->command->operand, first, word);
    parser->arguments->operand = word;
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct command *command, char *const *words,
                     size_t word_count, struct arena *arena, struct error *error)
{
    *arguments =
        (struct arguments){.operands.words = arena_alloc(arena, word_count, sizeof(const char *))};
    for (uint32_t i = 0; i < OPTION_COUNT; i++) {
        arguments->options[i].words = arena_alloc(arena, word_count + 1, sizeof(const char *));
        if (!arguments->options[i].words || !arguments->operands.words)
            return error_out_of_memory(error);
    }
    struct parser parser = {command, words, words + word_count, arguments};
    bool options_ended = false;
    while (parser.next < parser.end) {
        const char *word = *parser.next++;
        bool is_option = !options_ended && word[0] == '-' && word[1] != '\0';
        if (is_option && strcmp(word, "--") == 0)
            options_ended = true;
        else if (!(is_option ? parse_option : parse_operand)(&parser, word, error))
            return false;
    }
    if (arguments->operand || command->operand_optional || option_given(arguments, OPTION_HELP))
        return true;
    return error_input(error, "%s needs a %s; ibtwin %s --help has examples", command->name,
                       command->operand, command->name);
}

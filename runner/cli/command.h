/* What every command is made of, and how its command line is read. */
#ifndef IBTWIN_RUNNER_CLI_COMMAND_H
#define IBTWIN_RUNNER_CLI_COMMAND_H

#include <stdio.h>

#include "model/arena.h"
#include "model/error.h"

enum exit_status {
    EXIT_PASSED = 0,
    EXIT_NOT_PASSED = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_MACHINE_FAILED = 3,
};

/* The options of all commands. Each command takes a set of them. */
enum option {
    OPTION_ON, /* two words each time */
    OPTION_EXPLORE,
    OPTION_WATCHDOG,
    OPTION_RUNS,
    OPTION_VARY,
    OPTION_JOBS,
    OPTION_SEEDS,
    OPTION_SHARD,
    OPTION_REQUIRE,
    OPTION_BASE,
    OPTION_SPEED,
    OPTION_SWITCHES,
    OPTION_NODE,
    OPTION_PORT,
    OPTION_SET,
    OPTION_VARIANT,
    OPTION_EXPECT,
    OPTION_SEED,
    OPTION_TRACE,
    OPTION_CONNECTION,
    OPTION_HOST,
    OPTION_FROM,
    OPTION_UNTIL,
    OPTION_STEPS,
    OPTION_ROUTING,
    OPTION_TABLES,
    OPTION_OUT,
    OPTION_NO_REPORT,
    OPTION_JSON,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_COUNT,
};

#define OPTION_BIT(option) (UINT32_C(1) << (option))

struct word_list {
    const char **words;
    size_t count;
};

struct arguments {
    const char *first_operand; /* of two */
    const char *operand;
    struct word_list operands;              /* all of them, where the operand repeats */
    struct word_list options[OPTION_COUNT]; /* a word for each time that the option was given */
};

struct command {
    const char *name;
    const char *operand; /* as the usage line shows it */
    bool operand_optional, has_two_operands, operand_repeats;
    const char *summary; /* one line */
    const char *details; /* the end of its help */
    uint32_t options;    /* OPTION_BITs; every command also takes --help */
    /* It may leave a message in `error`, whose kind then decides the exit status. */
    enum exit_status (*run)(const struct arguments *arguments, struct arena *arena,
                            struct error *error);
};

extern const struct command run_command, exec_command, check_command, show_command, explore_command,
    sweep_command, estimate_command, calibrate_command, example_command, schema_command,
    help_command;

extern const struct command *const all_commands[];
extern const size_t command_count;

const struct command *command_find(const char *name, struct error *error);
void command_print_help(FILE *stream, const struct command *command);

const char *option_name(enum option option);

/* `words` are those after the command's name. */
bool arguments_parse(struct arguments *arguments, const struct command *command, char *const *words,
                     size_t word_count, struct arena *arena, struct error *error);

static inline bool option_given(const struct arguments *arguments, enum option option)
{
    return arguments->options[option].count > 0;
}

/* NULL if the option was not given. */
static inline const char *option_value(const struct arguments *arguments, enum option option)
{
    return option_given(arguments, option) ? arguments->options[option].words[0] : NULL;
}

#endif

/* ibtwin help */
#include "runner/cli/command.h"

static void print_overview(void)
{
    puts(
        "ibtwin simulates InfiniBand and RoCE fabrics and their RDMA traffic, packet by packet.\n\n"
        "Usage: ibtwin COMMAND [ARGUMENT]...\n"
        "       ibtwin --version\n\n"
        "Commands:");
    for (size_t i = 0; i < command_count; i++)
        printf("  %-11s%s\n", all_commands[i]->name, all_commands[i]->summary);
    puts("\nibtwin COMMAND --help shows a command's options. To start, try:\n"
         "  ibtwin example lessons/first-run >first.json\n"
         "  ibtwin run first.json");
}

static enum exit_status help(const struct arguments *arguments, struct arena *arena,
                             struct error *error)
{
    (void)arena;
    if (!arguments->operand) {
        print_overview();
        return EXIT_PASSED;
    }
    const struct command *command = command_find(arguments->operand, error);
    if (!command)
        return EXIT_BAD_INPUT;
    command_print_help(stdout, command);
    return EXIT_PASSED;
}

const struct command help_command = {
    .name = "help",
    .operand = "[COMMAND]",
    .operand_optional = true,
    .summary = "List the commands, or explain one",
    .run = help,
};

#include <errno.h>
#include <fcntl.h>
#include <gsl/gsl_errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "runner/cli/command.h"
#include "runner/report/plain_text.h"

static enum exit_status dispatch(char *const *words, size_t count, struct arena *arena,
                                 struct error *error)
{
    if (count == 0) {
        error_input(error, "no command; try ibtwin run SCENARIO, or ibtwin --help");
        return EXIT_BAD_INPUT;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("ibtwin " IBTWIN_VERSION);
        return EXIT_PASSED;
    }
    bool wants_help = strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0;
    const struct command *command = wants_help ? &help_command : command_find(words[0], error);
    struct arguments arguments;
    if (!command || !arguments_parse(&arguments, command, words + 1, count - 1, arena, error))
        return EXIT_BAD_INPUT;
    if (!option_given(&arguments, OPTION_HELP))
        return command->run(&arguments, arena, error);
    command_print_help(stdout, command);
    return EXIT_PASSED;
}

/* Otherwise the next file that is opened would get what we print. Printing still fails. */
static void fill_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDONLY);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    gsl_set_error_handler_off();
    /* A write that fails must return, so that it is reported and cleaned up after. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Whole lines, so that the messages of parallel runs do not mix. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);

    struct arena arena = {0};
    struct error error = {0};
    enum exit_status status = dispatch(argv + 1, argc > 0 ? (size_t)argc - 1 : 0, &arena, &error);
    arena_free(&arena);
    if (error.kind == ERROR_NONE && (fflush(stdout) != 0 || ferror(stdout)))
        error_machine(&error, "cannot write to standard output: %s", strerror(errno));
    if (error.kind != ERROR_NONE) {
        fputs("ibtwin: ", stderr);
        plain_text_print(stderr, error.message);
        fputc('\n', stderr);
        status = error.kind == ERROR_INPUT ? EXIT_BAD_INPUT : EXIT_MACHINE_FAILED;
    }
    return (int)status;
}

#include "tests/runner/cli/sweep_fixture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t count_parts(const char *text, const char *part)
{
    size_t count = 0;
    for (; text && (text = strstr(text, part)) != NULL; text++)
        count++;
    return count;
}

size_t saved_cases(struct scratch *scratch, const char *folder)
{
    return count_parts(scratch_list(scratch, arena_format(&scratch->arena, "%s/cases", folder)),
                       ".json ");
}

struct outcome shell_run(struct scratch *scratch, const char *command)
{
    static const char forget_launchers[] =
        "unset ENVIRONMENT $(env | grep -oE '^(SLURM|OMPI|PMI|PMIX)_[A-Za-z_]*')";
    const char *script = arena_format(&scratch->arena, "%s; %s", forget_launchers, command);
    struct process process = {.out = open("shell.out", O_RDWR | O_CREAT | O_TRUNC, 0600),
                              .err = open("shell.err", O_RDWR | O_CREAT | O_TRUNC, 0600)};
    REQUIRE(script && process.out >= 0 && process.err >= 0);
    process.id = fork();
    REQUIRE(process.id >= 0);
    if (process.id == 0) {
        setenv("IBTWIN", IBTWIN_PROGRAM, 1);
        dup2(process.out, STDOUT_FILENO);
        dup2(process.err, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    return program_finish(scratch, process);
}

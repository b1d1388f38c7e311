#include "tests/runner/cli/program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_WORDS = 32,
    LONGEST_RUN_S = 120,
    CANNOT_EXECUTE = 127,
};

static int nameless_file(void)
{
    char name[] = "capture-XXXXXX";
    int file = mkstemp(name);
    REQUIRE(file >= 0 && unlink(name) == 0);
    return file;
}

_Noreturn static void become_ibtwin(const struct process *process, const char *const *words,
                                    uint64_t file_limit_bytes)
{
    char *copies[MOST_WORDS + 2] = {strdup(IBTWIN_PROGRAM)};
    for (size_t i = 0; words[i] && i < MOST_WORDS; i++)
        copies[i + 1] = strdup(words[i]);
    if (file_limit_bytes)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_limit_bytes, file_limit_bytes});
    signal(SIGINT, SIG_DFL); /* a shell ignores it for a job in the background */
    alarm(LONGEST_RUN_S);
    dup2(process->out, STDOUT_FILENO);
    dup2(process->err, STDERR_FILENO);
    execv(IBTWIN_PROGRAM, copies);
    _exit(CANNOT_EXECUTE);
}

struct process program_start(const char *const *words, uint64_t file_limit_bytes)
{
    struct process process = {.out = nameless_file(), .err = nameless_file()};
    process.id = fork();
    REQUIRE(process.id >= 0);
    if (process.id == 0)
        become_ibtwin(&process, words, file_limit_bytes);
    return process;
}

static const char *take_text(struct scratch *scratch, int file)
{
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    char *text = arena_alloc(&scratch->arena, size + 1, 1);
    REQUIRE(text && pread(file, text, size, 0) == (ssize_t)size);
    close(file);
    return text;
}

struct outcome program_finish(struct scratch *scratch, struct process process)
{
    int status;
    REQUIRE(waitpid(process.id, &status, 0) == process.id);
    struct outcome outcome = {.status =
                                  WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)};
    outcome.out = take_text(scratch, process.out);
    outcome.err = take_text(scratch, process.err);
    /* A sanitizer's report would pass for an ordinary exit status of 1. */
    if (strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error"))
        CHECK_TEXT(outcome.err, "");
    return outcome;
}

struct scratch enter_with_scenario(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("s.json",
                  "{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 2},\n"
                  "  \"link\": {\"speed\": \"4xEDR\", \"delay\": \"10ns\", \"efficiency\": 1},\n"
                  "  \"switch\": {\"latency\": \"100ns\"}},\n"
                  " \"hca\": \"ideal\",\n"
                  " \"traffic\": {\"t\": {\"pattern\": \"pairs\", \"pairs\": [[\"h0\", \"h1\"]],\n"
                  "  \"size\": 4096}}}\n");
    return scratch;
}

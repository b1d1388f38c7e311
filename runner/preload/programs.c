/* The exec family. The new program must get the library, and must start with its cycle counter. */
#include <alloca.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/preload/hand_over.h"
#include "runner/preload/system.h"

#define PRELOAD "LD_PRELOAD="

static char preloading[sizeof PRELOAD + PATH_MAX], mapping[sizeof MAPPING_VARIABLE + 64];

/* This library is the first that is preloaded. */
void programs_note_environment(void)
{
    const char *libraries = getenv("LD_PRELOAD"), *path = getenv(MAPPING_VARIABLE);
    if (libraries && path) {
        snprintf(preloading, sizeof preloading, PRELOAD "%.*s", (int)strcspn(libraries, ": "),
                 libraries);
        snprintf(mapping, sizeof mapping, MAPPING_VARIABLE "=%s", path);
    }
}

struct program {
    const char *path; /* NULL for `fd` */
    int fd;
    bool is_searched_for;
};

static int run(struct program program, char *const words[], char *const environment[])
{
    if (!program.path)
        return REAL(fexecve)(program.fd, words, environment);
    return program.is_searched_for ? REAL(execvpe)(program.path, words, environment)
                                   : REAL(execve)(program.path, words, environment);
}

/* It may be called where malloc() may not. */
static int replace(struct program program, char *const words[], char *const environment[])
{
    if (!is_simulated())
        return run(program, words, environment);
    size_t count = 0, kept = 0;
    while (environment && environment[count])
        count++;
    char **variables = alloca((count + 3) * sizeof *variables);
    const char *given = NULL;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environment[i], PRELOAD, strlen(PRELOAD)) == 0)
            given = environment[i];
        else if (strncmp(environment[i], mapping, sizeof MAPPING_VARIABLE) != 0)
            variables[kept++] = environment[i];
    size_t bytes = strlen(preloading) + (given ? strlen(given) : 0) + 1;
    char *both = variables[kept++] = alloca(bytes);
    if (given && strncmp(given, preloading, strlen(preloading)) == 0)
        snprintf(both, bytes, "%s", given);
    else
        snprintf(both, bytes, "%s%s%s", preloading, given ? ":" : "",
                 given ? given + strlen(PRELOAD) : "");
    variables[kept++] = mapping;
    variables[kept] = NULL;

    settle_time("execve");
    spin_forget_thread();
    trap_cycle_counter(false);
    int result = run(program, words, variables);
    trap_cycle_counter(true);
    spin_watch_thread();
    return result;
}

STAND_IN int execve(const char *path, char *const words[], char *const environment[])
{
    return replace((struct program){.path = path}, words, environment);
}

STAND_IN int fexecve(int fd, char *const words[], char *const environment[])
{
    return replace((struct program){.fd = fd}, words, environment);
}

STAND_IN int execvpe(const char *name, char *const words[], char *const environment[])
{
    return replace((struct program){.path = name, .is_searched_for = true}, words, environment);
}

STAND_IN int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

STAND_IN int execvp(const char *name, char *const words[])
{
    return execvpe(name, words, environ);
}

static int replace_with_list(struct program program, const char *first, va_list rest,
                             bool has_environment)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    while (va_arg(counted, char *))
        count++;
    va_end(counted);
    char **words = alloca((count + 1) * sizeof *words);
    words[0] = address_as_pointer((uintptr_t)first);
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return replace(program, words, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_STAND_IN(name, searches, has_environment)                                             \
    STAND_IN int name(const char *path, const char *first, ...)                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        struct program program = {.path = path, .is_searched_for = (searches)};                    \
        int result = replace_with_list(program, first, rest, has_environment);                     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_STAND_IN(execl, false, false)
LIST_STAND_IN(execlp, true, false)
LIST_STAND_IN(execle, false, true)

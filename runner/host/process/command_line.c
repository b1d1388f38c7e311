#include "runner/host/process/command_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/host/process/executable.h"
#include "runner/preload/hand_over.h"

enum {
    ENVIRONMENT_STEP_BYTES = 32768,
    ADDED_VARIABLES = 8, /* at most, with the NULL at the end */
};

static const char blanks[] = " \t\n";

static bool is_assignment(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length && !isdigit((unsigned char)text[0]) && text[length] == '=';
}

/* Copies one word to `*into` without its quotes, and moves both on. */
static bool read_word(const char **from, char **into, struct error *error)
{
    const char *at = *from;
    char quote = 0;
    for (; *at && (quote || !strchr(blanks, *at)); at++) {
        if (*at == '\\' && quote != '\'' && at[1] && (!quote || strchr("\"\\$`\n", at[1]))) {
            if (*++at != '\n')
                *(*into)++ = *at;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
        } else if (!quote && strchr("|&;<>()$`", *at)) {
            return error_input(error,
                               "%c needs a shell, and there is none; put it in quotes, or "
                               "write sh -c \"COMMAND\"",
                               *at);
        } else {
            *(*into)++ = *at;
        }
    }
    *(*into)++ = '\0';
    *from = at;
    return !quote || error_input(error, "a %c is not closed; add the second one", quote);
}

static bool names_same(const char *variable, const char *other)
{
    return strncmp(variable, other, strcspn(other, "=") + 1) == 0;
}

/* What the command gives the variable, or else our own environment; or NULL. */
static const char *value_of(const struct command_line *line, const char *name)
{
    const char *value = getenv(name);
    size_t length = strlen(name);
    for (char **variable = line->variables; *variable; variable++)
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            value = *variable + length + 1;
    return value;
}

bool command_line_read(struct command_line *line, const char *text, struct arena *arena,
                       struct error *error)
{
    size_t length = strlen(text);
    char *room = arena_alloc(arena, length + 1, 1);
    line->text = text;
    line->variables = arena_alloc(arena, length / 2 + 2, sizeof(char *));
    line->words = arena_alloc(arena, length / 2 + 2, sizeof(char *));
    if (!room || !line->variables || !line->words)
        return error_out_of_memory(error);
    size_t variable_count = 0, word_count = 0;
    for (const char *at = text; *(at += strspn(at, blanks));) {
        if (strncmp(at, "\\\n", 2) == 0) {
            at += 2;
            continue;
        }
        if (!word_count && is_assignment(at))
            line->variables[variable_count++] = room;
        else
            line->words[word_count++] = room;
        if (!read_word(&at, &room, error))
            return false;
    }
    if (!word_count)
        return error_input(error, "it names no program; give one, such as ibv_devinfo");
    line->path = executable_find(line->words[0], value_of(line, "PATH"), arena, error);
    return line->path != NULL;
}

struct environment {
    char **variables;
    size_t count;
};

/* A later value takes the place of an earlier one. NULL is for want of memory. */
static void set(struct environment *environment, char *variable)
{
    size_t i = 0;
    while (variable && i < environment->count && !names_same(environment->variables[i], variable))
        i++;
    if (variable) {
        environment->variables[i] = variable;
        environment->count += i == environment->count;
    }
}

/*
 * The environment and the program's path lie above the stack, and programs print and send addresses
 * on that. So they are filled up to a fixed size, with an even number of pointers, since the stack
 * is aligned to two.
 */
static void pad(struct environment *environment, const char *path, struct arena *arena)
{
    static const char name[] = "IBTWIN_PADDING=";
    set(environment, arena_copy_text(arena, name));
    if (environment->count % 2)
        set(environment, arena_copy_text(arena, "IBTWIN_EVEN="));
    size_t bytes = strlen(path);
    for (size_t i = 0; i < environment->count; i++)
        bytes += strlen(environment->variables[i]) + 1 + sizeof(char *);
    int width = (int)(ENVIRONMENT_STEP_BYTES - bytes % ENVIRONMENT_STEP_BYTES);
    set(environment, arena_format(arena, "%s%*s", name, width, ""));
}

/* The variable, with `ours` before whatever list the user gives it. */
static char *put_first(const struct command_line *line, const char *name, const char *ours,
                       struct arena *arena)
{
    const char *others = value_of(line, name);
    return arena_format(arena, "%s=%s%s%s", name, ours, others ? ":" : "", others ? others : "");
}

char **command_line_environment(const struct command_line *line, const char *library,
                                const char *mapping_path, struct arena *arena)
{
    size_t most = ADDED_VARIABLES;
    for (char **variable = environ; *variable; variable++)
        most++;
    for (char **variable = line->variables; *variable; variable++)
        most++;
    struct environment environment = {arena_alloc(arena, most, sizeof(char *)), 0};
    if (!environment.variables)
        return NULL;
    /* Python does its own buffering. */
    set(&environment, arena_copy_text(arena, "PYTHONUNBUFFERED=1"));
    for (char **variable = environ; *variable; variable++)
        set(&environment, *variable);
    for (char **variable = line->variables; *variable; variable++)
        set(&environment, *variable);
    set(&environment, put_first(line, "LD_PRELOAD", library, arena));
    /* AddressSanitizer would refuse to run behind another library. */
    set(&environment, put_first(line, "ASAN_OPTIONS", "verify_asan_link_order=0", arena));
    set(&environment, arena_format(arena, MAPPING_VARIABLE "=%s", mapping_path));
    pad(&environment, line->path, arena);
    return arena->failed ? NULL : environment.variables;
}

/* ibtwin example */
#include <string.h>

#include "runner/cli/command.h"
#include "runner/cli/examples.h"
#include "runner/scenario/names.h"

enum {
    LINE_COLUMNS = 100
};

/* Its first sentence, or as many of that sentence's words as fit. */
static void print_opening(const char *text, size_t columns)
{
    const char *stop = strstr(text, ". ");
    size_t length = stop ? (size_t)(stop + 1 - text) : strlen(text);
    const char *ending = "";
    if (length > columns) {
        ending = "...";
        for (length = columns - strlen(ending); length && text[length] != ' ';)
            length--;
    }
    printf("%.*s%s\n", (int)length, text, ending);
}

static void list_examples(void)
{
    size_t width = 0;
    for (size_t i = 0; i < example_count; i++)
        width = max_u64(width, strlen(examples[i].name) + 2);
    for (size_t i = 0; i < example_count; i++) {
        printf("%-*s", (int)width, examples[i].name);
        print_opening(examples[i].description, LINE_COLUMNS - min_u64(width, LINE_COLUMNS / 2));
    }
}

static const struct example *find_example(const char *name, struct error *error)
{
    struct suggestion suggestion = {.wanted = name};
    const char *nearest = NULL;
    for (size_t i = 0; i < example_count; i++) {
        if (strcmp(examples[i].name, name) == 0)
            return &examples[i];
        /* A name without a folder is compared with names without theirs. */
        const char *slash = strchr(name, '/') ? NULL : strrchr(examples[i].name, '/');
        const char *offered = slash ? slash + 1 : examples[i].name;
        suggestion_offer(&suggestion, offered);
        if (suggestion.nearest == offered)
            nearest = examples[i].name;
    }
    error_input(error,
                "no example is called \"%s\"; did you mean \"%s\"? ibtwin example lists them", name,
                nearest);
    return NULL;
}

static enum exit_status show_example(const struct arguments *arguments, struct arena *arena,
                                     struct error *error)
{
    (void)arena;
    if (!arguments->operand) {
        list_examples();
        return EXIT_PASSED;
    }
    const struct example *example = find_example(arguments->operand, error);
    if (!example)
        return EXIT_BAD_INPUT;
    fputs(example->text, stdout);
    return EXIT_PASSED;
}

const struct command example_command = {
    .name = "example",
    .operand = "[NAME]",
    .operand_optional = true,
    .summary = "List the bundled scenarios, or print one",
    .details = "Example:\n"
               "  ibtwin example bugs/read-depth-overrun > bug.json\n"
               "  ibtwin run bug.json\n"
               "  ibtwin run bug.json --variant fixed\n",
    .run = show_example,
};

/* The files of scenarios/, sorted by name. scenarios/embed.cmake writes the definitions. */
#ifndef IBTWIN_RUNNER_CLI_EXAMPLES_H
#define IBTWIN_RUNNER_CLI_EXAMPLES_H

#include <stddef.h>

struct example {
    const char *name; /* the path within scenarios/, without ".json" */
    const char *description, *text;
};

extern const struct example examples[];
extern const size_t example_count;

#endif

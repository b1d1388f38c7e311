/* Where the module that runs programs and estimates is. */
#ifndef IBTWIN_RUNNER_SIMGRID_LOADER_H
#define IBTWIN_RUNNER_SIMGRID_LOADER_H

#include <limits.h>
#include <stdbool.h>

/* False if there is none near this code. */
bool actors_find_module(char path[PATH_MAX]);
/* The same for another file that is kept with it. */
bool loader_find(const char *name, char path[PATH_MAX]);

#endif

/* SimGrid and the libraries it needs are slow to load, so only programs and estimates load them. */
#include "runner/simgrid/loader.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/error.h"
#include "runner/simgrid/module.h"

/* Process-wide, like SimGrid's engine, and never closed. */
static const struct actor_module *_Atomic loaded;

static bool mapping_holds(const char *line, uintptr_t address)
{
    char *dash = NULL;
    return strtoumax(line, &dash, 16) <= address && address < strtoumax(dash + 1, NULL, 16);
}

/* Unlike dladdr(), the kernel gives a path that is absolute and free of symbolic links. */
static bool find_own_folder(char folder[PATH_MAX])
{
    FILE *mappings = fopen("/proc/self/maps", "re");
    if (!mappings)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    bool is_ours = false;
    while (!is_ours && getline(&line, &capacity, mappings) > 0)
        is_ours = mapping_holds(line, (uintptr_t)find_own_folder);
    const char *file = is_ours ? strchr(line, '/') : NULL;
    bool is_named = file && snprintf(folder, PATH_MAX, "%.*s", (int)(strrchr(file, '/') - file),
                                     file) < PATH_MAX;
    free(line);
    fclose(mappings);
    return is_named;
}

/* As in the build folder, as seen from an installed library, and from an installed program. */
bool loader_find(const char *name, char path[PATH_MAX])
{
    static const char *const places[] = {".", "ibtwin", (LIBRARIES_FROM_PROGRAM "/ibtwin")};
    char folder[PATH_MAX];
    if (!find_own_folder(folder))
        return false;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (snprintf(path, PATH_MAX, "%s/%s/%s", folder, places[i], name) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    return false;
}

bool actors_find_module(char path[PATH_MAX])
{
    return loader_find(ACTOR_MODULE_NAME, path);
}

static bool load(struct error *error)
{
    char path[PATH_MAX];
    bool is_found = actors_find_module(path);
    void *handle = is_found ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (!handle)
        return error_machine(
            error,
            "cannot load %s, which runs programs and estimates: %s; keep it beside ibtwin or "
            "libibtwin.so and have SimGrid installed, or install ibtwin again",
            ACTOR_MODULE_NAME, is_found ? dlerror() : "it was not found");
    const struct actor_module *module = dlsym(handle, ACTOR_MODULE_SYMBOL);
    if (!module || module->version != ACTOR_MODULE_VERSION)
        return error_machine(
            error, "%s: not from this version of ibtwin; build or install it again", path);
    loaded = module;
    return true;
}

bool actors_run(const struct actor_set *set, struct error *error)
{
    return (loaded || load(error)) && loaded->run(set, error);
}

void actor_yield(void)
{
    loaded->yield();
}

void actor_abandon(void)
{
    loaded->abandon();
    __builtin_unreachable();
}

bool solver_share(struct claim *const *claims, uint32_t claim_count, uint32_t resource_count,
                  struct error *error)
{
    return (loaded || load(error)) && loaded->share(claims, claim_count, resource_count, error);
}

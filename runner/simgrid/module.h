/* All that the module made from actors.cpp exports: the functions of actors.h, as a table. */
#ifndef IBTWIN_RUNNER_SIMGRID_MODULE_H
#define IBTWIN_RUNNER_SIMGRID_MODULE_H

#include "runner/simgrid/actors.h"

/* Raise it when this table, struct actor_set or struct error changes. */
#define ACTOR_MODULE_VERSION 1
#define ACTOR_MODULE_SYMBOL "ibtwin_actor_module"

struct actor_module {
    uint32_t version;
    bool (*run)(const struct actor_set *set, struct error *error);
    void (*yield)(void);
    void (*abandon)(void);
};

#endif

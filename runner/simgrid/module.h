/* All that the module of C++ exports: the functions of actors.h and solver.h, as a table. */
#ifndef IBTWIN_RUNNER_SIMGRID_MODULE_H
#define IBTWIN_RUNNER_SIMGRID_MODULE_H

#include "runner/simgrid/actors.h"
#include "runner/simgrid/solver.h"

/* Raise it when this table, struct actor_set, struct claim or struct error changes. */
#define ACTOR_MODULE_VERSION 3
#define ACTOR_MODULE_SYMBOL "ibtwin_actor_module"

struct actor_module {
    uint32_t version;
    bool (*run)(const struct actor_set *set, struct error *error);
    void (*yield)(void);
    void (*abandon)(void);
    bool (*share)(struct claim *const *claims, uint32_t claim_count, uint32_t resource_count,
                  struct error *error);
};

#ifdef __cplusplus
extern "C" bool module_share(claim *const *claims, uint32_t claim_count, uint32_t resource_count,
                             error *error);
#endif

#endif

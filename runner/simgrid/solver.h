/* SimGrid's max-min solver, alone. It needs no engine, so a process can use it at any time. */
#ifndef IBTWIN_RUNNER_SIMGRID_SOLVER_H
#define IBTWIN_RUNNER_SIMGRID_SOLVER_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct error;

/* One unit of work keeps a resource busy for so long. */
struct use {
    uint32_t resource;
    double busy_ns;
};

struct claim {
    const struct use *uses; /* one or more, with no resource twice */
    uint32_t use_count;
    double turns;       /* for each unit. Rivals for a resource get equally many turns */
    double most_per_ns; /* may be INFINITY */
    double per_ns;      /* the answer */
};

/* Raises all rates together, each until it is at its most or one of its resources is never idle. */
bool solver_share(struct claim *const *claims, uint32_t claim_count, uint32_t resource_count,
                  struct error *error);

#ifdef __cplusplus
}
#endif

#endif

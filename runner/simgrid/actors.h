/* Runs blocking C functions as SimGrid actors. This is all that the project knows of SimGrid. */
#ifndef IBTWIN_RUNNER_SIMGRID_ACTORS_H
#define IBTWIN_RUNNER_SIMGRID_ACTORS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct error;

#define NO_ACTOR UINT32_MAX

struct actor_set {
    uint32_t count; /* at the start: `advance` may name more */
    void *context;
    /* An actor's whole life. It is not entered until `advance` first names that actor. */
    void (*body)(void *context, uint32_t actor);
    /*
     * Called whenever no actor is running. It runs the packet engine until one must wake, and names
     * it. NO_ACTOR ends the run, once every actor that was entered has ended.
     */
    uint32_t (*advance)(void *context);
};

/* A process can do this any number of times, but only one at a time: a second is refused. */
bool actors_run(const struct actor_set *set, struct error *error);

/* From within an actor: waits until `advance` names it again. */
void actor_yield(void);

/* From within an actor: ends it, without returning through its C frames. */
__attribute__((noreturn)) void actor_abandon(void);

#ifdef __cplusplus
}
#endif

#endif

/* Runs scenarios from text, in which ' stands for ". Results last until the next run. */
#ifndef IBTWIN_TESTS_RUNNER_WORLD_FIXTURE_H
#define IBTWIN_TESTS_RUNNER_WORLD_FIXTURE_H

#include "runner/world/world.h"

/* Cables take 80 ps a byte and 10 ns to cross, and a switch takes 100 ns. */
#define FABRIC(topology) "'fabric':{'link':{'efficiency':1},'topology':{" topology "}}"
#define DIRECT FABRIC("'kind':'direct'")
#define STAR FABRIC("'kind':'star','hosts':4")
#define TRAFFIC(keys) ",'traffic':{'t':{" keys "}}"
#define PAIR(keys) TRAFFIC("'pattern':'pairs','pairs':[['h0','h1']]," keys)

/* The text is the members of the scenario's object, without the braces. */
const struct results *simulate(const char *format, ...) PRINTF_LIKE(1, 2);
/* With nothing to look for stalls, so it needs a time limit. */
const struct results *simulate_unanalysed(const char *format, ...) PRINTF_LIKE(1, 2);

/* Turns on, in a fabric of any size, what only large ones get. */
extern bool simulates_with_prefetching;
/* What the runs to come are watched by, or NULL. */
extern const struct trace_hooks *simulated_hooks;

/* That of the latest run. */
struct world *simulated_world(void);

/* As scenario_parse(), but the profile is `ideal` unless the text names one. */
struct scenario *parse_on_ideal(const char *text, struct error *error);

#endif

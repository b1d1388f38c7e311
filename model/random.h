/* Random streams. Each entity has its own, so that adding one leaves the others' draws alone. */
#ifndef IBTWIN_MODEL_RANDOM_H
#define IBTWIN_MODEL_RANDOM_H

#include <gsl/gsl_rng.h>

#include "model/arena.h"

/* A stream's identity: the run's seed, mixed with whatever tells this entity from the others. */
uint64_t random_key_with_number(uint64_t key, uint64_t number);
uint64_t random_key_with_text(uint64_t key, const char *text);

/* A GSL taus2 generator that is freed with the arena, or NULL when memory is out. */
gsl_rng *random_stream(struct arena *arena, uint64_t key);

/* Every number below `limit`, which is not 0, is as likely. */
uint64_t random_below(gsl_rng *stream, uint64_t limit);

#endif

/* The texts that a key takes, as regular expressions that JavaScript and Python read alike. */
#ifndef IBTWIN_RUNNER_SCENARIO_SCHEMA_TEXT_H
#define IBTWIN_RUNNER_SCENARIO_SCHEMA_TEXT_H

#include "runner/scenario/keys.h"

/* None of these is anchored. When memory is out they give "", and `arena->failed` tells. */

/* `first` may be empty. */
const char *pattern_either(struct arena *arena, const char *first, const char *second);
const char *pattern_of_word(struct arena *arena, const char *word);
/* The choices whose bits are set, with their aliases and prefixes. */
const char *pattern_of_choices(struct arena *arena, const struct key *key, uint32_t mask);
const char *pattern_of_speeds(struct arena *arena);
/* For a key from VALUE_INTEGER to VALUE_RATE. */
const char *pattern_of_quantity(struct arena *arena, const struct key *key);

#endif

/* Numbers, keywords and texts: from any spelling to a field, and back to the one spelling. */
#ifndef IBTWIN_RUNNER_SCENARIO_SCALAR_H
#define IBTWIN_RUNNER_SCENARIO_SCALAR_H

#include "runner/scenario/keys.h"
#include "runner/scenario/quantity.h"

cJSON *scalar_read(struct reader *reader, const struct key *key, const struct item *item,
                   void *target);
/* The resolved form of a boolean, choice or quantity that is already in its field. */
cJSON *scalar_resolved(struct reader *reader, const struct key *key, const void *target);

/* An integer field, whatever its width. A boolean can be loaded too. */
uint64_t scalar_load(const struct key *key, const void *target);
void scalar_store(const struct key *key, void *target, uint64_t value);

enum dimension scalar_dimension(const struct key *key);

/* In any letter case. `word` may be NULL. */
bool scalar_is_word(const cJSON *value, const char *word);

/* What the key accepts, to follow "use". */
struct advice scalar_remedy(const struct key *key);
/* The choices whose bits are set. */
struct advice scalar_choices(const struct key *key, uint32_t mask);

#endif

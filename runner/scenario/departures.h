/* Notes the settings that differ from their defaults, which a resolved file does just as much. */
#ifndef IBTWIN_RUNNER_SCENARIO_DEPARTURES_H
#define IBTWIN_RUNNER_SCENARIO_DEPARTURES_H

#include "runner/scenario/keys.h"

/* Before a given item is read: its default in resolved form, or NULL if it is not to be noted. */
const cJSON *departure_usual(struct reader *reader, const struct key *key, const struct item *item,
                             void *target);

/* False when memory is out. */
bool departure_note(struct reader *reader, const struct item *item, const cJSON *usual,
                    const cJSON *resolved);

#endif

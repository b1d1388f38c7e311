/* `fabric.changes`: cables and nodes that are removed, added or altered before routing. */
#ifndef IBTWIN_RUNNER_SCENARIO_FABRIC_CHANGES_H
#define IBTWIN_RUNNER_SCENARIO_FABRIC_CHANGES_H

#include "runner/scenario/keys.h"

extern const struct section fabric_change_section;

/* It alters the scenario's topology. Its key's field is the settings that a new cable starts with.
 */
key_reader read_fabric_changes;

#endif

/* What the files that read `traffic` share. Their readers' target is a traffic_description. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTION_TRAFFIC_H
#define IBTWIN_RUNNER_SCENARIO_SECTION_TRAFFIC_H

#include "runner/scenario/sections.h"

/* traffic_hosts.c */
key_reader read_pairs, read_servers, read_traffic_hosts, read_shift;
/* Fills in `members`. Those hosts then count as used. */
bool list_members(struct reader *reader, struct traffic_description *traffic);

/* section_sizes.c */
extern const struct section sizes_section;
/* One size, as `key` says, or a distribution, whose mean then goes to the key's field. */
cJSON *read_sizes(struct reader *reader, const struct key *key, const struct item *item,
                  void *target, const struct size_distribution **distribution);

#endif

/* Partitions, multicast groups, and the keys of connections and steps that refer to them. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTION_SERVICES_H
#define IBTWIN_RUNNER_SCENARIO_SECTION_SERVICES_H

#include "runner/scenario/keys.h"

extern const struct section partition_section, group_section;

/* For keys of `fabric`, once it has its topology. */
key_reader read_partitions, read_groups;

/* Their fields are a struct given_gid, a pointer to a group, and a struct group_list. */
key_reader read_gid, read_group_name, read_group_names;

/* Refuses a pkey that is not in the host's table, and groups at an end that is not UD. */
bool check_memberships(struct reader *reader, const struct item *item,
                       const struct connection_end *end, uint32_t host);
/* Refuses attributes that a set-up by the connection manager would not honour. */
bool check_managed_setup(struct reader *reader, const struct item *item,
                         const struct connection_description *connection);

#endif

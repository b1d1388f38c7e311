/* Partitions, multicast groups, and the keys of connections and steps that refer to them. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTION_SERVICES_H
#define IBTWIN_RUNNER_SCENARIO_SECTION_SERVICES_H

#include "runner/scenario/keys.h"

extern const struct section partition_section, group_section;

/* For keys of `fabric`, once it has its topology. */
key_reader read_partitions, read_groups;

/* Their fields are a struct given_gid, a pointer to a group, and a struct group_list. */
key_reader read_gid, read_group_name, read_group_names;

extern const char *const setup_names[SETUP_CM + 1];

/* For a draft with members of these names, in a file that defines the choices `setup_name`. */
/* clang-format off */
#define SETUP_KEYS(draft)                                                                          \
    {"setup", VALUE_CHOICE, .help = "how its ends learn of each other", .fallback = "direct",      \
     .choice = setup_name, FIELD(draft, setup)},                                                   \
    {"cm_timeout", VALUE_INTEGER, .help = "the exponent of the wait for each answer in a set-up",  \
     .fallback = "20", .max = 31, FIELD(draft, cm_timeout)},                                       \
    {"max_cm_retries", VALUE_INTEGER, .help = "the resends of each message in a set-up",           \
     .fallback = "15", .max = 15, FIELD(draft, max_cm_retries)}
/* clang-format on */

/* Refuses a pkey that is not in the host's table, and groups at an end that is not UD. */
bool check_memberships(struct reader *reader, const struct item *item,
                       const struct connection_end *end, uint32_t host);
/* Refuses attributes that a set-up by the connection manager would not honour. */
bool check_managed_setup(struct reader *reader, const struct item *item,
                         const struct connection_description *connection);

#endif

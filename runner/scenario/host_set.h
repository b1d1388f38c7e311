/* Finds hosts by name, by glob and by range. */
#ifndef IBTWIN_RUNNER_SCENARIO_HOST_SET_H
#define IBTWIN_RUNNER_SCENARIO_HOST_SET_H

#include "runner/scenario/keys.h"

/* One host by its exact name. */
bool host_find(struct reader *reader, const struct item *item, uint32_t *host);
key_reader read_host;

/* A reader has one set, which keeps its hosts in the order in which they were first added. */
bool host_set_clear(struct reader *reader, struct host_list *set);
bool host_set_has(const struct reader *reader, uint32_t host);
void host_set_add(struct reader *reader, struct host_list *set, uint32_t host);
/* Refuses a pattern that names no host, or a range with a member that is not there. */
bool host_set_add_matches(struct reader *reader, struct host_list *set, const struct item *item,
                          const char *pattern);
/* Moves the list to memory of its own, so that it outlasts the next host_set_clear(). */
bool host_set_keep(struct reader *reader, struct host_list *set);

/* Adds the matches of one pattern, or of a list of them. */
cJSON *read_host_patterns(struct reader *reader, const struct key *key, const struct item *item,
                          struct host_list *set);

#endif

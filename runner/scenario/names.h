/* Finds a name among many, or the one that was probably meant. */
#ifndef IBTWIN_RUNNER_SCENARIO_NAMES_H
#define IBTWIN_RUNNER_SCENARIO_NAMES_H

#include "runner/scenario/json.h"

struct name_entry {
    const char *name;
    uint32_t position;
    const cJSON *value;
};

struct name_index {
    struct name_entry *entries;
    uint32_t count;
};

/* Indexes an object's members, or the strings of a list. False when memory is out. */
bool name_index_build(struct name_index *index, const cJSON *parent, struct arena *arena);
const struct name_entry *name_index_find(const struct name_index *index, const char *name);
/* The later of two entries with one name, or NULL. */
const struct name_entry *name_index_repeat(const struct name_index *index);

/* Set `wanted`, offer each known name, and ask for the advice. */
struct suggestion {
    const char *wanted;
    const char *nearest;
    size_t distance;
    size_t count;
    const char *first[24];
};
void suggestion_offer(struct suggestion *suggestion, const char *name);
void suggestion_offer_all(struct suggestion *suggestion, const struct name_index *index);

struct advice {
    char text[400];
};
/* `a, b or c` */
struct advice suggestion_list(const struct suggestion *suggestion);
/* `did you mean "b"?`, or the list when nothing is close. */
struct advice suggestion_advice(const struct suggestion *suggestion);

#endif

/* Entries that `each` can multiply, and what names mean inside one. */
#ifndef IBTWIN_RUNNER_SCENARIO_SCOPE_H
#define IBTWIN_RUNNER_SCENARIO_SCOPE_H

#include "runner/scenario/keys.h"
#include "runner/scenario/steps.h"
#include "runner/scenario/symbols.h"

enum {
    MAX_INSTANCES = 1 << 16, /* of each kind */
    MAX_CODE_NODES = 1 << 23,
};

struct counter {
    const struct counter *outer;
    const char *name; /* or NULL */
    uint32_t depth;
};

struct scope {
    const struct family *family;
    const char *name;      /* of this instance */
    uint32_t position;     /* in the scenario's array */
    const char *each_name; /* or NULL */
    int64_t each_index;

    /* For steps. */
    struct program_code *code; /* NULL where only constants will do */
    uint32_t host;
    const struct counter *counter;
    bool is_unreachable; /* a constant condition keeps this instance from coming here */
    bool is_specific;    /* what was read would differ for another instance */
};

#define EACH_KEY                                                                                   \
    {                                                                                              \
        "each", VALUE_MAP, KEY_NO_DEFAULT, .help = "an index and its range, {\"k\": \"1..4\"}"     \
    }

/* Zeroed room for all that the entries of `map` make, whose number goes in `count`. */
void *instances_alloc(struct reader *reader, const struct item *map, enum symbol_kind kind,
                      size_t item_bytes, uint32_t *count);
/* Calls `read_instance` for each of them, with the reader's scope set. */
cJSON *read_instances(struct reader *reader, const struct key *key, const struct item *map,
                      enum symbol_kind kind, key_reader *read_instance);

/* `text` with the value of each {EXPRESSION} put in. */
const char *scope_expand(struct reader *reader, const struct item *item, const char *text);
/* The item's text, expanded. `what` follows "use" if it is no name. */
const char *scope_name(struct reader *reader, const struct item *item, const char *what);
bool scope_host(struct reader *reader, const struct item *item, uint32_t *host);
key_reader read_scoped_host, read_scoped_name;

/* Counts against the limit on the size of all programs. */
bool scope_spend(struct reader *reader, const struct item *item, uint32_t nodes);
/* Marks what follows as unreachable if `condition` is constant and not `wanted`. */
void scope_assume(struct scope *scope, const struct expression *condition, bool wanted);
/* The program's slot for a variable, added if need be. */
struct variable_slot *scope_variable(struct reader *reader, const struct item *item,
                                     const char *name);

#endif

/* The names that a scenario gives to what its programs work with. */
#ifndef IBTWIN_RUNNER_SCENARIO_SYMBOLS_H
#define IBTWIN_RUNNER_SCENARIO_SYMBOLS_H

#include "runner/scenario/expression.h"
#include "runner/scenario/names.h"

enum symbol_kind {
    /* These are families, and their owner is UNSET. */
    SYMBOL_REGION,
    SYMBOL_WINDOW,
    SYMBOL_CONNECTION,
    SYMBOL_PROGRAM,
    /* These belong to a host. */
    SYMBOL_PD,
    SYMBOL_CQ,
    SYMBOL_SRQ,
    SYMBOL_VARIABLE,
    /* This belongs to a CQ whose size allows for the SRQ of that name. */
    SYMBOL_COUNTED_SRQ,
};

struct symbol {
    struct symbol *next, *next_in_bucket;
    enum symbol_kind kind;
    uint32_t owner;
    struct family family; /* of one, for what belongs to a host */
};

/* A zeroed table is ready for use. */
struct symbols {
    struct symbol *latest;
    struct symbol **buckets;
};

const struct family *symbols_find(const struct symbols *symbols, enum symbol_kind kind,
                                  uint32_t owner, const char *name);
/* Neither copies the name nor looks for it. NULL when memory is out. */
struct family *symbols_add(struct symbols *symbols, struct arena *arena, enum symbol_kind kind,
                           uint32_t owner, const char *name);
void symbols_offer(const struct symbols *symbols, enum symbol_kind kind, uint32_t owner,
                   struct suggestion *suggestion);
const char *symbol_noun(enum symbol_kind kind);

#endif

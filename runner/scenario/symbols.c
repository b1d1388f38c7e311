#include "runner/scenario/symbols.h"

#include <string.h>

#include "model/random.h"

enum {
    BUCKET_COUNT = 1 << 14
};

static size_t bucket_of(uint32_t owner, const char *name)
{
    return random_key_with_text(random_key_with_number(0, owner), name) % BUCKET_COUNT;
}

const struct family *symbols_find(const struct symbols *symbols, enum symbol_kind kind,
                                  uint32_t owner, const char *name)
{
    const struct symbol *symbol =
        symbols->buckets ? symbols->buckets[bucket_of(owner, name)] : NULL;
    for (; symbol; symbol = symbol->next_in_bucket)
        if (symbol->kind == kind && symbol->owner == owner &&
            strcmp(symbol->family.name, name) == 0)
            return &symbol->family;
    return NULL;
}

struct family *symbols_add(struct symbols *symbols, struct arena *arena, enum symbol_kind kind,
                           uint32_t owner, const char *name)
{
    if (!symbols->buckets)
        symbols->buckets = arena_alloc(arena, BUCKET_COUNT, sizeof *symbols->buckets);
    struct symbol *symbol = arena_alloc(arena, 1, sizeof *symbol);
    if (!symbols->buckets || !symbol)
        return NULL;
    struct symbol **bucket = &symbols->buckets[bucket_of(owner, name)];
    *symbol = (struct symbol){symbols->latest, *bucket, kind, owner, {.name = name, .count = 1}};
    symbols->latest = *bucket = symbol;
    return &symbol->family;
}

void symbols_offer(const struct symbols *symbols, enum symbol_kind kind, uint32_t owner,
                   struct suggestion *suggestion)
{
    for (const struct symbol *symbol = symbols->latest; symbol; symbol = symbol->next)
        if (symbol->kind == kind && symbol->owner == owner && *symbol->family.name)
            suggestion_offer(suggestion, symbol->family.name);
}

const char *symbol_noun(enum symbol_kind kind)
{
    static const char *const nouns[] = {
        [SYMBOL_REGION] = "region",
        [SYMBOL_WINDOW] = "window",
        [SYMBOL_CONNECTION] = "connection",
        [SYMBOL_PROGRAM] = "program",
        [SYMBOL_PD] = "protection domain",
        [SYMBOL_CQ] = "CQ",
        [SYMBOL_SRQ] = "SRQ",
        [SYMBOL_VARIABLE] = "variable",
        [SYMBOL_COUNTED_SRQ] = "SRQ",
    };
    return nouns[kind];
}

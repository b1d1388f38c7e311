#include "runner/scenario/departures.h"

#include <string.h>

#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"

/* The ancestor whose parent is a top-level key, or NULL. */
static const struct item *entry_of(const struct item *item)
{
    while (item->parent && item->parent->parent && item->parent->parent->parent)
        item = item->parent;
    return item->parent && item->parent->parent ? item : NULL;
}

const cJSON *departure_usual(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    static const char *const tops[] = {"fabric", "hca", "hosts", "traffic"};
    const struct item *entry = entry_of(item);
    bool is_watched = false;
    for (size_t i = 0; entry && entry->name && item->parent->name && i < COUNT_OF(tops); i++)
        is_watched |= entry->parent->name && strcmp(entry->parent->name, tops[i]) == 0;
    if (!is_watched || key->type >= VALUE_TEXT || key->type == VALUE_EXPRESSION || !key->size)
        return NULL;
    if (key->flags & KEY_PRESET)
        return scalar_resolved(reader, key, target);
    if (!key->fallback || key->read)
        return NULL;
    struct item usual = *item;
    usual.json = json_string(reader->arena, key->fallback);
    return usual.json ? scalar_read(reader, key, &usual, target) : NULL;
}

bool departure_note(struct reader *reader, const struct item *item, const cJSON *usual,
                    const cJSON *resolved)
{
    if (!usual || cJSON_Compare(usual, resolved, true))
        return true;
    struct departure *departure = arena_alloc(reader->arena, 1, sizeof *departure);
    if (!departure)
        return false;
    const struct item *entry = entry_of(item);
    *departure = (struct departure){.path = item_path(item, reader->arena),
                                    .top = entry->parent->name,
                                    .entry = entry->name,
                                    .owner = item->parent->name,
                                    .key = item->name,
                                    .usual = usual->valuedouble};
    struct scenario_document *document = reader->scenario->document;
    *(document->last_departure ? &document->last_departure->next : &document->first_departure) =
        departure;
    document->last_departure = departure;
    return departure->path != NULL;
}

#include "runner/scenario/keys.h"

#include <string.h>

#include "runner/scenario/departures.h"
#include "runner/scenario/scalar.h"

/* An object as it is being read. */
struct object {
    const struct section *section;
    struct item item;
    void *target;
    cJSON *resolved;
    const struct key *selector;
    uint32_t selected;
};

const struct key *section_key(const struct section *section, size_t index)
{
    size_t inherited = 0;
    for (const struct section *base = section->base; base; base = base->base)
        inherited += base->key_count;
    if (index < inherited)
        return section_key(section->base, index);
    index -= inherited;
    return index < section->key_count ? &section->keys[index] : NULL;
}

const struct key *section_find_key(struct reader *reader, const struct section *section,
                                   const struct item *member)
{
    const struct key *key = NULL;
    const struct key *found = NULL;
    FOR_EACH_KEY (key, section)
        if (strcmp(key->name, member->name) == 0 && (!found || key->type > found->type))
            found = key;
    if (found)
        return found;
    struct suggestion suggestion = {.wanted = member->name};
    const char *previous = "";
    FOR_EACH_KEY (key, section) {
        if (strcmp(key->name, previous) != 0)
            suggestion_offer(&suggestion, key->name);
        previous = key->name;
    }
    return REFUSE(reader, member, "unknown key; %s", suggestion_advice(&suggestion).text);
}

static bool applies(const struct object *object, const struct key *key)
{
    return !key->only_for || key->only_for & ONLY(object->selected);
}

/* One name may have a key for each choice. */
static bool check_applies(struct reader *reader, const struct object *object,
                          const struct item *member)
{
    uint32_t choices = 0;
    const struct key *key = NULL;
    FOR_EACH_KEY (key, object->section) {
        if (strcmp(key->name, member->name) != 0)
            continue;
        if (applies(object, key))
            return true;
        choices |= key->only_for;
    }
    const struct key *selector = object->selector;
    return REFUSE(reader, member, "it does not apply to %s %s; remove it, or use %s %s",
                  selector->name, selector->choice(object->selected), selector->name,
                  scalar_choices(selector, choices).text);
}

static bool apply_selector(struct reader *reader, struct object *object, const struct key *key)
{
    object->selector = key;
    object->selected = (uint32_t)scalar_load(key, object->target);
    FOR_EACH_ITEM (member, &object->item)
        if (!check_applies(reader, object, &member))
            return false;
    return true;
}

static const cJSON *default_value(struct reader *reader, const struct key *key)
{
    if (key->type < VALUE_OBJECT || key->fallback)
        return json_string(reader->arena, key->fallback);
    return json_new(reader->arena, key->type == VALUE_LIST ? cJSON_Array : cJSON_Object);
}

static bool read_key(struct reader *reader, struct object *object, const struct key *key)
{
    struct item item = item_member(&object->item, key->name);
    const cJSON *rival = key->excludes ? json_member(object->item.json, key->excludes) : NULL;
    if (item.json && rival)
        return REFUSE(reader, &item,
                      "got %s, and also %s %s; keep one of the two (--set PATH=null removes a key)",
                      json_describe(item.json).text, key->excludes, json_describe(rival).text);
    const cJSON *usual = item.json ? departure_usual(reader, key, &item, object->target) : NULL;
    if (!item.json) {
        if (key->flags & KEY_REQUIRED && key->read && !key->max && key->type == VALUE_INTEGER)
            return REFUSE(reader, &item, "missing; add a whole number: %s", key->help);
        if (key->flags & KEY_REQUIRED)
            return REFUSE(reader, &item, "missing; add %s", scalar_remedy(key).text);
        if (rival || object->section->overrides || key->flags & KEY_NO_DEFAULT ||
            (key->flags & KEY_OPEN_ON_ROCE && reader->scenario->is_roce))
            return true;
        if (key->flags & KEY_PRESET)
            return json_append(object->resolved, key->name,
                               scalar_resolved(reader, key, object->target));
        item.json = default_value(reader, key);
        if (!item.json)
            return !reader->arena->failed;
    }
    cJSON *resolved = (key->read ? key->read : read_by_type)(reader, key, &item, object->target);
    return json_append(object->resolved, key->name, resolved) &&
           departure_note(reader, &item, usual, resolved) &&
           (!(key->flags & KEY_SELECTS) || apply_selector(reader, object, key));
}

cJSON *read_section(struct reader *reader, const struct section *section, const struct item *item,
                    void *target)
{
    struct arena *arena = reader->arena;
    struct object object = {section, *item, target, json_new(arena, cJSON_Object), NULL, 0};
    if (section->shorthand && cJSON_IsString(item->json)) {
        cJSON *longhand = json_new(arena, cJSON_Object);
        if (!json_append(longhand, section->shorthand, json_copy(arena, item->json)))
            return NULL;
        object.item.json = longhand;
    }
    if (!cJSON_IsObject(object.item.json))
        return REFUSE_VALUE(reader, item,
                            section->shorthand ? "a name or an object, {...}" : "an object, {...}");
    FOR_EACH_ITEM (member, &object.item)
        if (!section_find_key(reader, section, &member))
            return NULL;
    const struct key *key = NULL;
    FOR_EACH_KEY (key, section)
        if (applies(&object, key) && !read_key(reader, &object, key))
            return NULL;
    if (section->finish && !section->finish(reader, &object.item, target))
        return NULL;
    return object.resolved;
}

void section_overlay(const struct section *section, const cJSON *object, const void *from, void *to)
{
    const struct key *key = NULL;
    FOR_EACH_KEY (key, section)
        if (json_member(object, key->name))
            memcpy((char *)to + key->offset, (const char *)from + key->offset, key->size);
}

cJSON *read_entries(struct reader *reader, const struct key *key, const struct item *item,
                    key_reader *read_entry, void *target)
{
    bool is_list = key->type == VALUE_LIST;
    if (is_list ? !cJSON_IsArray(item->json) : !cJSON_IsObject(item->json))
        return REFUSE_VALUE(reader, item, scalar_remedy(key).text);
    cJSON *resolved = json_new(reader->arena, is_list ? cJSON_Array : cJSON_Object);
    FOR_EACH_ITEM (entry, item) {
        if (!is_list && !*entry.name)
            return REFUSE(reader, &entry, "the name is empty; give it one");
        if (!json_append(resolved, entry.name, read_entry(reader, key, &entry, target)))
            return NULL;
    }
    return resolved;
}

static cJSON *keep_entry(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    (void)key;
    (void)target;
    return json_copy(reader->arena, item->json);
}

cJSON *read_entry_as_section(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    return read_section(reader, key->section, item, target);
}

cJSON *read_by_type(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    if (key->type == VALUE_OBJECT)
        return read_section(reader, key->section, item, (char *)target + key->offset);
    if (key->type > VALUE_OBJECT)
        return read_entries(reader, key, item, keep_entry, target);
    return scalar_read(reader, key, item, target);
}

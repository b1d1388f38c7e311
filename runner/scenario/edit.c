#include "runner/scenario/edit.h"

/* What the tables say of a place. Below the values that they describe, anything goes. */
struct shape {
    enum value_type type;
    const struct section *section;
};

static bool step(struct reader *reader, struct shape *shape, const struct item *child)
{
    size_t index = 0;
    if (shape->type < VALUE_OBJECT)
        return REFUSE(reader, child->parent, "it is a single value, with no %s; end the path here",
                      json_quote(child->name).text);
    if (shape->type == VALUE_LIST && !path_index(child->name, &index))
        return REFUSE(reader, child, "this is in a list; use an index, counting from 0");
    if (shape->type != VALUE_OBJECT || !shape->section) {
        shape->type = VALUE_OBJECT;
        return true;
    }
    const struct key *key = section_find_key(reader, shape->section, child);
    if (key)
        *shape = (struct shape){key->type, key->section};
    return key != NULL;
}

bool edit_check_path(struct reader *reader, const struct section *section, const struct item *root,
                     const struct path *path)
{
    struct shape shape = {VALUE_OBJECT, section};
    struct item items[JSON_MAX_DEPTH];
    for (size_t i = 0; i < path->count; i++) {
        items[i] = (struct item){.parent = i ? &items[i - 1] : root, .name = path->names[i]};
        if (!step(reader, &shape, &items[i]))
            return false;
    }
    return true;
}

/* Makes `value` something that can hold the next name of a path. */
static bool open_up(struct reader *reader, cJSON *value, const struct item *item,
                    const struct shape *shape, const char *next_name)
{
    if (cJSON_IsObject(value) || cJSON_IsArray(value))
        return true;
    size_t index = 0;
    bool is_list = shape->type == VALUE_LIST || (shape->type == VALUE_OBJECT && !shape->section &&
                                                 path_index(next_name, &index));
    const char *shorthand =
        shape->type == VALUE_OBJECT && shape->section ? shape->section->shorthand : NULL;
    bool is_short_form = cJSON_IsString(value) && (shorthand || shape->type == VALUE_LIST);
    if (!is_short_form && !cJSON_IsNull(value))
        return REFUSE(reader, item, "it is %s, with nothing inside; set it as a whole",
                      json_describe(value).text);
    cJSON *opened = json_new(reader->arena, is_list ? cJSON_Array : cJSON_Object);
    if (!opened ||
        (is_short_form && !json_append(opened, shorthand, json_copy(reader->arena, value))))
        return false;
    json_assign(value, opened);
    return true;
}

static cJSON *find_or_add(struct reader *reader, cJSON *parent, const struct item *item)
{
    cJSON *child = path_child(parent, item->name);
    if (child)
        return child;
    size_t index = 0;
    bool is_list = cJSON_IsArray(parent);
    if (is_list && (!path_index(item->name, &index) || index != json_count(parent)))
        return REFUSE(reader, item, "this is in %s; use an index from 0, or %zu to add an item",
                      json_describe(parent).text, json_count(parent));
    child = json_new(reader->arena, cJSON_NULL);
    return json_append(parent, is_list ? NULL : item->name, child) ? child : NULL;
}

bool edit_set(struct reader *reader, const struct section *section, cJSON *document,
              const struct path *path, const cJSON *value)
{
    struct shape shape = {VALUE_OBJECT, section};
    struct item items[JSON_MAX_DEPTH + 1] = {{0}};
    cJSON *parent = NULL;
    cJSON *place = document;
    for (size_t i = 0; i < path->count; i++) {
        struct shape parent_shape = shape;
        parent = place;
        items[i + 1] = (struct item){.parent = &items[i], .name = path->names[i]};
        if (!step(reader, &shape, &items[i + 1]) ||
            !open_up(reader, parent, &items[i], &parent_shape, path->names[i]))
            return false;
        place = find_or_add(reader, parent, &items[i + 1]);
        if (!place)
            return false;
    }
    if (cJSON_IsNull(value))
        cJSON_DetachItemViaPointer(parent, place);
    else
        json_assign(place, value);
    return true;
}

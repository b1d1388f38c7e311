#include "runner/scenario/params.h"

#include <ctype.h>
#include <string.h>

/* Params that use each other can double in size at every step. */
enum {
    MAX_ADDED_BYTES = 64 << 20
};

bool is_identifier(const char *name)
{
    if (!*name || isdigit((uint8_t)*name))
        return false;
    while (isalnum((uint8_t)*name) || *name == '_')
        name++;
    return !*name;
}

const char *param_reference(const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    return text && *text == '$' && is_identifier(text + 1) ? text + 1 : NULL;
}

bool params_index(struct params *params, struct reader *reader, const struct item *root)
{
    struct item item = item_member(root, "params");
    if (item.json && !cJSON_IsObject(item.json))
        return REFUSE_VALUE(reader, &item, "an object, such as {\"size\": \"1MiB\"}");
    FOR_EACH_ITEM (param, &item)
        if (!is_identifier(param.name))
            return REFUSE(
                reader, &param,
                "\"$NAME\" cannot refer to this name; use a letter, then letters, digits or _");
    *params =
        (struct params){.used = arena_alloc(reader->arena, json_count(item.json), sizeof(bool))};
    return params->used && name_index_build(&params->names, item.json, reader->arena);
}

bool params_is_used(const struct params *params, const struct name_entry *param)
{
    return params->used[param->position];
}

static size_t weight_bytes(const cJSON *value)
{
    size_t bytes = sizeof *value + (value->string ? strlen(value->string) : 0) +
                   (value->valuestring ? strlen(value->valuestring) : 0);
    for (const cJSON *child = value->child; child; child = child->next)
        bytes += weight_bytes(child);
    return bytes;
}

static bool substitute(struct params *params, struct reader *reader, cJSON *value,
                       const struct item *item, const char *name)
{
    const struct name_entry *param = name_index_find(&params->names, name);
    if (!param) {
        struct suggestion suggestion = {.wanted = name};
        suggestion_offer_all(&suggestion, &params->names);
        return REFUSE(reader, item, "%s is not in params; %s", json_describe(value).text,
                      suggestion_advice(&suggestion).text);
    }
    params->used[param->position] = true;
    params->added_bytes += weight_bytes(param->value);
    if (params->added_bytes > MAX_ADDED_BYTES)
        return REFUSE(reader, item, "%s makes the scenario too large; use smaller params",
                      json_describe(value).text);
    const cJSON *copy = json_copy(reader->arena, param->value);
    if (copy)
        json_assign(value, copy);
    return copy != NULL;
}

bool params_expand(struct params *params, struct reader *reader, cJSON *value,
                   const struct item *item, size_t depth)
{
    const char *name = param_reference(value);
    if (depth >= JSON_MAX_DEPTH)
        return REFUSE(reader, item,
                      "this is nested too deep; make sure that no param refers to itself");
    if (name)
        return substitute(params, reader, value, item, name) &&
               params_expand(params, reader, value, item, depth + 1);
    uint32_t index = 0;
    for (cJSON *child = value->child; child; child = child->next) {
        struct item place = {child, item, child->string, index++};
        if (!params_expand(params, reader, child, &place, depth + 1))
            return false;
    }
    return true;
}

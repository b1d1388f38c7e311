#include "runner/scenario/scope.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runner/scenario/expression_parse.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"

enum {
    MAX_VARIABLES = 1024,
    MAX_EXPANDED_BYTES = 4096,
};

static bool read_range(struct reader *reader, const struct item *entry, struct family *family)
{
    struct item each = item_member(entry, "each");
    if (!each.json)
        return true;
    if (!cJSON_IsObject(each.json) || json_count(each.json) != 1)
        return REFUSE_VALUE(reader, &each, "one index and its range, such as {\"k\": \"1..4\"}");
    struct item range = item_first(&each);
    const char *text = cJSON_GetStringValue(range.json);
    const char *dots = text ? strstr(text, "..") : NULL;
    if (!dots)
        return REFUSE_VALUE(reader, &range, "FIRST..LAST, such as \"1..clients\"");
    int64_t last = 0;
    if (!expression_check_new_name(reader, &range, range.name) ||
        !expression_read_constant(reader, &range, text, text, dots, &family->first_index) ||
        !expression_read_constant(reader, &range, text, dots + 2, strchr(dots, '\0'), &last))
        return false;
    uint64_t count = (uint64_t)last - (uint64_t)family->first_index + 1;
    if (count > MAX_INSTANCES || (count > 0 && last < family->first_index))
        return REFUSE(reader, &range,
                      "got %" PRId64 "..%" PRId64 "; use a range that rises, of at most %d",
                      family->first_index, last, MAX_INSTANCES);
    family->has_each = true;
    family->count = (uint32_t)count;
    return true;
}

void *instances_alloc(struct reader *reader, const struct item *map, enum symbol_kind kind,
                      size_t item_bytes, uint32_t *count)
{
    if (!cJSON_IsObject(map->json))
        return REFUSE_VALUE(reader, map, "an object, {\"NAME\": {...}}");
    FOR_EACH_ITEM (entry, map) {
        if (strpbrk(entry.name, "[]{}"))
            return REFUSE(reader, &entry,
                          "the name has brackets; leave them out, as `each` adds the index");
        struct family *family = symbols_add(&reader->scenario->document->symbols, reader->arena,
                                            kind, UNSET, entry.name);
        if (!family || !read_range(reader, &entry, family))
            return NULL;
        family->first = *count;
        *count += family->count;
        if (*count > MAX_INSTANCES)
            return REFUSE(reader, &entry, "this makes %" PRIu32 " %ss in all; use at most %d",
                          *count, symbol_noun(kind), MAX_INSTANCES);
    }
    return arena_alloc(reader->arena, *count, item_bytes);
}

/* One resolved entry stands for all instances, so it keeps only the defaults that they share. */
static void keep_shared_defaults(const cJSON *given, cJSON *resolved, const cJSON *other)
{
    for (cJSON *member = resolved->child, *next = NULL; member; member = next) {
        next = member->next;
        if (!json_member(given, member->string) &&
            !cJSON_Compare(member, json_member(other, member->string), true))
            cJSON_DetachItemViaPointer(resolved, member);
    }
}

struct instance_reader {
    enum symbol_kind kind;
    key_reader *read;
};

static cJSON *read_family(struct reader *reader, const struct key *key, const struct item *entry,
                          void *target)
{
    const struct instance_reader *instances = target;
    const struct family *family =
        symbols_find(&reader->scenario->document->symbols, instances->kind, UNSET, entry->name);
    if (!cJSON_IsObject(entry->json))
        return REFUSE_VALUE(reader, entry, "an object, {...}");
    FOR_EACH_ITEM (member, entry)
        if (!section_find_key(reader, key->section, &member))
            return NULL;
    cJSON *resolved = family->count ? NULL : json_copy(reader->arena, entry->json);
    for (uint32_t i = 0; i < family->count; i++) {
        struct scope scope = {.family = family, .name = entry->name, .position = family->first + i};
        if (family->has_each) {
            scope.each_name = json_member(entry->json, "each")->child->string;
            scope.each_index = family->first_index + i;
            scope.name =
                arena_format(reader->arena, "%s[%" PRId64 "]", entry->name, scope.each_index);
        }
        reader->scope = &scope;
        cJSON *instance = scope.name ? instances->read(reader, key, entry, reader->scenario) : NULL;
        reader->scope = NULL;
        if (!instance)
            return NULL;
        if (resolved)
            keep_shared_defaults(entry->json, resolved, instance);
        else
            resolved = instance;
    }
    return resolved;
}

cJSON *read_instances(struct reader *reader, const struct key *key, const struct item *map,
                      enum symbol_kind kind, key_reader *read_instance)
{
    return read_entries(reader, key, map, read_family,
                        &(struct instance_reader){kind, read_instance});
}

const char *scope_expand(struct reader *reader, const struct item *item, const char *text)
{
    if (!strchr(text, '{'))
        return text;
    char expanded[MAX_EXPANDED_BYTES];
    size_t used = 0;
    const char *rest = text;
    for (const char *open = NULL; (open = strchr(rest, '{')) != NULL;) {
        const char *close = strchr(open, '}');
        int64_t value = 0;
        if (!close)
            return REFUSE_VALUE(reader, item, "a } for each {, as in \"h{k}\"");
        if (!expression_read_constant(reader, item, text, open + 1, close, &value))
            return NULL;
        used += (size_t)snprintf(expanded + used, sizeof expanded - used, "%.*s%" PRId64,
                                 (int)(open - rest), rest, value);
        if (used >= sizeof expanded)
            return REFUSE_VALUE(reader, item, "a shorter text");
        rest = close + 1;
    }
    reader->scope->is_specific = true;
    return arena_format(reader->arena, "%s%s", expanded, rest);
}

const char *scope_name(struct reader *reader, const struct item *item, const char *what)
{
    if (!cJSON_IsString(item->json) || !*item->json->valuestring)
        return REFUSE_VALUE(reader, item, what);
    return scope_expand(reader, item, item->json->valuestring);
}

bool scope_host(struct reader *reader, const struct item *item, uint32_t *host)
{
    const char *name = scope_name(reader, item, "a host's name, such as \"h0\" or \"h{k}\"");
    struct item expanded = *item;
    expanded.json = json_string(reader->arena, name);
    return expanded.json && host_find(reader, &expanded, host);
}

cJSON *read_scoped_host(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    uint32_t host = 0;
    if (!scope_host(reader, item, &host))
        return NULL;
    scalar_store(key, target, host);
    return json_copy(reader->arena, item->json);
}

cJSON *read_scoped_name(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    const char *name = scope_name(reader, item, "a name in quotes");
    memcpy((char *)target + key->offset, &name, sizeof name);
    return name ? json_copy(reader->arena, item->json) : NULL;
}

bool scope_spend(struct reader *reader, const struct item *item, uint32_t nodes)
{
    reader->scenario->document->code_nodes += nodes;
    return reader->scenario->document->code_nodes <= MAX_CODE_NODES ||
           REFUSE(reader, item,
                  "the programs are too large, counting every one that `each` makes; use loops, "
                  "or a shorter range");
}

void scope_assume(struct scope *scope, const struct expression *condition, bool wanted)
{
    int64_t value = 0;
    if (expression_constant(condition, scope->each_index, &value) && (value != 0) != wanted)
        scope->is_unreachable = true;
}

struct variable_slot *scope_variable(struct reader *reader, const struct item *item,
                                     const char *name)
{
    struct program_code *code = reader->scope->code;
    struct variable_slot **link = &code->variables;
    for (; *link; link = &(*link)->next)
        if (strcmp((*link)->name, name) == 0)
            return *link;
    if (code->variable_count == MAX_VARIABLES)
        return REFUSE(reader, item, "a program can use %d variables; keep the rest in a region",
                      MAX_VARIABLES);
    *link = arena_alloc(reader->arena, 1, sizeof **link);
    if (*link)
        **link = (struct variable_slot){.name = name, .slot = code->variable_count++};
    return *link;
}

#include "runner/scenario/changes.h"

#include <string.h>

#include "runner/scenario/edit.h"
#include "runner/scenario/json_parse.h"
#include "runner/scenario/params.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/sections.h"
#include "runner/scenario/text_file.h"

struct change {
    struct change *next;
    struct path path;
    cJSON *value;
    bool adds_name; /* of a param or an entry that the scenario did not have */
};

struct editor {
    struct reader *reader;
    cJSON *document;
    struct item root;
    struct change *first, **end;
    struct params *params;
};

static cJSON *check_set_entry(struct reader *reader, const struct key *key, const struct item *item,
                              void *target)
{
    (void)key;
    (void)target;
    struct path path;
    if (!path_parse(&path, item->name, '\0', reader->arena))
        return REFUSE(reader, item, "this is not a path; use " PATH_SYNTAX);
    if (!edit_check_path(reader, &scenario_section, item->parent, &path))
        return NULL;
    return json_copy(reader->arena, item->json);
}

static cJSON *check_set(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    return read_entries(reader, key, item, check_set_entry, target);
}

static const struct key variant_keys[] = {
    {"description", VALUE_TEXT, .help = "what the variant shows"},
    {"set", VALUE_MAP, .help = "for each path, its new value", .read = check_set},
    {"expect", VALUE_MAP, .help = "what to expect in place of the scenario's own",
     .section = &bounds_section, .read = check_expect, .entry = &expected_value},
};
const struct section variant_section = {KEYS(variant_keys), .overrides = true};

/* Returns what follows the path. */
static const char *add_change(struct editor *editor, const char *text, char stop,
                              struct change **added)
{
    struct change *change = arena_alloc(editor->reader->arena, 1, sizeof *change);
    if (!change)
        return NULL;
    *added = *editor->end = change;
    editor->end = &change->next;
    return path_parse(&change->path, text, stop, editor->reader->arena);
}

static bool replace_member(struct editor *editor, const char *name, const cJSON *value)
{
    return value && edit_set(editor->reader, &scenario_section, editor->document,
                             &(struct path){{name}, 1}, value);
}

static bool choose_variant(struct editor *editor, const struct item *variants, const char *name)
{
    const cJSON *variant = json_member(variants->json, name);
    if (!variant) {
        struct suggestion known = {0};
        FOR_EACH_ITEM (other, variants)
            suggestion_offer(&known, other.name);
        return REFUSE(editor->reader, &editor->root, "--variant: got %s; %s%s",
                      json_quote(name).text,
                      known.count ? "use " : "the scenario has no variants, so leave it out",
                      suggestion_list(&known).text);
    }
    const cJSON *set = json_member(variant, "set");
    for (cJSON *value = set ? set->child : NULL; value; value = value->next) {
        struct change *change = NULL;
        if (!add_change(editor, value->string, '\0', &change))
            return false;
        change->value = value;
    }
    const cJSON *expect = json_member(variant, "expect");
    return !expect || replace_member(editor, "expect", expect);
}

static bool take_variants(struct editor *editor, const char *chosen)
{
    struct item variants = item_member(&editor->root, "variants");
    if (variants.json) {
        const struct key *key = section_find_key(editor->reader, &scenario_section, &variants);
        if (!read_entries(editor->reader, key, &variants, read_entry_as_section, NULL))
            return false;
        cJSON_DetachItemFromObjectCaseSensitive(editor->document, variants.name);
    }
    return !chosen || choose_variant(editor, &variants, chosen);
}

static bool take_expect_file(struct editor *editor, const char *path, const char *text)
{
    struct reader reader = *editor->reader;
    reader.file_name = path;
    struct item root = {.json = json_parse(&reader, text)};
    struct item wrapped = item_member(&root, "expect");
    const struct item *expect = wrapped.json && json_count(root.json) == 1 ? &wrapped : &root;
    const struct key *key = section_find_key(&reader, &scenario_section, &wrapped);
    return root.json && replace_member(editor, "expect", check_expect(&reader, key, expect, NULL));
}

/* JSON if it parses, and otherwise a string. */
static cJSON *parse_value(const struct reader *reader, const char *text)
{
    struct error error = {0};
    struct reader quiet = *reader;
    quiet.error = &error;
    cJSON *value = json_parse(&quiet, text);
    if (error.kind != ERROR_MACHINE)
        return value ? value : json_string(reader->arena, text);
    *reader->error = error;
    return NULL;
}

static bool take_set(struct editor *editor, const char *argument)
{
    struct reader *reader = editor->reader;
    struct change *change = NULL;
    const char *text = text_decode(argument, strlen(argument), reader->arena, reader->error);
    const char *equals = text ? add_change(editor, text, '=', &change) : NULL;
    if (!equals)
        return REFUSE(reader, &editor->root,
                      "--set: got %s; use PATH=VALUE, where PATH is " PATH_SYNTAX,
                      json_quote(argument).text);
    change->value = parse_value(reader, equals + 1);
    return change->value != NULL;
}

static bool take_seed(struct editor *editor, const char *text)
{
    uint64_t seed = 0;
    if (!quantity_parse(text, DIMENSION_NONE, &seed))
        return error_input(editor->reader->error, "--seed: got %s; use a whole number from 0 to %s",
                           json_quote(text).text, quantity_text(UINT64_MAX, DIMENSION_NONE).text);
    return replace_member(editor, "seed", json_integer(editor->reader->arena, seed));
}

static bool is_under(const struct change *change, const char *name)
{
    return strcmp(change->path.names[0], name) == 0;
}

static bool is_new_name(const struct editor *editor, const struct change *change)
{
    const char *const *names = change->path.names;
    return change->path.count > 1 &&
           !json_member(json_member(editor->document, names[0]), names[1]);
}

static bool change_params(struct editor *editor)
{
    for (struct change *change = editor->first; change; change = change->next) {
        if (!is_under(change, "params"))
            continue;
        change->adds_name = is_new_name(editor, change);
        if (!edit_set(editor->reader, &scenario_section, editor->document, &change->path,
                      change->value))
            return false;
    }
    return true;
}

static bool change_other_key(struct editor *editor, struct change *change)
{
    struct item items[JSON_MAX_DEPTH + 1] = {{0}};
    size_t depth = change->path.count;
    for (size_t i = 0; i < depth; i++)
        items[i + 1] = (struct item){.parent = &items[i], .name = change->path.names[i]};
    if (is_under(change, "variants"))
        return REFUSE(editor->reader, &items[depth],
                      "a variant cannot be changed; set the key itself");
    change->adds_name = is_new_name(editor, change);
    return params_expand(editor->params, editor->reader, change->value, &items[depth], depth) &&
           edit_set(editor->reader, &scenario_section, editor->document, &change->path,
                    change->value);
}

/* A path creates the entry that it leads into. One that then lacks its main key was misspelt. */
static bool check_entry_is_meant(const struct editor *editor, const struct change *change)
{
    static const char *const main_keys[][2] = {{"traffic", "pattern"},
                                               {"connections", "between"},
                                               {"memory", "host"},
                                               {"programs", "host"}};
    const char *const *names = change->path.names;
    const char *main_key = NULL;
    for (size_t i = 0; i < COUNT_OF(main_keys); i++)
        main_key = is_under(change, main_keys[i][0]) ? main_keys[i][1] : main_key;
    if (!main_key || !change->adds_name || change->path.count < 3)
        return true;
    const cJSON *entries = json_member(editor->document, names[0]);
    const cJSON *entry = json_member(entries, names[1]);
    if (!entry || json_member(entry, main_key))
        return true;
    struct suggestion suggestion = {.wanted = names[1]};
    for (const cJSON *other = entries->child; other; other = other->next)
        if (json_member(other, main_key))
            suggestion_offer(&suggestion, other->string);
    return !suggestion.count ||
           REFUSE(editor->reader, &editor->root,
                  "%s.%s: the scenario has no such entry, and a new one needs \"%s\"; %s", names[0],
                  path_name_text(names[1]).text, main_key, suggestion_advice(&suggestion).text);
}

/* A misspelt param would otherwise leave the run as it was, without a word. */
static bool check_param_is_used(struct reader *reader, const struct change *change)
{
    const struct params *params = &reader->scenario->document->params;
    struct item root = {0};
    const struct name_entry *param =
        change->path.count > 1 ? name_index_find(&params->names, change->path.names[1]) : NULL;
    if (!param || params_is_used(params, param))
        return true;
    if (!change->adds_name)
        return REFUSE(reader, &root,
                      "params.%s: nothing uses this param, so the run would not change; set the "
                      "key itself, or write \"$%s\" where the value should go",
                      param->name, param->name);
    struct suggestion suggestion = {.wanted = param->name};
    for (uint32_t i = 0; i < params->names.count; i++)
        if (&params->names.entries[i] != param)
            suggestion_offer(&suggestion, params->names.entries[i].name);
    return REFUSE(reader, &root, "params.%s: the scenario has no such param; %s", param->name,
                  suggestion.count ? suggestion_advice(&suggestion).text : "set the key itself");
}

/* Params go in before other keys change, so that a path can lead into the value of one. */
static bool make_changes(struct editor *editor)
{
    if (!change_params(editor) || !params_index(editor->params, editor->reader, &editor->root) ||
        !params_expand(editor->params, editor->reader, editor->document, &editor->root, 0))
        return false;
    for (struct change *change = editor->first; change; change = change->next)
        if (!is_under(change, "params") && !change_other_key(editor, change))
            return false;
    for (const struct change *change = editor->first; change; change = change->next)
        if (!check_entry_is_meant(editor, change))
            return false;
    editor->reader->scenario->document->changes = editor->first;
    return true;
}

bool changes_check_params(struct reader *reader)
{
    for (const struct change *change = reader->scenario->document->changes; change;
         change = change->next)
        if (is_under(change, "params") && !check_param_is_used(reader, change))
            return false;
    return true;
}

bool changes_apply(struct reader *reader, cJSON *document, const struct scenario_changes *changes,
                   const char *expect_text)
{
    struct editor editor = {reader,
                            document,
                            {.json = document},
                            .end = &editor.first,
                            .params = &reader->scenario->document->params};
    if (!take_variants(&editor, changes->variant) ||
        (expect_text && !take_expect_file(&editor, changes->expect_file, expect_text)))
        return false;
    for (size_t i = 0; i < changes->set_count; i++)
        if (!take_set(&editor, changes->sets[i]))
            return false;
    return make_changes(&editor) && (!changes->seed || take_seed(&editor, changes->seed));
}

#include "runner/scenario/schema.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "runner/scenario/scalar.h"
#include "runner/scenario/schema_text.h"
#include "runner/scenario/step_keys.h"

enum json_type {
    TYPE_OBJECT,
    TYPE_ARRAY,
    TYPE_INTEGER,
    TYPE_NUMBER,
    TYPE_BOOLEAN,
    TYPE_STRING,
    TYPE_COUNT,
};

struct context {
    struct arena *arena;
    bool has_formulas; /* inside an entry that may have `each` */
};

/*
 * One value, to which each of its forms adds. A keyword such as `minimum` or `items` concerns only
 * its own type, so the forms share one schema, and an editor can say just what is wrong.
 */
struct value {
    struct context context;
    cJSON *schema;
    uint32_t types;      /* a bit for each enum json_type */
    cJSON *names;        /* for an editor to offer */
    const char *pattern; /* of its texts; NULL for any */
    double least, most;
};

/* Running out of memory shows in the arena at the end, so nothing here stops for it. */
static cJSON *put(cJSON *parent, const char *name, cJSON *child)
{
    return parent && json_append(parent, name, child) ? child : NULL;
}

/* The member of that name, which is made if it is missing. In a list, a new entry. */
static cJSON *part(struct arena *arena, cJSON *parent, const char *name, int type)
{
    cJSON *found = name && parent ? json_member(parent, name) : NULL;
    return found ? found : put(parent, name, json_new(arena, type));
}

static cJSON *put_text(struct arena *arena, cJSON *parent, const char *name, const char *text)
{
    return put(parent, name, json_string(arena, text));
}

static void put_pattern(struct arena *arena, cJSON *schema, const char *pattern)
{
    put_text(arena, schema, "pattern", arena_format(arena, "^(%s)$", pattern));
}

static void require(struct arena *arena, cJSON *schema, const char *name)
{
    put_text(arena, part(arena, schema, "required", cJSON_Array), NULL, name);
}

/* Any value may be "$NAME". */
static struct value value_begin(struct context context, cJSON *schema)
{
    return (struct value){.context = context,
                          .schema = schema,
                          .types = ONLY(TYPE_STRING),
                          .names = json_new(context.arena, cJSON_Array),
                          .pattern = "\\$\\w+",
                          .least = INFINITY,
                          .most = -INFINITY};
}

static void value_end(const struct value *value)
{
    static const char *const type_names[TYPE_COUNT] = {"object", "array",   "integer",
                                                       "number", "boolean", "string"};
    struct arena *arena = value->context.arena;
    cJSON *schema = value->schema;
    if (value->names && value->names->child) {
        cJSON *forms = part(arena, schema, "anyOf", cJSON_Array);
        put(part(arena, forms, NULL, cJSON_Object), "enum", value->names);
        schema = part(arena, forms, NULL, cJSON_Object);
    }
    for (uint32_t type = 0; type < TYPE_COUNT; type++)
        if (value->types & ONLY(type))
            put_text(arena, part(arena, schema, "type", cJSON_Array), NULL, type_names[type]);
    if (value->pattern)
        put_pattern(arena, schema, value->pattern);
    if (isfinite(value->least))
        put(schema, "minimum", json_number(arena, value->least));
    if (fabs(value->most) <= (double)JSON_MAX_INTEGER)
        put(schema, "maximum", json_number(arena, value->most));
}

static void allow_texts(struct value *value, const char *pattern)
{
    if (!value->pattern)
        return;
    /* Keys that share a name often bring the same texts. */
    const char *known = strstr(value->pattern + 1, pattern);
    if (!known || known[-1] != '|' || !strchr("|", known[strlen(pattern)]))
        value->pattern = pattern_either(value->context.arena, value->pattern, pattern);
}

static void allow_numbers(struct value *value, enum json_type type, double least, double most)
{
    value->types |= ONLY(type);
    value->least = fmin(value->least, least);
    value->most = fmax(value->most, most);
}

static void offer(struct value *value, cJSON *name)
{
    for (const cJSON *known = value->names ? value->names->child : NULL; known; known = known->next)
        if (cJSON_Compare(known, name, true))
            return;
    put(value->names, NULL, name);
}

static void allow_quantity(struct value *value, const struct key *key)
{
    struct arena *arena = value->context.arena;
    if (key->flags & KEY_POWER_OF_TWO)
        for (uint64_t power = key->min; power && power <= key->max; power *= 2)
            offer(value, json_integer(arena, power));
    else if (key->type <= VALUE_SIZE)
        allow_numbers(value, TYPE_INTEGER, key->max ? (double)key->min : -INFINITY,
                      key->max ? (double)key->max : INFINITY);
    else if (!key->min)
        allow_numbers(value, TYPE_INTEGER, 0, 0);
    allow_texts(value, pattern_of_quantity(arena, key));
    if (key->type == VALUE_INTEGER && !key->max)
        allow_texts(value, "-[0-9]+");
    if (value->context.has_formulas && (key->type <= VALUE_SIZE || key->read == read_time))
        allow_texts(value, "[A-Za-z].*|.*[-+*/%<>&|^?({].*");
}

static void allow_real(struct value *value, const struct key *key)
{
    /* Without a range it is a bound, whose unit depends on what it bounds. */
    bool has_range = key->real_max > key->real_min;
    allow_numbers(value, TYPE_NUMBER, has_range ? key->real_min : -INFINITY,
                  has_range ? key->real_max : INFINITY);
    allow_texts(value, has_range ? " *[-+]?[0-9.]+([eE][-+]?[0-9]+)? *" : "\\s*[-+0-9.].*");
}

static void allow_form(struct value *value, const struct key *key);
static void allow_section(struct value *value, const struct section *section);

static void describe_entry(struct context context, cJSON *schema, const struct key *key)
{
    if (key->entry == &step_entry) {
        put_text(context.arena, schema, "$ref", "#/definitions/step");
        return;
    }
    struct value entry = value_begin(context, schema);
    if (key->section)
        allow_section(&entry, key->section);
    if (key->entry)
        allow_form(&entry, key->entry);
    else if (key->choice)
        allow_form(&entry, SHAPE(VALUE_CHOICE, .choice = key->choice, .prefixes = key->prefixes));
    else if (!key->section)
        entry.pattern = NULL;
    value_end(&entry);
}

static void allow_list(struct value *value, const struct key *key)
{
    struct arena *arena = value->context.arena;
    value->types |= ONLY(TYPE_ARRAY);
    if (key->min)
        put(value->schema, "minItems", json_integer(arena, key->min));
    if (key->max)
        put(value->schema, "maxItems", json_integer(arena, key->max));
    describe_entry(value->context, part(arena, value->schema, "items", cJSON_Object), key);
}

static void allow_type(struct value *value, const struct key *key)
{
    struct arena *arena = value->context.arena;
    struct link_speed speed;
    switch (key->type) {
    case VALUE_REAL:
        allow_real(value, key);
        break;
    case VALUE_BOOLEAN:
        value->types |= ONLY(TYPE_BOOLEAN);
        allow_texts(value, pattern_of_word(arena, "true|false"));
        break;
    case VALUE_EXPRESSION:
        allow_numbers(value, TYPE_INTEGER, -INFINITY, INFINITY);
        value->types |= ONLY(TYPE_BOOLEAN);
        value->pattern = NULL;
        break;
    case VALUE_CHOICE:
        for (uint32_t i = 0; i < MAX_CHOICES; i++)
            if (key->choice(i))
                offer(value, json_string(arena, key->choice(i)));
        /* A choice that is a digit may go without its quotes. */
        for (uint32_t i = 0; i < MAX_CHOICES; i++)
            if (key->choice(i) && isdigit((uint8_t)key->choice(i)[0]) && !key->choice(i)[1])
                offer(value, json_number(arena, key->choice(i)[0] - '0'));
        allow_texts(value, pattern_of_choices(arena, key, UINT32_MAX));
        break;
    case VALUE_SPEED:
        for (uint32_t i = 0; link_speed_at(i, &speed); i++)
            offer(value, json_string(arena, link_speed_text(speed).text));
        allow_texts(value, pattern_of_speeds(arena));
        break;
    case VALUE_TEXT:
        value->pattern = NULL;
        break;
    case VALUE_OBJECT:
        break;
    case VALUE_MAP:
        value->types |= ONLY(TYPE_OBJECT);
        if (key->section || key->entry)
            describe_entry(value->context,
                           part(arena, value->schema, "additionalProperties", cJSON_Object), key);
        break;
    case VALUE_LIST:
        allow_list(value, key);
        break;
    default:
        allow_quantity(value, key);
    }
}

static void allow_form(struct value *value, const struct key *key)
{
    allow_type(value, key);
    if (key->section && key->type <= VALUE_OBJECT)
        allow_section(value, key->section);
    if (key->word) {
        offer(value, json_string(value->context.arena, key->word));
        allow_texts(value, pattern_of_word(value->context.arena, key->word));
    }
    if (key->also)
        allow_form(value, key->also);
}

/* The first of that name. */
static const struct key *key_named(const struct section *section, const char *name)
{
    const struct key *key = NULL;
    FOR_EACH_KEY (key, section)
        if (strcmp(key->name, name) == 0)
            break;
    return key;
}

static cJSON *default_of(struct arena *arena, const struct key *key)
{
    uint64_t number = 0;
    double real = 0;
    if (strcmp(key->fallback, "true") == 0 || strcmp(key->fallback, "false") == 0)
        return json_new(arena, *key->fallback == 't' ? cJSON_True : cJSON_False);
    if (key->type == VALUE_REAL && real_parse(key->fallback, &real))
        return json_number(arena, real);
    return quantity_parse(key->fallback, DIMENSION_NONE, &number)
               ? json_integer(arena, number)
               : json_string(arena, key->fallback);
}

static const char *description_of(struct arena *arena, const struct key *key)
{
    bool has_range =
        key->type < VALUE_REAL ? key->max > 0 : key->type == VALUE_REAL && key->real_max > 0;
    return arena_format(arena, "%c%s%s%s.", toupper((uint8_t)*key->help), key->help + 1,
                        has_range ? ". Use " : "", has_range ? scalar_remedy(key).text : "");
}

static bool is_for(const struct key *key, uint32_t choices)
{
    return !key->only_for || key->only_for & choices;
}

/* Puts every key of that name which applies to one of the choices into one property. */
static void describe_key(struct context context, cJSON *schema, const struct section *section,
                         const char *name, uint32_t choices)
{
    struct arena *arena = context.arena;
    cJSON *property =
        part(arena, part(arena, schema, "properties", cJSON_Object), name, cJSON_Object);
    struct value value = value_begin(context, property);
    const struct key *key = NULL;
    const struct key *first = NULL;
    bool has_one_default = !section->overrides;
    FOR_EACH_KEY (key, section) {
        if (strcmp(key->name, name) != 0 || !is_for(key, choices))
            continue;
        has_one_default &= !first;
        const struct key *model = section->like ? key_named(section->like, name) : NULL;
        if (!first) {
            first = key;
            put_text(arena, property, "description", description_of(arena, model ? model : key));
        }
        allow_form(&value, model && key->type != VALUE_EXPRESSION ? model : key);
    }
    if (first && has_one_default && first->fallback && !(first->flags & KEY_REQUIRED))
        put(property, "default", default_of(arena, first));
    value_end(&value);
}

/* What one choice of a selector needs, forbids, and means by a name that several keys share. */
static void describe_choice(struct context context, cJSON *schema, const struct section *section,
                            const struct key *selector, uint32_t choice)
{
    struct arena *arena = context.arena;
    cJSON *rule = part(arena, part(arena, schema, "allOf", cJSON_Array), NULL, cJSON_Object);
    cJSON *condition = part(arena, rule, "if", cJSON_Object);
    cJSON *selected = part(arena, part(arena, condition, "properties", cJSON_Object),
                           selector->name, cJSON_Object);
    put_text(arena, selected, "type", "string");
    put_pattern(arena, selected, pattern_of_choices(arena, selector, ONLY(choice)));
    if (!selector->fallback || strcmp(selector->fallback, selector->choice(choice)) != 0)
        require(arena, condition, selector->name);
    cJSON *then = part(arena, rule, "then", cJSON_Object);
    const struct key *key = NULL;
    FOR_EACH_KEY (key, section) {
        if (!key->only_for || !is_for(key, ONLY(choice)))
            continue;
        if (key->flags & KEY_REQUIRED)
            require(arena, then, key->name);
        const struct key *next = section_key(section, index + 1);
        if (key != key_named(section, key->name) || (next && strcmp(next->name, key->name) == 0))
            describe_key(context, then, section, key->name, ONLY(choice));
    }
    cJSON *allowed =
        part(arena, part(arena, then, "propertyNames", cJSON_Object), "enum", cJSON_Array);
    FOR_EACH_KEY (key, section)
        if (is_for(key, ONLY(choice)))
            put_text(arena, allowed, NULL, key->name);
}

static void allow_section(struct value *value, const struct section *section)
{
    struct context context = value->context;
    struct arena *arena = context.arena;
    cJSON *schema = value->schema;
    context.has_formulas |= key_named(section, "each") != NULL;
    if (value->types & ONLY(TYPE_OBJECT))
        return; /* by another key of the same name */
    value->types |= ONLY(TYPE_OBJECT);
    if (section->shorthand)
        allow_form(value, key_named(section, section->shorthand));
    const struct key *key = NULL;
    FOR_EACH_KEY (key, section) {
        if (key != key_named(section, key->name))
            continue;
        describe_key(context, schema, section, key->name, UINT32_MAX);
        if (key->flags & KEY_REQUIRED && !key->only_for)
            require(arena, schema, key->name);
        if (key->excludes) {
            cJSON *rule = part(arena, part(arena, schema, "dependencies", cJSON_Object), key->name,
                               cJSON_Object);
            require(arena, part(arena, rule, "not", cJSON_Object), key->excludes);
        }
        for (uint32_t i = 0; key->flags & KEY_SELECTS && i < MAX_CHOICES; i++)
            if (key->choice(i))
                describe_choice(context, schema, section, key, i);
    }
    put(schema, "additionalProperties", json_new(arena, cJSON_False));
}

/* A step is told by its first key. Those are also listed together, for an editor to offer. */
static void describe_step(struct arena *arena, cJSON *schema)
{
    struct context context = {arena, true};
    struct value step = value_begin(context, schema);
    step.types |= ONLY(TYPE_OBJECT);
    for (uint32_t kind = 0; kind < STEP_KIND_COUNT; kind++) {
        const struct key *key = step_sections[kind]->keys;
        cJSON *offered =
            part(arena, part(arena, schema, "properties", cJSON_Object), key->name, cJSON_Object);
        put_text(arena, offered, "description", description_of(arena, key));
        require(arena, part(arena, part(arena, schema, "anyOf", cJSON_Array), NULL, cJSON_Object),
                key->name);
        struct value keys =
            value_begin(context, part(arena, part(arena, schema, "dependencies", cJSON_Object),
                                      key->name, cJSON_Object));
        allow_section(&keys, step_sections[kind]);
    }
    value_end(&step);
}

const struct cJSON *scenario_schema(struct arena *arena)
{
    cJSON *schema = json_new(arena, cJSON_Object);
    put_text(arena, schema, "$schema", "http://json-schema.org/draft-07/schema#");
    put_text(arena, schema, "title", "ibtwin scenario");
    put_text(arena, schema, "type", "object");
    struct value document = value_begin((struct context){arena, false}, schema);
    allow_section(&document, &scenario_section);
    describe_step(
        arena, part(arena, part(arena, schema, "definitions", cJSON_Object), "step", cJSON_Object));
    return arena->failed ? NULL : schema;
}

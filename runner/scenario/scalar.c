#include "runner/scenario/scalar.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "runner/scenario/expression_parse.h"

static const struct {
    const char *noun;
    enum dimension dimension;
} types[] = {
    [VALUE_INTEGER] = {"a whole number", DIMENSION_NONE},
    [VALUE_SIZE] = {"a size in whole bytes (4096, \"64KiB\", \"1MB\")", DIMENSION_SIZE},
    [VALUE_TIME] = {"a time with a unit (ps, ns, us, ms or s)", DIMENSION_TIME},
    [VALUE_LENGTH] = {"a length with a unit (cm, m or km)", DIMENSION_LENGTH},
    [VALUE_RATE] = {"a rate with a unit (Mb/s, Gb/s, MB/s or GB/s)", DIMENSION_RATE},
    [VALUE_BOOLEAN] = {.noun = "true or false"},
    [VALUE_EXPRESSION] = {.noun = "a number or an expression"},
    [VALUE_REAL] = {.noun = "a number"},
    [VALUE_SPEED] = {.noun = LINK_SPEED_CHOICES "; or on RoCE " ETHERNET_SPEED_CHOICES},
    [VALUE_TEXT] = {.noun = "text in quotes"},
    [VALUE_OBJECT] = {.noun = "an object"},
    [VALUE_MAP] = {.noun = "an object"},
    [VALUE_LIST] = {.noun = "a list"},
};

enum dimension scalar_dimension(const struct key *key)
{
    return types[key->type].dimension;
}

static void store_bytes(const struct key *key, void *target, const void *value, size_t size)
{
    assert(key->size == 0 || key->size == size);
    if (key->size)
        memcpy((char *)target + key->offset, value, size);
}

void scalar_store(const struct key *key, void *target, uint64_t value)
{
    if (key->size == sizeof(uint32_t))
        store_bytes(key, target, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    else
        store_bytes(key, target, &value, sizeof value);
}

uint64_t scalar_load(const struct key *key, const void *target)
{
    const void *field = (const char *)target + key->offset;
    if (key->type == VALUE_BOOLEAN)
        return *(const bool *)field;
    return key->size == sizeof(uint32_t) ? *(const uint32_t *)field : *(const uint64_t *)field;
}

struct advice scalar_choices(const struct key *key, uint32_t mask)
{
    struct suggestion names = {0};
    for (uint32_t i = 0; i < MAX_CHOICES; i++)
        if (mask & ONLY(i) && key->choice(i))
            suggestion_offer(&names, key->choice(i));
    return suggestion_list(&names);
}

static struct advice powers_of_two(const struct key *key)
{
    struct suggestion names = {0};
    struct json_text texts[COUNT_OF(names.first)];
    for (size_t i = 0; i < COUNT_OF(texts) && key->min << i <= key->max; i++) {
        texts[i] = quantity_text(key->min << i, DIMENSION_NONE);
        suggestion_offer(&names, texts[i].text);
    }
    return suggestion_list(&names);
}

struct advice scalar_remedy(const struct key *key)
{
    if (key->type == VALUE_CHOICE)
        return scalar_choices(key, UINT32_MAX);
    if (key->flags & KEY_POWER_OF_TWO)
        return powers_of_two(key);
    struct advice remedy;
    const char *noun = types[key->type].noun;
    enum dimension dimension = types[key->type].dimension;
    if (key->type < VALUE_REAL)
        snprintf(remedy.text, sizeof remedy.text, "%s from %.40s to %.40s", noun,
                 quantity_text(key->min, dimension).text, quantity_text(key->max, dimension).text);
    else if (key->type == VALUE_REAL)
        snprintf(remedy.text, sizeof remedy.text, "%s %s %g up to %g", noun,
                 key->flags & KEY_ABOVE_MIN ? "above" : "from", key->real_min, key->real_max);
    else if (key->type == VALUE_SPEED || key->type == VALUE_BOOLEAN)
        snprintf(remedy.text, sizeof remedy.text, "%s", noun);
    else
        snprintf(remedy.text, sizeof remedy.text, "%s: %s", noun, key->help);
    size_t used = strlen(remedy.text);
    if (key->word)
        snprintf(remedy.text + used, sizeof remedy.text - used, ", or \"%s\"", key->word);
    return remedy;
}

cJSON *scalar_resolved(struct reader *reader, const struct key *key, const void *target)
{
    if (key->type == VALUE_BOOLEAN)
        return json_new(reader->arena,
                        *((const bool *)target + key->offset) ? cJSON_True : cJSON_False);
    uint64_t value = scalar_load(key, target);
    if (key->word && value == key->word_value)
        return json_string(reader->arena, key->word);
    if (key->choice)
        return json_string(reader->arena, key->choice((uint32_t)value));
    if (key->type == VALUE_INTEGER || key->type == VALUE_SIZE)
        return json_integer(reader->arena, value);
    return json_string(reader->arena, quantity_text(value, types[key->type].dimension).text);
}

/* The spellings below give NULL for a text that is not one of theirs, and report nothing. */

static cJSON *spell_quantity(struct reader *reader, const struct key *key, const char *text,
                             void *target)
{
    uint64_t value = 0;
    if (!quantity_parse(text, types[key->type].dimension, &value) || value < key->min ||
        value > key->max || (key->flags & KEY_POWER_OF_TWO && value & (value - 1)))
        return NULL;
    scalar_store(key, target, value);
    return scalar_resolved(reader, &(struct key){.type = key->type, .size = sizeof value}, &value);
}

static cJSON *spell_real(struct reader *reader, const struct key *key, const char *text,
                         void *target)
{
    double value = 0;
    if (!real_parse(text, &value) || value < key->real_min || value > key->real_max ||
        (key->flags & KEY_ABOVE_MIN && value == key->real_min))
        return NULL;
    store_bytes(key, target, &value, sizeof value);
    return json_number(reader->arena, value);
}

static cJSON *spell_choice(struct reader *reader, const struct key *key, const char *text,
                           void *target)
{
    for (uint32_t i = 0; i < MAX_CHOICES; i++) {
        if (key->choice(i) && (strcasecmp(text, key->choice(i)) == 0 ||
                               (key->alias && strcasecmp(text, key->alias(i)) == 0))) {
            scalar_store(key, target, i);
            return json_string(reader->arena, key->choice(i));
        }
    }
    return NULL;
}

static cJSON *spell_boolean(struct reader *reader, const struct key *key, const char *text,
                            void *target)
{
    bool value = strcasecmp(text, "true") == 0;
    if (!value && strcasecmp(text, "false") != 0)
        return NULL;
    store_bytes(key, target, &value, sizeof value);
    return json_new(reader->arena, value ? cJSON_True : cJSON_False);
}

static cJSON *spell_speed(struct reader *reader, const struct key *key, const char *text,
                          void *target)
{
    struct link_speed speed;
    if (!link_speed_parse(text, &speed))
        return NULL;
    store_bytes(key, target, &speed, sizeof speed);
    return json_string(reader->arena, link_speed_text(speed).text);
}

static cJSON *spell_word(struct reader *reader, const struct key *key, void *target)
{
    if (key->type == VALUE_REAL)
        store_bytes(key, target, &(double){(double)key->word_value}, sizeof(double));
    else
        scalar_store(key, target, key->word_value);
    return json_string(reader->arena, key->word);
}

static const char *without_prefix(const struct key *key, const char *text)
{
    for (const char *const *prefix = key->prefixes; prefix && *prefix; prefix++)
        if (strncasecmp(text, *prefix, strlen(*prefix)) == 0)
            return text + strlen(*prefix);
    return text;
}

static cJSON *spell(struct reader *reader, const struct key *key, const char *text, void *target)
{
    if (key->word && strcasecmp(text, key->word) == 0)
        return spell_word(reader, key, target);
    text = without_prefix(key, text);
    switch (key->type) {
    case VALUE_REAL:
        return spell_real(reader, key, text, target);
    case VALUE_CHOICE:
        return spell_choice(reader, key, text, target);
    case VALUE_BOOLEAN:
        return spell_boolean(reader, key, text, target);
    case VALUE_SPEED:
        return spell_speed(reader, key, text, target);
    case VALUE_TEXT:
        store_bytes(key, target, &text, sizeof text);
        return json_string(reader->arena, text);
    default:
        return spell_quantity(reader, key, text, target);
    }
}

bool scalar_is_word(const cJSON *value, const char *word)
{
    return word && cJSON_IsString(value) && strcasecmp(value->valuestring, word) == 0;
}

/* Inside an entry that may have `each`, a count or a size may be worked out from params and k. */
static bool is_formula(const struct reader *reader, const struct key *key, const char *text)
{
    return reader->scope && key->type <= VALUE_SIZE && text &&
           (strpbrk(text, "+-*/%<>&|^?({") || isalpha((uint8_t)*without_prefix(key, text)));
}

static cJSON *read_formula(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    const char *text = scope_expand(reader, item, item->json->valuestring);
    int64_t value = 0;
    if (!text || !expression_read_constant(reader, item, text, text, strchr(text, '\0'), &value))
        return NULL;
    reader->scope->is_specific = true;
    if (value < 0 ||
        !spell_quantity(reader, key, quantity_text((uint64_t)value, DIMENSION_NONE).text, target))
        return REFUSE(reader, item, "got %" PRId64 "; use %s", value, scalar_remedy(key).text);
    return json_copy(reader->arena, item->json);
}

cJSON *scalar_read(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    cJSON *resolved = NULL;
    if (cJSON_IsString(item->json))
        resolved = spell(reader, key, item->json->valuestring, target);
    else if (cJSON_IsNumber(item->json) && key->type != VALUE_TEXT)
        resolved = spell(reader, key, json_number_text(item->json->valuedouble).text, target);
    else if (cJSON_IsBool(item->json) && key->type == VALUE_BOOLEAN)
        resolved = spell_boolean(reader, key, json_describe(item->json).text, target);
    if (!resolved && is_formula(reader, key, cJSON_GetStringValue(item->json)))
        return read_formula(reader, key, item, target);
    return resolved ? resolved : REFUSE_VALUE(reader, item, scalar_remedy(key).text);
}

/* `expect`: checks its form, and turns quantities into the plain numbers that a summary has. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "model/finding_codes.h"
#include "model/time.h"
#include "model/verdict.h"
#include "runner/scenario/names.h"
#include "runner/scenario/params.h"
#include "runner/scenario/path.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/sections.h"

/* A name in the summary ends in its unit. */
static const struct summary_unit {
    const char *suffix;
    enum dimension dimension;
    double scale;
    const char *remedy;
} summary_units[] = {
    {"_ns", DIMENSION_TIME, PS_PER_NS, "a number of nanoseconds, or a time such as \"20us\""},
    {"gbps", DIMENSION_RATE, 1e9, "a number, or a rate such as \"90Gb/s\""},
    {"bytes", DIMENSION_SIZE, 1, "a number, or a size such as \"4MiB\""},
    {"", DIMENSION_NONE, 1, "a number"},
};

struct expectation_draft {
    bool allows_params;
    const struct summary_unit *unit;
    double min, max;
};

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) && strcmp(strchr(text, 0) - strlen(suffix), suffix) == 0;
}

/* The unit is in the last name, or in the one before a statistic, as in latency_ns.p99. */
static const struct summary_unit *unit_of(const struct path *path)
{
    const struct summary_unit *none = &summary_units[COUNT_OF(summary_units) - 1];
    for (size_t back = 1; back <= 2 && back <= path->count; back++)
        for (const struct summary_unit *unit = summary_units; unit < none; unit++)
            if (ends_with(path->names[path->count - back], unit->suffix))
                return unit;
    return none;
}

static bool to_number(const cJSON *value, const struct summary_unit *unit, double *number)
{
    uint64_t quantity = 0;
    *number = value->valuedouble;
    if (!cJSON_IsString(value))
        return cJSON_IsNumber(value);
    if (real_parse(value->valuestring, number))
        return true;
    if (!quantity_parse(value->valuestring, unit->dimension, &quantity))
        return false;
    *number = (double)quantity / unit->scale;
    return true;
}

static cJSON *read_bound(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    const struct expectation_draft *draft = target;
    double *bound = (void *)((char *)target + key->offset);
    if (draft->allows_params && param_reference(item->json))
        return json_copy(reader->arena, item->json);
    if (!to_number(item->json, draft->unit, bound))
        return REFUSE_VALUE(reader, item, draft->unit->remedy);
    return json_number(reader->arena, *bound);
}

static bool check_bounds(struct reader *reader, const struct item *item, void *target)
{
    const struct expectation_draft *draft = target;
    if (!item->json->child)
        return REFUSE_VALUE(reader, item, "a value, or an object with min, max or both");
    if (draft->min > draft->max)
        return REFUSE(reader, item, "got min %s above max %s; swap them",
                      json_number_text(draft->min).text, json_number_text(draft->max).text);
    return true;
}

static const struct key bounds_keys[] = {
    {"min", VALUE_REAL, .help = "the least value that holds", FIELD(struct expectation_draft, min),
     .read = read_bound},
    {"max", VALUE_REAL, .help = "the greatest value that holds",
     FIELD(struct expectation_draft, max), .read = read_bound},
};
const struct section bounds_section = {KEYS(bounds_keys), .finish = check_bounds};

struct vocabulary {
    const char *what;
    const char *const *words;
    size_t count;
    int (*compare)(const char *, const char *);
};

static bool check_word(struct reader *reader, const struct item *item, const char *word,
                       struct vocabulary vocabulary)
{
    if (!word)
        return REFUSE_VALUE(reader, item, vocabulary.what);
    struct suggestion suggestion = {.wanted = word};
    for (size_t i = 0; i < vocabulary.count; i++) {
        if (vocabulary.compare(word, vocabulary.words[i]) == 0)
            return true;
        suggestion_offer(&suggestion, vocabulary.words[i]);
    }
    return REFUSE(reader, item, "%s is not %s; %s", json_quote(word).text, vocabulary.what,
                  suggestion_advice(&suggestion).text);
}

/* A code that no finding has counts as 0, so a misspelt one could hold for ever. */
static bool check_spelling(struct reader *reader, const struct item *item, const struct path *path)
{
    struct vocabulary verdicts = {"a verdict", verdict_names, COUNT_OF(verdict_names), strcasecmp};
    struct vocabulary codes = {"a finding code", finding_codes, finding_code_count, strcasecmp};
    const char *const *names = path->names;
    if (path->count == 2 && strcmp(names[0], "finding_counts") == 0) {
        codes.compare = strcmp;
        return check_word(reader, item, names[1], codes);
    }
    if (param_reference(item->json))
        return true;
    if (path->count == 1 && strcmp(names[0], "verdict") == 0)
        return check_word(reader, item, cJSON_GetStringValue(item->json), verdicts);
    if (path->count == 3 && strcmp(names[0], "findings") == 0 && strcmp(names[2], "code") == 0)
        return check_word(reader, item, cJSON_GetStringValue(item->json), codes);
    return true;
}

static cJSON *read_expectation(struct reader *reader, const struct key *key,
                               const struct item *item, void *target)
{
    struct path path;
    if (!path_parse(&path, item->name, '\0', reader->arena))
        return REFUSE(reader, item, "this is not a path; use " PATH_SYNTAX);
    if (!check_spelling(reader, item, &path))
        return NULL;
    struct expectation_draft draft = {*(bool *)target, unit_of(&path), -INFINITY, INFINITY};
    if (cJSON_IsObject(item->json))
        return read_section(reader, key->section, item, &draft);
    double number = 0;
    if (to_number(item->json, draft.unit, &number) && fabs(number) <= (double)JSON_MAX_INTEGER)
        return json_number(reader->arena, number);
    return json_copy(reader->arena, item->json);
}

cJSON *read_expect(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    (void)target;
    return read_entries(reader, key, item, read_expectation, &(bool){false});
}

cJSON *check_expect(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    (void)target;
    if (param_reference(item->json))
        return json_copy(reader->arena, item->json);
    return read_entries(reader, key, item, read_expectation, &(bool){true});
}

const struct key expected_value = {.type = VALUE_EXPRESSION, .also = SHAPE(VALUE_REAL)};

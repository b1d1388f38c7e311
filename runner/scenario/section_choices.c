/* `choices`: the unusual timings that a replay takes. */
#include <stdlib.h>
#include <string.h>

#include "model/time.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/sections.h"

#define CHOICE(member) FIELD(struct choice, member)
#define TRANSFERS (ONLY(CHOICE_ATOMIC_START) - 1)

DEFINE_CHOICES(kind_name, choice_kind_names)

static const struct key choice_keys[] = {
    {"kind", VALUE_CHOICE, KEY_REQUIRED | KEY_SELECTS, .help = "what is late", .choice = kind_name,
     CHOICE(kind)},
    {"host", VALUE_TEXT, KEY_REQUIRED, .help = "the host where it happens", CHOICE(host)},
    {"of", VALUE_TEXT, KEY_REQUIRED, .help = "the name of a connection or a program",
     CHOICE(subject)},
    {"nth", VALUE_INTEGER, .help = "which one of its kind there", .fallback = "1", .min = 1,
     .max = UINT64_MAX, CHOICE(nth)},
    {"delay", VALUE_TIME, KEY_REQUIRED, .help = "how late it is", .min = 1, .max = PS_PER_S,
     CHOICE(delay_ps)},
    {"first_line", VALUE_INTEGER, .help = "the first cache line that is late", .fallback = "0",
     .only_for = TRANSFERS, .max = UINT16_MAX, CHOICE(first_line)},
    {"line_count", VALUE_INTEGER, .help = "how many cache lines are late", .fallback = "all",
     .only_for = TRANSFERS, .word = "all", .min = 1, .max = UINT16_MAX, CHOICE(line_count)},
};

/* Offers the names that the host has, until it comes to the wanted one. */
static bool host_has_subject(const struct scenario *scenario, uint32_t host, bool is_program,
                             struct suggestion *suggestion)
{
    uint32_t count = is_program ? scenario->program_count : scenario->connection_count;
    for (uint32_t i = 0; i < count; i++) {
        if (is_program ? scenario->programs[i].host != host
                       : scenario->connections[i].sides[0].host != host &&
                             scenario->connections[i].sides[1].host != host)
            continue;
        const char *name = is_program ? scenario->programs[i].name : scenario->connections[i].name;
        if (strcmp(name, suggestion->wanted) == 0)
            return true;
        suggestion_offer(suggestion, name);
    }
    return false;
}

static bool check_choice(struct reader *reader, const struct item *item, void *target)
{
    const struct choice *choice = target;
    struct item host_item = item_member(item, "host");
    struct item of = item_member(item, "of");
    struct item first_line = item_member(item, "first_line");
    uint32_t host = 0;
    if (!host_find(reader, &host_item, &host))
        return false;
    bool is_program = choice->kind == CHOICE_PROCESSOR;
    struct suggestion suggestion = {.wanted = choice->subject};
    if (!reader->scenario->document->has_commands &&
        !host_has_subject(reader->scenario, host, is_program, &suggestion))
        return REFUSE(reader, &of, "%s is not a %s of %s; %s", json_quote(choice->subject).text,
                      is_program ? "program" : "connection", json_quote(choice->host).text,
                      suggestion.count ? suggestion_advice(&suggestion).text
                                       : "it has none, so name another host or, if exec wrote this "
                                         "file, replay it with ibtwin exec");
    if (choice->first_line && !choice->line_count)
        return REFUSE(reader, &first_line, "got %u without a number of lines; add line_count",
                      choice->first_line);
    return true;
}

const struct section choice_section = {KEYS(choice_keys), .finish = check_choice};

static cJSON *read_choice(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    return read_section(reader, key->section, item, (struct choice *)target + item->index);
}

/* By question, and then by place in the list. */
static int compare_entries(const void *a, const void *b)
{
    const struct choice *left = *(const struct choice *const *)a;
    const struct choice *right = *(const struct choice *const *)b;
    int order = choice_compare_questions(left, right);
    return order ? order : (left > right) - (left < right);
}

static bool check_repeats(struct reader *reader, const struct item *list,
                          const struct choice *script, size_t count)
{
    const struct choice **sorted = arena_alloc(reader->arena, count, sizeof(struct choice *));
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &script[i];
    qsort(sorted, count, sizeof(struct choice *), compare_entries);
    for (size_t i = 1; i < count; i++) {
        struct item later = {.parent = list, .index = (uint32_t)(sorted[i] - script)};
        if (choice_compare_questions(sorted[i - 1], sorted[i]) == 0)
            return REFUSE(reader, &later,
                          "it has the kind, host, of and nth of choices.%td; keep one of the two",
                          sorted[i - 1] - script);
    }
    return true;
}

cJSON *read_choices(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    size_t count = json_count(item->json);
    struct choice *script = arena_alloc(reader->arena, count, sizeof *script);
    cJSON *resolved = script ? read_entries(reader, key, item, read_choice, script) : NULL;
    ((struct scenario *)target)->choices =
        (struct choice_plan){.script = script, .script_count = count};
    return resolved && check_repeats(reader, item, script, count) ? resolved : NULL;
}

#include "runner/scenario/schema_text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runner/scenario/scalar.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

const char *pattern_either(struct arena *arena, const char *first, const char *second)
{
    return or_empty(arena_format(arena, "%s%s%s", first, *first ? "|" : "", second));
}

/* A schema's pattern has no flag to ignore case. */
const char *pattern_of_word(struct arena *arena, const char *word)
{
    char *pattern = arena_alloc(arena, strlen(word) + 1, strlen("[aA]"));
    for (char *end = pattern; pattern && *word; word++) {
        int letter = (uint8_t)*word;
        if (isalpha(letter))
            end += snprintf(end, sizeof "[aA]", "[%c%c]", tolower(letter), toupper(letter));
        else
            *end++ = *word;
    }
    return or_empty(pattern);
}

static const char *after_prefix(struct arena *arena, const struct key *key, const char *pattern)
{
    const char *prefixes = "";
    for (const char *const *prefix = key->prefixes; prefix && *prefix; prefix++)
        prefixes = pattern_either(arena, prefixes, pattern_of_word(arena, *prefix));
    return *prefixes ? or_empty(arena_format(arena, "(%s)?(%s)", prefixes, pattern)) : pattern;
}

const char *pattern_of_choices(struct arena *arena, const struct key *key, uint32_t mask)
{
    const char *names = "";
    for (uint32_t i = 0; i < MAX_CHOICES; i++) {
        if (!(mask & ONLY(i)) || !key->choice(i))
            continue;
        names = pattern_either(arena, names, pattern_of_word(arena, key->choice(i)));
        if (key->alias)
            names = pattern_either(arena, names, pattern_of_word(arena, key->alias(i)));
    }
    return after_prefix(arena, key, names);
}

const char *pattern_of_speeds(struct arena *arena)
{
    const char *speeds = "";
    struct link_speed speed;
    for (uint32_t i = 0; link_speed_at(i, &speed); i++) {
        struct link_speed_text name = link_speed_text(speed);
        const char *word = speed.is_ethernet ? "GbE" : strchr(name.text, 'x') + 1;
        const char *pattern = arena_format(
            arena, "%u *%s%s", speed.is_ethernet ? (uint32_t)link_speed_gbps(speed) : speed.width,
            speed.is_ethernet ? "" : "[xX] *", pattern_of_word(arena, word));
        speeds = pattern_either(arena, speeds, or_empty(pattern));
    }
    return or_empty(arena_format(arena, " *(%s) *", speeds));
}

const char *pattern_of_quantity(struct arena *arena, const struct key *key)
{
    static const char number[] = "(0[xX][0-9a-fA-F]+|[0-9.][0-9.\\s]*([eE][-+]?[0-9]+)?)";
    const char *units = "";
    bool ignores_case = false;
    const char *unit = NULL;
    for (uint32_t i = 0; (unit = quantity_unit(scalar_dimension(key), i, &ignores_case)); i++)
        if (*unit)
            units =
                pattern_either(arena, units, ignores_case ? pattern_of_word(arena, unit) : unit);
    /* Zero is the same in every unit. */
    return after_prefix(arena, key,
                        or_empty(arena_format(arena, "\\s*(0|%s\\s*(%s)%s)\\s*", number, units,
                                              key->type <= VALUE_SIZE ? "?" : "")));
}

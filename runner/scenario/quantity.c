#include "runner/scenario/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/time.h"

__extension__ typedef unsigned __int128 wide_uint;

#define PS_PER_METRE (5 * PS_PER_NS)
#define GIGA UINT64_C(1000000000)

enum {
    MAX_DIGITS = 25 /* times the largest unit, this still fits 128 bits */
};

enum unit_trait {
    UNIT_SHOWN = 1 << 0,    /* in rising order within a dimension */
    UNIT_ANY_CASE = 1 << 1, /* not where the case tells bits from bytes */
};

static const struct unit {
    const char *name;
    uint64_t scale;
    enum dimension dimension;
    uint32_t traits;
} units[] = {
    {"", 1, DIMENSION_NONE, UNIT_SHOWN},
    {"", 1, DIMENSION_SIZE, UNIT_SHOWN},
    {"B", 1, DIMENSION_SIZE, 0},
    {"KiB", 1 << 10, DIMENSION_SIZE, UNIT_SHOWN | UNIT_ANY_CASE},
    {"MiB", 1 << 20, DIMENSION_SIZE, UNIT_SHOWN | UNIT_ANY_CASE},
    {"GiB", 1 << 30, DIMENSION_SIZE, UNIT_SHOWN | UNIT_ANY_CASE},
    {"TiB", UINT64_C(1) << 40, DIMENSION_SIZE, UNIT_SHOWN | UNIT_ANY_CASE},
    {"K", 1 << 10, DIMENSION_SIZE, UNIT_ANY_CASE},
    {"M", 1 << 20, DIMENSION_SIZE, UNIT_ANY_CASE},
    {"G", 1 << 30, DIMENSION_SIZE, UNIT_ANY_CASE},
    {"kB", 1000, DIMENSION_SIZE, 0},
    {"KB", 1000, DIMENSION_SIZE, 0},
    {"MB", 1000000, DIMENSION_SIZE, 0},
    {"GB", GIGA, DIMENSION_SIZE, 0},
    {"TB", 1000 * GIGA, DIMENSION_SIZE, 0},
    {"ps", 1, DIMENSION_TIME, UNIT_SHOWN | UNIT_ANY_CASE},
    {"ns", PS_PER_NS, DIMENSION_TIME, UNIT_SHOWN | UNIT_ANY_CASE},
    {"us", PS_PER_US, DIMENSION_TIME, UNIT_SHOWN | UNIT_ANY_CASE},
    {"\u00b5s", PS_PER_US, DIMENSION_TIME, UNIT_ANY_CASE}, /* the micro sign */
    {"\u03bcs", PS_PER_US, DIMENSION_TIME, UNIT_ANY_CASE}, /* Greek mu */
    {"ms", PS_PER_MS, DIMENSION_TIME, UNIT_SHOWN | UNIT_ANY_CASE},
    {"s", PS_PER_S, DIMENSION_TIME, UNIT_SHOWN | UNIT_ANY_CASE},
    {"cm", PS_PER_METRE / 100, DIMENSION_LENGTH, UNIT_ANY_CASE},
    {"m", PS_PER_METRE, DIMENSION_LENGTH, UNIT_SHOWN | UNIT_ANY_CASE},
    {"km", PS_PER_METRE * 1000, DIMENSION_LENGTH, UNIT_SHOWN | UNIT_ANY_CASE},
    {"Mb/s", 1000000, DIMENSION_RATE, UNIT_SHOWN},
    {"MB/s", 8000000, DIMENSION_RATE, 0},
    {"Gb/s", GIGA, DIMENSION_RATE, UNIT_SHOWN},
    {"GB/s", 8 * GIGA, DIMENSION_RATE, 0},
};

static const struct unit *find_unit(const char *name, enum dimension dimension)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        if (unit->dimension == dimension &&
            (unit->traits & UNIT_ANY_CASE ? strcasecmp : strcmp)(name, unit->name) == 0)
            return unit;
    return NULL;
}

const char *quantity_unit(enum dimension dimension, uint32_t index, bool *ignores_case)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        *ignores_case = unit->traits & UNIT_ANY_CASE;
        if (unit->dimension == dimension && index-- == 0)
            return unit->name;
    }
    return NULL;
}

static bool remove_spaces(const char *text, struct json_text *packed)
{
    static const char no_break_space[] = "\u00a0";
    size_t length = 0;
    for (; *text && length + 1 < sizeof packed->text; text++) {
        if (strncmp(text, no_break_space, strlen(no_break_space)) == 0)
            text++;
        else if (!isspace((uint8_t)*text))
            packed->text[length++] = *text;
    }
    packed->text[length] = '\0';
    return !*text;
}

struct decimal {
    wide_uint digits;
    int64_t exponent;
};

/* Returns what follows the number, or NULL. */
static const char *take_decimal(const char *text, struct decimal *number)
{
    uint32_t count = 0;
    for (bool in_fraction = false;; text++) {
        if (isdigit((uint8_t)*text)) {
            number->digits = number->digits * 10 + (uint8_t)(*text - '0');
            number->exponent -= in_fraction;
            count++;
        } else if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else {
            break;
        }
    }
    if (count == 0 || count > MAX_DIGITS)
        return NULL;
    if (*text != 'e' && *text != 'E')
        return text;
    char *end = NULL;
    int64_t exponent = strtol(text + 1, &end, 10);
    if (end == text + 1 || exponent < -MAX_DIGITS || exponent > MAX_DIGITS)
        return NULL;
    number->exponent += exponent;
    return end;
}

static const char *take_hexadecimal(const char *text, struct decimal *number)
{
    char *end = NULL;
    errno = 0;
    number->digits = strtoull(text, &end, 16);
    return errno ? NULL : end;
}

static bool to_integer(struct decimal number, bool may_round, uint64_t *value)
{
    bool was_zero = number.digits == 0;
    for (; number.exponent > 0 && number.digits <= UINT64_MAX; number.exponent--)
        number.digits *= 10;
    for (; number.exponent < 0; number.exponent++) {
        if (number.digits % 10 && !may_round)
            return false;
        number.digits = (number.digits + (number.exponent == -1 ? 5U : 0U)) / 10;
    }
    *value = (uint64_t)number.digits;
    return number.digits <= UINT64_MAX && (number.digits > 0 || was_zero);
}

bool quantity_parse(const char *text, enum dimension dimension, uint64_t *value)
{
    struct json_text packed = {""};
    if (!remove_spaces(text, &packed))
        return false;
    struct decimal number = {0};
    const char *rest = strncasecmp(packed.text, "0x", 2) == 0
                           ? take_hexadecimal(packed.text, &number)
                           : take_decimal(packed.text, &number);
    if (!rest)
        return false;
    const struct unit *unit = find_unit(rest, dimension);
    /* Zero is the same in every unit. */
    if (!unit && (*rest || number.digits > 0))
        return false;
    number.digits *= unit ? unit->scale : 1;
    return to_integer(number, dimension != DIMENSION_NONE && dimension != DIMENSION_SIZE, value);
}

struct json_text quantity_text(uint64_t value, enum dimension dimension)
{
    const struct unit *best = units;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        if (unit->dimension == dimension && unit->traits & UNIT_SHOWN &&
            (best->dimension != dimension || (value > 0 && value % unit->scale == 0)))
            best = unit;
    struct json_text result;
    if (value % best->scale)
        snprintf(result.text, sizeof result.text, "%.15g%s", (double)value / (double)best->scale,
                 best->name);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value / best->scale, best->name);
    return result;
}

bool real_parse(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && !end[strspn(end, " ")] && isfinite(*value);
}

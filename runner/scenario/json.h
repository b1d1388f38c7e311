/* cJSON values that live in an arena. They share their texts, and are never cJSON_Delete()d. */
#ifndef IBTWIN_RUNNER_SCENARIO_JSON_H
#define IBTWIN_RUNNER_SCENARIO_JSON_H

#include <cJSON.h>

#include "model/arena.h"

/* Up to here a double holds every integer, and no other integer rounds to it. */
#define JSON_MAX_INTEGER ((UINT64_C(1) << 53) - 1)

enum {
    JSON_MAX_DEPTH = 64
};

/* These give NULL when memory is out, and pass a NULL argument on. */
cJSON *json_new(struct arena *arena, int type);
cJSON *json_number(struct arena *arena, double number);
cJSON *json_integer(struct arena *arena, uint64_t integer); /* a string if it is too large */
cJSON *json_string(struct arena *arena, const char *text);
cJSON *json_copy(struct arena *arena, const cJSON *value);

/* `name` is NULL in a list, and is not copied. False if `value` is NULL. */
bool json_append(cJSON *parent, const char *name, cJSON *value);
/* Gives `place` the content of `value`; its name and position stay. */
void json_assign(cJSON *place, const cJSON *value);

cJSON *json_member(const cJSON *object, const char *name); /* NULL if there is none */
size_t json_count(const cJSON *parent);

struct json_text {
    char text[200];
};
/* With the fewest digits that read back the same. */
struct json_text json_number_text(double number);
/* In quotes, with control characters escaped, and cut short if it is long. */
struct json_text json_quote(const char *text);
/* For messages: `1500`, `"fast"`, `a list of 3`. */
struct json_text json_describe(const cJSON *value);
/* How JSON spells this byte inside a string. */
struct json_escape {
    char text[8];
};
struct json_escape json_escape(char byte);

#endif

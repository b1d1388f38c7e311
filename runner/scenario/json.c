#include "runner/scenario/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cJSON *json_new(struct arena *arena, int type)
{
    cJSON *value = arena_alloc(arena, 1, sizeof *value);
    if (value)
        value->type = type;
    return value;
}

cJSON *json_number(struct arena *arena, double number)
{
    cJSON *value = json_new(arena, cJSON_Number);
    if (value)
        cJSON_SetNumberHelper(value, number);
    return value;
}

cJSON *json_integer(struct arena *arena, uint64_t integer)
{
    return integer <= JSON_MAX_INTEGER
               ? json_number(arena, (double)integer)
               : json_string(arena, arena_format(arena, "%" PRIu64, integer));
}

cJSON *json_string(struct arena *arena, const char *text)
{
    char *copy = text ? arena_copy_text(arena, text) : NULL;
    cJSON *value = copy ? json_new(arena, cJSON_String) : NULL;
    if (value)
        value->valuestring = copy;
    return value;
}

cJSON *json_copy(struct arena *arena, const cJSON *value)
{
    cJSON *copy = value ? json_new(arena, cJSON_NULL) : NULL;
    if (!copy)
        return NULL;
    json_assign(copy, value);
    copy->child = NULL;
    for (const cJSON *child = value->child; child; child = child->next)
        if (!json_append(copy, child->string, json_copy(arena, child)))
            return NULL;
    return copy;
}

bool json_append(cJSON *parent, const char *name, cJSON *value)
{
    if (!parent || !value)
        return false;
    /* Neither call allocates, and both take constant time. */
    if (!name)
        return cJSON_AddItemToArray(parent, value);
    value->string = NULL;
    return cJSON_AddItemToObjectCS(parent, name, value);
}

void json_assign(cJSON *place, const cJSON *value)
{
    place->type = value->type & ~cJSON_StringIsConst;
    place->child = value->child;
    place->valuestring = value->valuestring;
    place->valueint = value->valueint;
    place->valuedouble = value->valuedouble;
}

cJSON *json_member(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

size_t json_count(const cJSON *parent)
{
    return (size_t)cJSON_GetArraySize(parent);
}

struct json_text json_number_text(double number)
{
    struct json_text result;
    if (number == floor(number) && fabs(number) < 1e100) {
        snprintf(result.text, sizeof result.text, "%.0f", number == 0 ? 0 : number);
        return result;
    }
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(result.text, sizeof result.text, "%.*g", digits, number);
        if (strtod(result.text, NULL) == number)
            break;
    }
    return result;
}

struct json_escape json_escape(char byte)
{
    static const char special[] = "\"\\\n\r\t";
    struct json_escape result = {{byte}};
    const char *found = memchr(special, byte, sizeof special - 1);
    if (found)
        snprintf(result.text, sizeof result.text, "\\%c", "\"\\nrt"[found - special]);
    else if ((uint8_t)byte < ' ' || byte == 0x7F)
        snprintf(result.text, sizeof result.text, "\\u%04x", (uint8_t)byte);
    return result;
}

struct json_text json_quote(const char *text)
{
    struct json_text result = {"\""};
    char *out = result.text + 1;
    const char *enough = result.text + sizeof result.text - 32;
    /* A cut falls between characters. */
    for (; *text && out < enough + ((*text & 0xC0) == 0x80 ? 8 : 0); text++)
        out = stpcpy(out, json_escape(*text).text);
    stpcpy(out, *text ? "...\"" : "\"");
    return result;
}

struct json_text json_describe(const cJSON *value)
{
    if (cJSON_IsString(value))
        return json_quote(value->valuestring);
    if (cJSON_IsNumber(value))
        return json_number_text(value->valuedouble);
    struct json_text result = {"null"};
    if (cJSON_IsArray(value))
        snprintf(result.text, sizeof result.text, "a list of %zu", json_count(value));
    else if (cJSON_IsObject(value))
        stpcpy(result.text, value->child ? "an object" : "{}");
    else if (cJSON_IsBool(value))
        stpcpy(result.text, cJSON_IsTrue(value) ? "true" : "false");
    return result;
}

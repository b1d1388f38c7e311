#include "runner/scenario/path.h"

#include <stdlib.h>
#include <string.h>

/* Copies one name to `out`, and returns what follows it. */
static const char *take_name(const char *text, char stop, char *out)
{
    char quote = *text;
    if (quote != '"' && quote != '\'') {
        size_t length = strcspn(text, (const char[]){'.', stop, '\0'});
        memcpy(out, text, length);
        return text + length;
    }
    for (text++; *text != quote; text++) {
        if (text[0] == '\\' && (text[1] == quote || text[1] == '\\'))
            text++;
        if (!*text)
            return NULL;
        *out++ = *text;
    }
    return text + 1;
}

const char *path_parse(struct path *path, const char *text, char stop, struct arena *arena)
{
    char *name = arena_alloc(arena, strlen(text) + 1, 1);
    for (path->count = 0; name && path->count < COUNT_OF(path->names); text++) {
        text = take_name(text, stop, name);
        if (!text || !*name)
            return NULL;
        path->names[path->count++] = name;
        name += strlen(name) + 1;
        if (*text != '.')
            return *text == stop ? text : NULL;
    }
    return NULL;
}

struct json_text path_name_text(const char *name)
{
    struct json_text result = json_quote(name);
    size_t length = strlen(name);
    bool is_unchanged = strlen(result.text) == length + 2;
    if (length > 0 && is_unchanged && !strpbrk(name, ".='"))
        memcpy(result.text, name, length + 1);
    return result;
}

bool path_index(const char *name, size_t *index)
{
    size_t digits = strspn(name, "0123456789");
    *index = strtoul(name, NULL, 10);
    return digits > 0 && digits < 10 && !name[digits];
}

cJSON *path_child(const cJSON *parent, const char *name)
{
    size_t index = 0;
    if (cJSON_IsArray(parent) && path_index(name, &index))
        return cJSON_GetArrayItem(parent, (int)index);
    return json_member(parent, name);
}

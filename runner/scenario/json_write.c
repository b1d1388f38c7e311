#include "runner/scenario/json_write.h"

#include <math.h>

#include "runner/scenario/json.h"

enum {
    INDENT = 2,
    MAX_VALUES_ON_A_LINE = 8
};

static void write_string(FILE *file, const char *text)
{
    fputc('"', file);
    while (*text) {
        size_t plain_bytes = 0;
        while ((uint8_t)text[plain_bytes] >= ' ' && text[plain_bytes] != 0x7F &&
               text[plain_bytes] != '"' && text[plain_bytes] != '\\')
            plain_bytes++;
        text += plain_bytes;
        fwrite(text - plain_bytes, 1, plain_bytes, file);
        if (*text)
            fputs(json_escape(*text++).text, file);
    }
    fputc('"', file);
}

static bool fits_on_a_line(const cJSON *parent)
{
    size_t count = 0;
    for (const cJSON *child = parent->child; child; child = child->next)
        if (cJSON_IsObject(parent) || child->child || ++count > MAX_VALUES_ON_A_LINE)
            return false;
    return true;
}

static void write_value(FILE *file, const cJSON *value, int indent);

static void write_children(FILE *file, const cJSON *parent, int indent)
{
    bool is_object = cJSON_IsObject(parent);
    bool one_line = fits_on_a_line(parent);
    fputc(is_object ? '{' : '[', file);
    for (const cJSON *child = parent->child; child; child = child->next) {
        if (!one_line)
            fprintf(file, "\n%*s", indent + INDENT, "");
        if (is_object) {
            write_string(file, child->string);
            fputs(": ", file);
        }
        write_value(file, child, indent + INDENT);
        if (child->next)
            fputs(one_line ? ", " : ",", file);
    }
    if (!one_line)
        fprintf(file, "\n%*s", indent, "");
    fputc(is_object ? '}' : ']', file);
}

static void write_value(FILE *file, const cJSON *value, int indent)
{
    if (cJSON_IsObject(value) || cJSON_IsArray(value))
        write_children(file, value, indent);
    else if (cJSON_IsString(value))
        write_string(file, value->valuestring);
    else if (cJSON_IsRaw(value))
        fputs(value->valuestring, file);
    else if (cJSON_IsNumber(value) && !isfinite(value->valuedouble))
        fputs("null", file);
    else
        fputs(json_describe(value).text, file);
}

void json_write(FILE *file, const struct cJSON *value)
{
    write_value(file, value, 0);
    fputc('\n', file);
}

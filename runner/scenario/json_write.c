#include "runner/scenario/json_write.h"

#include <math.h>

#include "runner/scenario/json.h"
#include "runner/scenario/text_file.h"

enum {
    INDENT = 2,
    MAX_VALUES_ON_A_LINE = 8
};

static size_t plain_character_bytes(const char *text)
{
    bool is_special = (uint8_t)*text < ' ' || *text == 0x7F || *text == '"' || *text == '\\';
    return is_special ? 0 : text_character_bytes(text);
}

static void write_string(FILE *file, const char *text)
{
    fputc('"', file);
    while (*text) {
        size_t plain_bytes = 0;
        for (size_t bytes; (bytes = plain_character_bytes(text + plain_bytes));)
            plain_bytes += bytes;
        text += plain_bytes;
        fwrite(text - plain_bytes, 1, plain_bytes, file);
        /* Commands and paths need not be UTF-8. Such a byte is Latin-1, as when a file is read. */
        if ((uint8_t)*text > 0x7F)
            fprintf(file, "\\u%04x", (uint8_t)*text++);
        else if (*text)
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

#include "runner/report/markup.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/plain_text.h"

static const char *entity_of(char character)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

static void write_at_most(FILE *stream, const char *text, size_t width)
{
    while (*text) {
        size_t length = plain_text_printable_bytes(text);
        size_t shown = length ? 1 : PLAIN_TEXT_ESCAPE_WIDTH;
        if (shown > width)
            return;
        width -= shown;
        const char *entity = entity_of(*text);
        if (entity)
            fputs(entity, stream);
        else if (length)
            fwrite(text, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

void markup_text(FILE *stream, const char *text)
{
    write_at_most(stream, text, SIZE_MAX);
}

void markup_clipped(FILE *stream, const char *text, size_t width)
{
    if (plain_text_width(text) <= width) {
        markup_text(stream, text);
    } else if (width > 0) {
        write_at_most(stream, text, width - 1);
        fputs("…", stream);
    }
}

void markup_attribute(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, " %s=\"", name);
    markup_text(stream, value);
    fputc('"', stream);
}

void markup_element(FILE *stream, const char *tag, const char *text)
{
    fprintf(stream, "<%s>", tag);
    markup_text(stream, text);
    fprintf(stream, "</%s>", tag);
}

/* `at` follows a percent sign. Gives what follows the conversion. */
static const char *write_value(FILE *stream, const char *at, va_list *values)
{
    int precision = -1;
    if (*at == '.') {
        precision = at[1] == '*' ? va_arg(*values, int) : (int)strtol(at + 1, NULL, 10);
        at += strspn(at, ".*0123456789");
    }
    const char *letter = at + strspn(at, "lz");
    if (*letter == 's')
        markup_clipped(stream, va_arg(*values, const char *),
                       precision < 0 ? SIZE_MAX : (size_t)precision);
    else if (*letter == 'f' || *letter == 'g')
        fprintf(stream, *letter == 'f' ? "%.*f" : "%.*g", precision, va_arg(*values, double));
    else if (*at == 'u')
        fprintf(stream, "%u", va_arg(*values, unsigned));
    else if (*at == 'z')
        fprintf(stream, "%zu", va_arg(*values, size_t));
    else if (*at == 'l' && at[1] == 'u')
        fprintf(stream, "%lu", va_arg(*values, unsigned long));
    else if (*at == 'l')
        fprintf(stream, "%llu", va_arg(*values, unsigned long long));
    else
        fputc('%', stream);
    assert(*letter && strchr("sfgu%", *letter));
    return letter + 1;
}

void markup_format(FILE *stream, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    while (*format) {
        size_t length = strcspn(format, "%");
        fwrite(format, 1, length, stream);
        format = format[length] ? write_value(stream, format + length + 1, &values) : "";
    }
    va_end(values);
}

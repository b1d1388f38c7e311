#include "runner/report/markup.h"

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

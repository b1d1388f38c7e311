#include "fabric/topology/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct finding_kind ignored_line = {
    "ignored_line", SEVERITY_NOTE,
    "A shell prompt does no harm. If it is an error from the tool that wrote the file, part of the "
    "fabric may be missing."};

/* `marks` is a list, with a space after each. */
static size_t mark_bytes(const char *text, const char *marks)
{
    if (!(*text & 0x80))
        return 0;
    for (size_t length; (length = strcspn(marks, " ")); marks += length + 1)
        if (strncmp(text, marks, length) == 0)
            return length;
    return 0;
}

static size_t invisible_bytes(const char *text)
{
    return mark_bytes(text, "\u200B \u2060 \uFEFF ");
}

size_t odd_space_bytes(const char *text)
{
    return mark_bytes(text, "\u00A0 \u2009 \u202F \u3000 ") + invisible_bytes(text);
}

size_t curly_quote_bytes(const char *text)
{
    return mark_bytes(text, "\u201C \u201D \u201E ");
}

char *scannable_copy(struct arena *arena, const char *text)
{
    /* Where straight quotes are left, a curly one is part of a name. */
    bool is_curled = !strchr(text, '"') && !strstr(text, " '");
    char *copy = arena_alloc(arena, strlen(text) + 1, 1);
    for (char *out = copy; out && *text;) {
        size_t code_length =
            text[0] == '\033' && text[1] == '[' ? 2 + strspn(text + 2, "0123456789;?") : 0;
        if (code_length && isalpha((unsigned char)text[code_length])) {
            text += code_length + 1;
        } else if (invisible_bytes(text)) {
            text += invisible_bytes(text);
        } else if (odd_space_bytes(text)) {
            *out++ = ' ';
            text += odd_space_bytes(text);
        } else if (is_curled && (curly_quote_bytes(text) || mark_bytes(text, "\u2018 \u2019 "))) {
            *out++ = curly_quote_bytes(text) ? '"' : '\'';
            text += strlen("\u2018");
        } else {
            *out++ = *text++;
        }
    }
    return copy;
}

bool take_text(char **at, const char *text)
{
    *at += strspn(*at, BLANKS);
    size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

bool take_number(char **at, int base, uint64_t *number)
{
    *at += strspn(*at, BLANKS);
    if (!(base == 16 ? isxdigit((unsigned char)**at) : isdigit((unsigned char)**at)))
        return false;
    *number = strtoull(*at, at, base);
    return true;
}

char *take_line(char **rest)
{
    char *line = *rest;
    *rest = strchr(line, '\n');
    if (*rest)
        *(*rest)++ = '\0';
    return trimmed(line);
}

char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

void note_ignored_line(struct findings *findings, const char *place, const char *what,
                       const char *line)
{
    /* Quote only the start, and never part of a UTF-8 character. */
    size_t length = strnlen(line, 160);
    while (length > 0 && ((unsigned char)line[length] & 0xC0) == 0x80)
        length--;
    findings_add(findings, &ignored_line, "%s is no part of %s and was skipped: \"%.*s\".", place,
                 what, (int)length, line);
}

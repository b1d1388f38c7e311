#include "runner/report/plain_text.h"

#include <stdbool.h>
#include <stdint.h>

size_t plain_text_printable_bytes(const char *text)
{
    /* The least code for each length: below are control characters and overlong forms. */
    static const uint32_t least[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4)
        return bytes[0] >= ' ' && bytes[0] <= '~';
    size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    bool is_character = code <= 0x10FFFF && code != 0xFFFE && code != 0xFFFF && !surrogate;
    return code >= least[length] && is_character && !reorders ? length : 0;
}

void plain_text_print(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = plain_text_printable_bytes(text);
        if (length)
            fwrite(text, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

size_t plain_text_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        size_t length = plain_text_printable_bytes(text);
        width += length ? 1 : PLAIN_TEXT_ESCAPE_WIDTH;
        text += length ? length : 1;
    }
    return width;
}

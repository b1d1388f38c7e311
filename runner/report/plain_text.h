/* Users' text on a terminal, where a control character could move the cursor or forge a line. */
#ifndef IBTWIN_RUNNER_REPORT_PLAIN_TEXT_H
#define IBTWIN_RUNNER_REPORT_PLAIN_TEXT_H

#include <stdint.h>
#include <stdio.h>

enum {
    PLAIN_TEXT_ESCAPE_WIDTH = 4 /* of \xNN */
};

/* The length of the printable UTF-8 character at `text`, or 0 if there is none. */
size_t plain_text_printable_bytes(const char *text);

/* Control characters, and bytes that are not UTF-8, are printed as \xNN. */
void plain_text_print(FILE *stream, const char *text);

/* How many characters that prints. */
size_t plain_text_width(const char *text);

static inline const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

#endif

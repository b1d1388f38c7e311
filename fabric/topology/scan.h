/* Takes apart the lines that InfiniBand's tools print. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_SCAN_H
#define IBTWIN_FABRIC_TOPOLOGY_SCAN_H

#include "model/findings.h"

#define BLANKS " \t\r"

/* Each gives the bytes of such a character of UTF-8 at `text`, or 0. */
size_t odd_space_bytes(const char *text);   /* no-break, thin or without width */
size_t curly_quote_bytes(const char *text); /* a double one */

/*
 * A copy less what terminals, web pages and word processors add: colour codes go, no-break spaces
 * are blanks, and quotes that have all been curled are straight again.
 */
char *scannable_copy(struct arena *arena, const char *text);

/* Each take_ function skips blanks, and moves past what it is asked for if that comes next. */
bool take_text(char **at, const char *text);
/* Base 0 reads a number as C does. */
bool take_number(char **at, int base, uint64_t *number);
/* Cuts off the next line, and trims it. `*rest` is NULL after the last. */
char *take_line(char **rest);

/* Less the blanks at its ends, which it overwrites. */
char *trimmed(char *text);

/* Reports a line that is no part of `what`. `place` is such as "Line 3". */
void note_ignored_line(struct findings *findings, const char *place, const char *what,
                       const char *line);

#endif

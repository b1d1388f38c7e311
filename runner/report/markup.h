/* Users' text in XML and HTML, where it must stay text. */
#ifndef IBTWIN_RUNNER_REPORT_MARKUP_H
#define IBTWIN_RUNNER_REPORT_MARKUP_H

#include <stdio.h>

#include "model/base.h"

/*
 * Safe between tags and in a quoted attribute, but not in a script or a style. Control characters,
 * and bytes that are not UTF-8, are written as \xNN, so plain_text_width() counts what is shown.
 */
void markup_text(FILE *stream, const char *text);

/* At most `width` characters, of which the last is an ellipsis if some were left out. */
void markup_clipped(FILE *stream, const char *text, size_t width);

/* Writes ` name="value"`. The name is ours. */
void markup_attribute(FILE *stream, const char *name, const char *value);

/* Writes `<tag>text</tag>`. The tag is ours. */
void markup_element(FILE *stream, const char *tag, const char *text);

/*
 * As fprintf(), with the format as markup and each %s as text, which a precision clips. It also
 * knows %u, %f and %g, without flags or widths.
 */
void markup_format(FILE *stream, const char *format, ...) PRINTF_LIKE(2, 3);

#endif

/* Prints into memory. glibc's open_memstream() drops what it has no room for, and never says so. */
#ifndef IBTWIN_MODEL_TEXT_STREAM_H
#define IBTWIN_MODEL_TEXT_STREAM_H

#include <stdio.h>

#include "model/base.h"

/* It must stay in place while it is open. */
struct text_stream {
    FILE *file;
    char *text;
    size_t size, capacity;
    bool has_failed;
};

/* NULL when memory is out. */
FILE *text_stream_open(struct text_stream *stream);
/* All that was printed, for the caller to free; NULL if memory ran out, on opening or since. */
char *text_stream_close(struct text_stream *stream);

#endif

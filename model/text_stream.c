/* NOLINTNEXTLINE(bugprone-reserved-identifier): it declares fopencookie() */
#define _GNU_SOURCE

#include "model/text_stream.h"

#include <stdlib.h>
#include <string.h>

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    struct text_stream *stream = cookie;
    if (!stream->has_failed && size >= stream->capacity - stream->size) {
        size_t capacity = max_u64(2 * stream->capacity, stream->size + size + 1);
        char *larger = realloc(stream->text, capacity);
        stream->has_failed = !larger;
        if (larger) {
            stream->text = larger;
            stream->capacity = capacity;
        }
    }
    if (stream->has_failed)
        return 0;
    memcpy(stream->text + stream->size, bytes, size);
    stream->size += size;
    stream->text[stream->size] = '\0';
    return (ssize_t)size;
}

FILE *text_stream_open(struct text_stream *stream)
{
    *stream = (struct text_stream){0};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    return stream->file;
}

char *text_stream_close(struct text_stream *stream)
{
    if (!stream->file)
        return NULL;
    fclose(stream->file);
    append(stream, "", 0); /* an empty text needs room too */
    if (!stream->has_failed)
        return stream->text;
    free(stream->text);
    return NULL;
}

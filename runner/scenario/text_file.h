/* Text files as people save them: with a byte-order mark, in UTF-16 or Latin-1, with CRLF. */
#ifndef IBTWIN_RUNNER_SCENARIO_TEXT_FILE_H
#define IBTWIN_RUNNER_SCENARIO_TEXT_FILE_H

#include "model/arena.h"
#include "model/error.h"

struct text_file {
    const void *bytes; /* as they were read */
    size_t size;
    char *text; /* valid UTF-8 with LF line ends */
};

/* Errors leave it to the caller to name the file. */
bool text_file_read(struct text_file *file, const char *path, struct arena *arena,
                    struct error *error);
bool text_file_read_within(struct text_file *file, const char *path, uint32_t max_mib,
                           struct arena *arena, struct error *error);
char *text_decode(const void *bytes, size_t size, struct arena *arena, struct error *error);

/* The length of the UTF-8 character that starts a string, or 0 if none does. */
size_t text_character_bytes(const char *text);

#endif

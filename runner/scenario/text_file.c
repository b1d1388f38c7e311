#include "runner/scenario/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_FILE_MIB = 64,
    FIRST_READ_BYTES = 64 * 1024,
    BYTE_ORDER_MARK = 0xFEFF,
    REPLACEMENT_CHARACTER = 0xFFFD,
};

struct decoder {
    const uint8_t *next, *end;
    bool is_utf16, is_big_endian;
};

static bool is_surrogate(uint32_t code)
{
    return code >= 0xD800 && code <= 0xDFFF;
}

static uint32_t take_utf16_unit(struct decoder *decoder)
{
    const uint8_t *unit = decoder->next;
    if (decoder->end - unit < 2) {
        decoder->next = decoder->end;
        return REPLACEMENT_CHARACTER;
    }
    decoder->next += 2;
    return (uint32_t)unit[!decoder->is_big_endian] << 8 | unit[decoder->is_big_endian];
}

static uint32_t take_utf16(struct decoder *decoder)
{
    uint32_t high = take_utf16_unit(decoder);
    if (!is_surrogate(high))
        return high;
    struct decoder ahead = *decoder;
    uint32_t low = take_utf16_unit(&ahead);
    if (high >= 0xDC00 || low < 0xDC00 || !is_surrogate(low))
        return REPLACEMENT_CHARACTER;
    *decoder = ahead;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/* The least code that takes so many bytes after the first in UTF-8. */
static const uint32_t least_code[] = {0, 0x80, 0x800, 0x10000};

/* A byte that starts no valid sequence is taken as Latin-1. */
static uint32_t take_utf8(struct decoder *decoder)
{
    uint32_t first = *decoder->next++;
    if (first < 0xC2 || first > 0xF4)
        return first;
    int32_t more = 1 + (first >= 0xE0) + (first >= 0xF0);
    uint32_t code = first & (0x3FU >> more);
    for (int32_t i = 0; i < more; i++) {
        if (decoder->next + i == decoder->end || (decoder->next[i] & 0xC0) != 0x80)
            return first;
        code = code << 6 | (decoder->next[i] & 0x3FU);
    }
    if (code < least_code[more] || code > 0x10FFFF || is_surrogate(code))
        return first;
    decoder->next += more;
    return code;
}

size_t text_character_bytes(const char *text)
{
    const uint8_t *start = (const uint8_t *)text;
    if (*start < least_code[1])
        return *start != 0;
    struct decoder decoder = {.next = start, .end = start + strnlen(text, COUNT_OF(least_code))};
    take_utf8(&decoder);
    return decoder.next - start > 1 ? (size_t)(decoder.next - start) : 0;
}

static char *put_utf8(char *out, uint32_t code)
{
    static const uint32_t first_bits[] = {0, 0xC0, 0xE0, 0xF0};
    uint32_t more = 3;
    while (code < least_code[more])
        more--;
    *out++ = (char)(first_bits[more] | code >> 6 * more);
    while (more > 0) {
        more--;
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    }
    return out;
}

static bool refuse_binary(const void *bytes, size_t size, struct error *error)
{
    static const struct {
        const char *start, *advice;
    } formats[] = {
        {"\x1F\x8B", "it is compressed; unpack it with gunzip"},
        {"\xFD\x37zXZ", "it is compressed; unpack it with unxz"},
        {"\x28\xB5\x2F\xFD", "it is compressed; unpack it with unzstd"},
        {"PK\x03\x04", "it is a zip archive or an office document; unpack it, or save it as text"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (size >= strlen(formats[i].start) &&
            memcmp(bytes, formats[i].start, strlen(formats[i].start)) == 0)
            return error_input(error, "this is not text, as %s", formats[i].advice);
    return error_input(error, "this is not text, as it has a zero byte; save it as UTF-8");
}

char *text_decode(const void *bytes, size_t size, struct arena *arena, struct error *error)
{
    const uint8_t *start = bytes;
    struct decoder decoder = {.next = start, .end = start + size};
    if (size >= 2) {
        decoder.is_big_endian = !start[0] || (start[0] == 0xFE && start[1] == 0xFF);
        decoder.is_utf16 =
            decoder.is_big_endian || !start[1] || (start[0] == 0xFF && start[1] == 0xFE);
    }
    char *text = arena_alloc(arena, size + 1, 2);
    if (!text) {
        error_out_of_memory(error);
        return NULL;
    }
    char *out = text;
    for (uint32_t previous = 0; decoder.next < decoder.end;) {
        uint32_t code = decoder.is_utf16 ? take_utf16(&decoder) : take_utf8(&decoder);
        if (code == 0) {
            refuse_binary(bytes, size, error);
            return NULL;
        }
        bool is_mark = code == BYTE_ORDER_MARK && out == text;
        if (!is_mark && !(code == '\n' && previous == '\r'))
            out = put_utf8(out, code == '\r' ? '\n' : code);
        previous = code;
    }
    return text;
}

static bool refuse_unreadable(struct error *error)
{
    if (errno == ENOMEM)
        return error_out_of_memory(error);
    return error_input(error, "cannot read it (%s); give the path of a readable file",
                       strerror(errno));
}

/* Two zero bytes are no text in any encoding that is read, so the rest need not be waited for. */
static bool check_start(const char *bytes, size_t size, struct error *error)
{
    for (size_t i = 0; i + 1 < size; i += 2)
        if (!bytes[i] && !bytes[i + 1])
            return refuse_binary(bytes, size, error);
    return true;
}

/* A pipe has no size, so it is read until it ends or passes the limit. */
static bool read_all(FILE *stream, char **bytes, size_t *size, uint32_t max_mib,
                     struct error *error)
{
    const size_t limit = (size_t)max_mib << 20;
    struct stat status;
    bool may_fit = fstat(fileno(stream), &status) != 0 || !S_ISREG(status.st_mode) ||
                   (uint64_t)status.st_size <= limit;
    for (size_t room = FIRST_READ_BYTES; may_fit && *size <= limit;
         room = min_u64(2 * room, limit + 1)) {
        char *larger = realloc(*bytes, room);
        if (!larger)
            return error_out_of_memory(error);
        *bytes = larger;
        *size += fread(larger + *size, 1, room - *size, stream);
        if (*size < room)
            return !ferror(stream) || refuse_unreadable(error);
        if (room == FIRST_READ_BYTES && !check_start(*bytes, room, error))
            return false;
    }
    return error_input(error, "it is larger than %u MiB; use a smaller file", max_mib);
}

bool text_file_read(struct text_file *file, const char *path, struct arena *arena,
                    struct error *error)
{
    return text_file_read_within(file, path, MAX_FILE_MIB, arena, error);
}

bool text_file_read_within(struct text_file *file, const char *path, uint32_t max_mib,
                           struct arena *arena, struct error *error)
{
    *file = (struct text_file){0};
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return refuse_unreadable(error);
    char *bytes = NULL;
    if (read_all(stream, &bytes, &file->size, max_mib, error) && bytes) {
        void *kept = arena_alloc(arena, file->size, 1);
        if (kept) {
            file->bytes = memcpy(kept, bytes, file->size);
            file->text = text_decode(kept, file->size, arena, error);
        } else {
            error_out_of_memory(error);
        }
    }
    free(bytes);
    fclose(stream);
    return file->text != NULL;
}

/* Changes to JSON that keep it well formed, so that tries reach the keys and not just the syntax.
 */
#include <string.h>

#include "model/base.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t room, unsigned seed);

/* Offsets in "key": value. All are 0 for none. */
struct member {
    size_t key, value, end;
};

/* The first that starts at or after `from`. It takes no notice of escapes. */
static struct member next_member(const uint8_t *text, size_t size, size_t from)
{
    size_t key = from, at = from;
    for (; at + 1 < size && !(text[at] == '"' && text[at + 1] == ':' && text[key] == '"'); at++)
        if (text[at] == '"')
            key = at;
    size_t end = at + 2;
    bool is_quoted = false;
    for (int32_t depth = 0; end < size; end++) {
        is_quoted ^= text[end] == '"';
        if (is_quoted)
            continue;
        depth += (text[end] == '{' || text[end] == '[') - (text[end] == '}' || text[end] == ']');
        if (depth < 0 || (depth == 0 && text[end] == ','))
            return (struct member){key, at + 2, end};
    }
    return (struct member){0};
}

static struct member find_namesake(const uint8_t *text, size_t size, const uint8_t *donor,
                                   struct member wanted)
{
    size_t key_bytes = wanted.value - wanted.key;
    for (size_t at = 0; wanted.end && at + key_bytes < size; at++)
        if (text[at] == '"' && memcmp(text + at, donor + wanted.key, key_bytes) == 0)
            return next_member(text, size, at);
    return (struct member){0};
}

/* Replaces the bytes from `start` to `end`, if there is room. Gives the new size. */
static size_t splice(uint8_t *text, size_t size, size_t room, size_t start, size_t end,
                     const void *part, size_t part_size)
{
    if (size - (end - start) + part_size > room)
        return size;
    memmove(text + start + part_size, text + end, size - end);
    memcpy(text + start, part, part_size);
    return size - (end - start) + part_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    static const char *const edges[] = {"0",
                                        "1",
                                        "2",
                                        "3",
                                        "-1",
                                        "255",
                                        "65536",
                                        "4294967295",
                                        "4294967296",
                                        "0.5",
                                        "1e-300",
                                        "1e300",
                                        "9223372036854775807",
                                        "-9223372036854775808",
                                        "18446744073709551615",
                                        "true",
                                        "false",
                                        "null",
                                        "[]",
                                        "{}",
                                        "[[]]",
                                        "[{}]",
                                        "\"\"",
                                        "\"*\"",
                                        "\"h0\"",
                                        "\"s0\"",
                                        "\"0ps\"",
                                        "\"1ps\"",
                                        "\"3000000s\"",
                                        "\"2GiB\"",
                                        "\"$x\"",
                                        "[\"h0\", \"h0\"]"};
    struct member member = size ? next_member(bytes, size, seed / 256 % size) : (struct member){0};
    if (!member.end || seed % 4 == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    if (seed % 4 == 1 && member.end - member.value > 40)
        return splice(bytes, size, room, member.key, member.end + (bytes[member.end] == ','), "",
                      0);
    const char *edge = edges[seed / 4 % COUNT_OF(edges)];
    return splice(bytes, size, room, member.value, member.end, edge, strlen(edge));
}

/* A donor's member replaces its namesake, or else goes before the namesake of its neighbour. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t room, unsigned seed)
{
    if (!donor_size || size > room)
        return 0;
    struct member gift = next_member(donor, donor_size, seed % donor_size);
    struct member place = find_namesake(bytes, size, donor, gift);
    memcpy(out, bytes, size);
    if (place.end)
        return splice(out, size, room, place.key, place.end, donor + gift.key, gift.end - gift.key);
    place = find_namesake(bytes, size, donor, next_member(donor, donor_size, gift.end));
    if (!gift.end || !place.end)
        return 0;
    size = splice(out, size, room, place.key, place.key, ",", 1);
    return splice(out, size, room, place.key, place.key, donor + gift.key, gift.end - gift.key);
}

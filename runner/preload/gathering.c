#include "runner/preload/gathering.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void copy_parts(const struct gathering *whole, size_t bytes)
{
    char *at = whole->bytes;
    for (size_t i = 0; i < whole->part_count && bytes; i++) {
        const struct iovec *part = &whole->parts[i];
        size_t part_bytes = part->iov_len < bytes ? part->iov_len : bytes;
        if (part_bytes && whole->is_outgoing)
            memcpy(at, part->iov_base, part_bytes);
        else if (part_bytes)
            memcpy(part->iov_base, at, part_bytes);
        at += part_bytes;
        bytes -= part_bytes;
    }
}

bool gathering_start(struct gathering *whole, const struct iovec *parts, size_t count,
                     bool is_outgoing)
{
    *whole = (struct gathering){.parts = parts, .part_count = count, .is_outgoing = is_outgoing};
    bool is_valid = count <= IOV_MAX;
    for (size_t i = 0; is_valid && i < count; i++) {
        is_valid = parts[i].iov_len <= SSIZE_MAX - whole->byte_count;
        whole->byte_count += parts[i].iov_len;
    }
    if (!is_valid) {
        errno = EINVAL;
        return false;
    }
    if (count == 1) {
        whole->bytes = parts->iov_base;
        return true;
    }
    whole->bytes = malloc(whole->byte_count + 1);
    if (whole->bytes && is_outgoing)
        copy_parts(whole, whole->byte_count);
    return whole->bytes != NULL;
}

ssize_t gathering_end(struct gathering *whole, ssize_t result)
{
    if (whole->part_count == 1)
        return result;
    if (!whole->is_outgoing && result > 0)
        copy_parts(whole, (size_t)result);
    free(whole->bytes);
    return result;
}

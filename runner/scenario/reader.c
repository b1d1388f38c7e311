#include "runner/scenario/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runner/scenario/path.h"
#include "runner/scenario/scope.h"

enum {
    MAX_PATH_BYTES = 400
};

struct item item_member(const struct item *object, const char *name)
{
    return (struct item){json_member(object->json, name), object, name, 0};
}

static struct item item_of(const cJSON *json, const struct item *parent, uint32_t index)
{
    return (struct item){json, parent, json ? json->string : NULL, index};
}

struct item item_first(const struct item *parent)
{
    return item_of(parent->json ? parent->json->child : NULL, parent, 0);
}

struct item item_next(const struct item *item)
{
    return item_of(item->json->next, item->parent, item->index + 1);
}

static void append_path(char *text, size_t room, const struct item *item)
{
    if (!item->parent)
        return;
    append_path(text, room, item->parent);
    size_t used = strlen(text);
    const char *dot = used ? "." : "";
    if (item->name)
        snprintf(text + used, room - used, "%s%s", dot, path_name_text(item->name).text);
    else
        snprintf(text + used, room - used, "%s%" PRIu32, dot, item->index);
}

const char *item_path(const struct item *item, struct arena *arena)
{
    char path[MAX_PATH_BYTES] = "";
    append_path(path, sizeof path, item);
    return arena_copy_text(arena, path);
}

void reader_place_error(struct reader *reader, const struct item *item)
{
    char path[MAX_PATH_BYTES] = "";
    append_path(path, sizeof path, item);
    error_at(reader->error, "%s%s%s", reader->file_name, *path ? ": " : "", path);
}

void reader_report(struct reader *reader, const struct item *item, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    reader->error->kind = ERROR_INPUT;
    vsnprintf(reader->error->message, sizeof reader->error->message, format, args);
    va_end(args);
    size_t used = strlen(reader->error->message);
    if (reader->scope && reader->scope->each_name)
        snprintf(reader->error->message + used, sizeof reader->error->message - used,
                 " (with %s = %" PRId64 ")", reader->scope->each_name, reader->scope->each_index);
    reader_place_error(reader, item);
}

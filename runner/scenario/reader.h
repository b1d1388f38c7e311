/* The state of one reading, and errors that say where in the document they are. */
#ifndef IBTWIN_RUNNER_SCENARIO_READER_H
#define IBTWIN_RUNNER_SCENARIO_READER_H

#include "model/error.h"
#include "runner/scenario/description.h"
#include "runner/scenario/names.h"

/*
 * A function that reads returns false or NULL when it fails. It has then either filled in `error`,
 * or run out of memory, which `arena->failed` tells.
 */
struct reader {
    struct arena *arena;
    struct error *error;
    const char *file_name;
    struct scenario *scenario; /* as far as it has been read */
    struct scope *scope;       /* inside an entry that may have `each`; else NULL */
};

/* A value and its place. */
struct item {
    const cJSON *json;         /* NULL if it is absent */
    const struct item *parent; /* NULL for the whole document */
    const char *name;          /* NULL in a list */
    uint32_t index;
};

struct item item_member(const struct item *object, const char *name);
struct item item_first(const struct item *parent);
struct item item_next(const struct item *item);

/* Its dotted path, or NULL when memory is out. */
const char *item_path(const struct item *item, struct arena *arena);

#define FOR_EACH_ITEM(child, parent)                                                               \
    for (struct item child = item_first(parent); (child).json; (child) = item_next(&(child)))

/* Puts the file and the item's path before the message of an input error. */
void reader_place_error(struct reader *reader, const struct item *item);
void reader_report(struct reader *reader, const struct item *item, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Each reports an error at an item and gives NULL, which serves for false as well. */
#define REFUSE(reader, item, ...) (reader_report(reader, item, __VA_ARGS__), NULL)
#define REFUSE_VALUE(reader, item, remedy)                                                         \
    REFUSE(reader, item, "got %s; use %s", json_describe((item)->json).text, remedy)
#define PASS_ON_ERROR(reader, item) (reader_place_error(reader, item), NULL)

#endif

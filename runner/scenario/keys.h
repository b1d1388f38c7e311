/* Describes keys in tables, and reads objects by them. It knows of no section in particular. */
#ifndef IBTWIN_RUNNER_SCENARIO_KEYS_H
#define IBTWIN_RUNNER_SCENARIO_KEYS_H

#include "runner/scenario/reader.h"

enum value_type {
    VALUE_INTEGER,
    VALUE_SIZE,
    VALUE_TIME,
    VALUE_LENGTH,
    VALUE_RATE,
    VALUE_REAL,
    VALUE_BOOLEAN,
    VALUE_EXPRESSION, /* needs `read` */
    VALUE_CHOICE,
    VALUE_SPEED,
    VALUE_TEXT,
    VALUE_OBJECT, /* with the keys of `section` */
    VALUE_MAP,    /* from the user's names to entries, which are of `section` if there is one */
    VALUE_LIST,   /* of entries, likewise */
};

enum key_flag {
    KEY_REQUIRED = 1 << 0,
    KEY_PRESET = 1 << 1,       /* the default depends on other keys, and is already in the field */
    KEY_SELECTS = 1 << 2,      /* a choice, first in its table, that `only_for` refers to */
    KEY_POWER_OF_TWO = 1 << 3, /* within the range */
    KEY_ABOVE_MIN = 1 << 4,    /* `real_min` itself is refused */
    KEY_NO_DEFAULT = 1 << 5,   /* an absent object, map or list is left out, not read as empty */
    KEY_OPEN_ON_ROCE = 1 << 6, /* there it has no default, so that `read` sees only what is given */
};

enum {
    MAX_CHOICES = 32
};

struct key;

/* Stores an item in `target`, the struct that its section fills, and returns its resolved form. */
typedef cJSON *key_reader(struct reader *reader, const struct key *key, const struct item *item,
                          void *target);

struct key {
    const char *name;
    enum value_type type;
    uint32_t flags;
    const char *help;
    const char *fallback; /* the default, as a user would spell it */
    uint32_t only_for;    /* a bit for each choice that the key applies to; 0 for all */
    uint32_t tag;         /* for `read` */
    const char *excludes; /* a key that stands in for this one */

    uint64_t min, max;
    double real_min, real_max;
    const char *(*choice)(uint32_t index); /* NULL for an index that stands for nothing */
    const char *(*alias)(uint32_t index);  /* a second name for each choice */
    const char *const *prefixes;           /* of full verbs names; the last is NULL */
    const char *word;                      /* accepted in place of a number... */
    uint64_t word_value;                   /* ...and stored as this */
    const struct section *section;

    /* What only `read` would know otherwise, for the schema. A list's `min` and `max` count
     * entries. */
    const struct key *entry; /* of a list or map; without it or a section, a list holds names */
    const struct key *also;  /* another form that the value may have */

    size_t offset, size; /* of the field; a size of 0 stores nothing */
    key_reader *read;    /* where the type does not say it all */
};

#define FIELD(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)
#define SHAPE(...) (&(const struct key){.type = __VA_ARGS__})
#define TWO_ENTRIES .min = 2, .max = 2
#define ONLY(choice) (1U << (choice))
#define PREFIXES(...) .prefixes = ((const char *const[]){__VA_ARGS__, NULL})

/* Defines a `choice` function from an array of names. */
#define DEFINE_CHOICES(function, names)                                                            \
    static const char *function(uint32_t index)                                                    \
    {                                                                                              \
        return index < COUNT_OF(names) ? (names)[index] : NULL;                                    \
    }

/* Keys are read in the table's order, so each may rely on those before it. */
struct section {
    const struct key *keys;
    size_t key_count;
    const struct section *base; /* more keys, read first, that fill the start of the same struct */
    const struct section *like; /* keys of the same name there say what these accept */
    const char *shorthand;      /* a bare string stands for an object with just this key */
    bool overrides;             /* absent keys leave their fields alone: there are no defaults */
    bool (*finish)(struct reader *reader, const struct item *item, void *target);
};

#define KEYS(table) .keys = (table), .key_count = COUNT_OF(table)

/* The keys in order, those of the base first; NULL after the last. */
const struct key *section_key(const struct section *section, size_t index);
#define FOR_EACH_KEY(key, section)                                                                 \
    for (size_t index = 0; ((key) = section_key(section, index)) != NULL; index++)
/* Refuses an unknown name. Of keys that share one, it gives one that a path can lead into. */
const struct key *section_find_key(struct reader *reader, const struct section *section,
                                   const struct item *member);

cJSON *read_section(struct reader *reader, const struct section *section, const struct item *item,
                    void *target);
/* Copies the fields of the keys that `object` has. */
void section_overlay(const struct section *section, const cJSON *object, const void *from,
                     void *to);

/* Calls `read_entry` for each entry of a map or a list, as the key's type says. */
cJSON *read_entries(struct reader *reader, const struct key *key, const struct item *item,
                    key_reader *read_entry, void *target);

/* For read_entries: each entry is read by the key's section into the one `target`. */
cJSON *read_entry_as_section(struct reader *reader, const struct key *key, const struct item *item,
                             void *target);

/* What a key without `read` does. */
cJSON *read_by_type(struct reader *reader, const struct key *key, const struct item *item,
                    void *target);

#endif

#include "runner/scenario/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMPARED_BYTES = 80
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct name_entry *)a)->name, ((const struct name_entry *)b)->name);
}

static int compare_entries(const void *a, const void *b)
{
    int order = compare_names(a, b);
    if (order)
        return order;
    return ((const struct name_entry *)a)->position < ((const struct name_entry *)b)->position ? -1
                                                                                               : 1;
}

bool name_index_build(struct name_index *index, const cJSON *parent, struct arena *arena)
{
    *index = (struct name_index){arena_alloc(arena, json_count(parent), sizeof *index->entries), 0};
    if (!index->entries)
        return false;
    for (const cJSON *child = parent ? parent->child : NULL; child; child = child->next) {
        const char *name = cJSON_IsObject(parent) ? child->string : child->valuestring;
        index->entries[index->count] = (struct name_entry){name, index->count, child};
        index->count++;
    }
    qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
    return true;
}

const struct name_entry *name_index_find(const struct name_index *index, const char *name)
{
    struct name_entry wanted = {.name = name};
    if (index->count == 0)
        return NULL;
    return bsearch(&wanted, index->entries, index->count, sizeof wanted, compare_names);
}

const struct name_entry *name_index_repeat(const struct name_index *index)
{
    for (uint32_t i = 1; i < index->count; i++)
        if (compare_names(&index->entries[i - 1], &index->entries[i]) == 0)
            return &index->entries[i];
    return NULL;
}

static bool same_letter(char a, char b)
{
    return tolower((uint8_t)a) == tolower((uint8_t)b);
}

/* The letters to add, remove, change or swap, ignoring their case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, COMPARED_BYTES);
    size_t b_length = strnlen(b, COMPARED_BYTES);
    size_t rows[3][COMPARED_BYTES + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = min_u64(min_u64(above[j], row[j - 1]) + 1,
                             above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = min_u64(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    if (suggestion->count < COUNT_OF(suggestion->first))
        suggestion->first[suggestion->count] = name;
    suggestion->count++;
    if (!suggestion->wanted)
        return;
    size_t distance = edit_distance(suggestion->wanted, name);
    /* A part of a name, such as mtu for path_mtu, is as good as a slip of two letters. */
    if (strlen(suggestion->wanted) >= 3 && strstr(name, suggestion->wanted))
        distance = min_u64(distance, 2);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

void suggestion_offer_all(struct suggestion *suggestion, const struct name_index *index)
{
    for (uint32_t i = 0; i < index->count; i++)
        suggestion_offer(suggestion, index->entries[i].name);
}

struct advice suggestion_list(const struct suggestion *suggestion)
{
    struct advice list = {""};
    char *out = list.text;
    for (size_t i = 0; i < suggestion->count; i++) {
        if (i == COUNT_OF(suggestion->first) ||
            (size_t)(out - list.text) + strlen(suggestion->first[i]) + 64 > sizeof list.text) {
            stpcpy(out, "...");
            break;
        }
        if (i > 0)
            out = stpcpy(out, i + 1 == suggestion->count ? " or " : ", ");
        out = stpcpy(out, suggestion->first[i]);
    }
    return list;
}

struct advice suggestion_advice(const struct suggestion *suggestion)
{
    struct advice advice = {"there are none, so add it"};
    if (!suggestion->nearest)
        return advice;
    bool is_close = suggestion->distance <= max_u64(2, strlen(suggestion->wanted) / 3);
    if (is_close || suggestion->count > COUNT_OF(suggestion->first))
        snprintf(advice.text, sizeof advice.text, "did you mean %s?",
                 json_quote(suggestion->nearest).text);
    else
        snprintf(advice.text, sizeof advice.text, "use %.380s", suggestion_list(suggestion).text);
    return advice;
}

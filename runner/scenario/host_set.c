#include "runner/scenario/host_set.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"

enum {
    MAX_PATTERN_BYTES = 512,
    MAX_RANGE_DIGITS = 9
};

static bool refuse_unknown(struct reader *reader, const struct item *item, const char *name)
{
    const struct topology *topology = &reader->scenario->topology;
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t host = 0; host < topology->host_count; host++)
        suggestion_offer(&suggestion, topology->nodes[host].name);
    bool is_switch = topology_find(topology, name) != NO_NODE;
    return REFUSE(reader, item, "%s %s among the %" PRIu32 " hosts; %s", json_quote(name).text,
                  is_switch ? "is a switch, so it is not" : "is not", topology->host_count,
                  suggestion_advice(&suggestion).text);
}

static bool find_exact(const struct reader *reader, const char *name, uint32_t *host)
{
    *host = topology_find(&reader->scenario->topology, name);
    return topology_is_host(&reader->scenario->topology, *host);
}

bool host_find(struct reader *reader, const struct item *item, uint32_t *host)
{
    if (!cJSON_IsString(item->json))
        return REFUSE_VALUE(reader, item, "a host's name, such as \"h0\"");
    return find_exact(reader, item->json->valuestring, host) ||
           refuse_unknown(reader, item, item->json->valuestring);
}

cJSON *read_host(struct reader *reader, const struct key *key, const struct item *item,
                 void *target)
{
    uint32_t host = 0;
    if (!host_find(reader, item, &host))
        return NULL;
    scalar_store(key, target, host);
    return json_copy(reader->arena, item->json);
}

bool host_set_clear(struct reader *reader, struct host_list *set)
{
    struct scenario_document *document = reader->scenario->document;
    if (document->mark++ == 0) {
        uint32_t count = reader->scenario->topology.host_count;
        document->host_marks = arena_alloc(reader->arena, count, sizeof(uint32_t));
        document->hosts_found = arena_alloc(reader->arena, count, sizeof(uint32_t));
    }
    *set = (struct host_list){document->hosts_found, 0};
    return !reader->arena->failed;
}

bool host_set_has(const struct reader *reader, uint32_t host)
{
    return reader->scenario->document->host_marks[host] == reader->scenario->document->mark;
}

void host_set_add(struct reader *reader, struct host_list *set, uint32_t host)
{
    if (host_set_has(reader, host))
        return;
    reader->scenario->document->host_marks[host] = reader->scenario->document->mark;
    set->hosts[set->count++] = host;
}

bool host_set_keep(struct reader *reader, struct host_list *set)
{
    uint32_t *hosts = arena_alloc(reader->arena, set->count, sizeof *hosts);
    if (hosts)
        set->hosts = memcpy(hosts, set->hosts, set->count * sizeof *hosts);
    return hosts != NULL;
}

/* The first bracket that holds only numbers, dashes and commas. Any other belongs to a glob. */
static const char *find_range(const char *pattern)
{
    for (const char *open = pattern; (open = strchr(open, '[')) != NULL; open++)
        if (isdigit((uint8_t)open[1]) && open[1 + strspn(open + 1, "0123456789-,")] == ']')
            return open;
    return NULL;
}

static bool take_number(const char **text, uint32_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = (uint32_t)strtoul(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits <= MAX_RANGE_DIGITS;
}

/* As in Slurm's host lists: h[0-3,8], and node[01-16] with its zeros. */
static bool add_range(struct reader *reader, struct host_list *set, const struct item *item,
                      const char *pattern, const char *open)
{
    const char *suffix = strchr(open, ']') + 1;
    for (const char *at = open + 1; at != suffix; at++) {
        int width = (int)strspn(at, "0123456789");
        uint32_t first = 0;
        bool valid = take_number(&at, &first);
        uint32_t last = first;
        if (*at == '-') {
            at++;
            valid = take_number(&at, &last) && valid;
        }
        if (!valid || *at == '-' || last < first)
            return REFUSE(reader, item, "got %s; use a range that rises, such as h[0-3,8-11]",
                          json_quote(pattern).text);
        for (uint32_t number = first; number <= last; number++) {
            char name[MAX_PATTERN_BYTES];
            snprintf(name, sizeof name, "%.*s%0*" PRIu32 "%s", (int)(open - pattern), pattern,
                     width, number, suffix);
            if (!host_set_add_matches(reader, set, item, name))
                return false;
        }
    }
    return true;
}

static bool add_glob(struct reader *reader, struct host_list *set, const char *glob)
{
    const struct topology *topology = &reader->scenario->topology;
    size_t literal_bytes = strcspn(glob, "*?[\\");
    bool matched = false;
    for (uint32_t host = 0; host < topology->host_count; host++) {
        const char *name = topology->nodes[host].name;
        if (strncmp(glob, name, literal_bytes) == 0 && fnmatch(glob, name, 0) == 0) {
            host_set_add(reader, set, host);
            matched = true;
        }
    }
    return matched;
}

bool host_set_add_matches(struct reader *reader, struct host_list *set, const struct item *item,
                          const char *pattern)
{
    uint32_t host = 0;
    /* "*" is the default, so it has to mean all hosts whatever they are called. */
    if (strcmp(pattern, "*") != 0 && find_exact(reader, pattern, &host)) {
        host_set_add(reader, set, host);
        return true;
    }
    if (strlen(pattern) >= MAX_PATTERN_BYTES)
        return REFUSE(reader, item, "%s is too long; split it up", json_quote(pattern).text);
    const char *range = find_range(pattern);
    if (range)
        return add_range(reader, set, item, pattern, range);
    return add_glob(reader, set, pattern) || refuse_unknown(reader, item, pattern);
}

static cJSON *read_host_pattern(struct reader *reader, const struct key *key,
                                const struct item *item, void *target)
{
    (void)key;
    if (!cJSON_IsString(item->json))
        return REFUSE_VALUE(reader, item, "host names, globs or ranges, such as \"h[0-63]\"");
    if (!host_set_add_matches(reader, target, item, item->json->valuestring))
        return NULL;
    return json_copy(reader->arena, item->json);
}

cJSON *read_host_patterns(struct reader *reader, const struct key *key, const struct item *item,
                          struct host_list *set)
{
    if (cJSON_IsArray(item->json))
        return read_entries(reader, key, item, read_host_pattern, set);
    cJSON *list = json_new(reader->arena, cJSON_Array);
    return json_append(list, NULL, read_host_pattern(reader, key, item, set)) ? list : NULL;
}

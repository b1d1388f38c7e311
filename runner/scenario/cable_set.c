#include "runner/scenario/cable_set.h"

#include <fnmatch.h>
#include <string.h>

#include "runner/scenario/quantity.h"

/* Cuts a final [NUMBER] off the name. Any other bracket belongs to a glob. */
static bool split_port(struct reader *reader, const struct item *item, char *name, uint8_t *port)
{
    char *open = strrchr(name, '[');
    size_t digits = open ? strspn(open + 1, "0123456789") : 0;
    if (digits == 0 || strcmp(open + 1 + digits, "]") != 0)
        return true;
    *open = open[1 + digits] = '\0';
    uint64_t number = 0;
    if (!quantity_parse(open + 1, DIMENSION_NONE, &number) || number < 1 ||
        number > MAX_SWITCH_PORTS)
        return REFUSE(reader, item, "got %s; use a port from 1 to %d",
                      json_describe(item->json).text, MAX_SWITCH_PORTS);
    *port = (uint8_t)number;
    return true;
}

static bool mark_nodes(const struct topology *topology, const char *pattern, bool *nodes)
{
    uint32_t named = topology_find(topology, pattern);
    if (named != NO_NODE) {
        nodes[named] = true;
        return true;
    }
    bool any = false;
    for (uint32_t node = 0; node < topology_node_count(topology); node++) {
        nodes[node] = fnmatch(pattern, topology->nodes[node].name, 0) == 0;
        any |= nodes[node];
    }
    return any;
}

bool read_end_pattern(struct reader *reader, const struct item *item, struct end_pattern *end)
{
    const struct topology *topology = &reader->scenario->topology;
    if (!cJSON_IsString(item->json))
        return REFUSE_VALUE(reader, item, "a node's name, a glob, or NODE[PORT]");
    char *name = arena_copy_text(reader->arena, item->json->valuestring);
    *end = (struct end_pattern){
        .nodes = arena_alloc(reader->arena, topology_node_count(topology), sizeof(bool))};
    if (!name || !end->nodes ||
        (topology_find(topology, name) == NO_NODE && !split_port(reader, item, name, &end->port)))
        return false;
    if (mark_nodes(topology, name, end->nodes))
        return true;
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t node = topology_node_count(topology); node-- > 0;)
        suggestion_offer(&suggestion, topology->nodes[node].name);
    return REFUSE(reader, item, "no host or switch matches %s; %s", json_quote(name).text,
                  suggestion_advice(&suggestion).text);
}

bool read_cable_ends(struct reader *reader, const struct item *item, struct end_pattern ends[2])
{
    if (!cJSON_IsArray(item->json) || json_count(item->json) != 2) {
        reader_report(reader, item, "got %s; use two ends, such as [\"leaf0\", \"spine1\"]",
                      json_describe(item->json).text);
        return false;
    }
    struct item first = item_first(item);
    struct item second = item_next(&first);
    return read_end_pattern(reader, &first, &ends[0]) &&
           read_end_pattern(reader, &second, &ends[1]);
}

static bool end_matches(const struct end_pattern *pattern, struct cable_end end)
{
    return pattern->nodes[end.node] && (!pattern->port || pattern->port == end.port);
}

static bool cable_matches(const struct end_pattern ends[2], const struct cable *cable)
{
    return (end_matches(&ends[0], cable->ends[0]) && end_matches(&ends[1], cable->ends[1])) ||
           (end_matches(&ends[0], cable->ends[1]) && end_matches(&ends[1], cable->ends[0]));
}

bool read_cables_among(struct reader *reader, const struct item *item, const struct cable *cables,
                       uint32_t cable_count, struct cable_set *set)
{
    struct end_pattern ends[2];
    *set = (struct cable_set){0};
    if (!read_cable_ends(reader, item, ends))
        return false;
    uint32_t matches = 0;
    for (uint32_t i = 0; i < cable_count; i++)
        matches += cable_matches(ends, &cables[i]);
    if (matches == 0)
        return REFUSE(reader, item, "no cable joins %s to %s; name two ends that one does join",
                      json_describe(item->json->child).text,
                      json_describe(item->json->child->next).text);
    set->cables = arena_alloc(reader->arena, matches, sizeof *set->cables);
    for (uint32_t i = 0; set->cables && i < cable_count; i++)
        if (cable_matches(ends, &cables[i]))
            set->cables[set->count++] = i;
    return set->cables != NULL;
}

bool read_cable_set(struct reader *reader, const struct item *item, struct cable_set *set)
{
    const struct topology *topology = &reader->scenario->topology;
    return read_cables_among(reader, item, topology->cables, topology->cable_count, set);
}

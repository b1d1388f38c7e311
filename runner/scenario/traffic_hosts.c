/* The hosts of a traffic entry: named, or so many of those that earlier entries left free. */
#include <inttypes.h>
#include <stdlib.h>

#include "model/random.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/section_traffic.h"

static cJSON *read_pair(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    (void)key;
    struct traffic_description *traffic = target;
    if (!cJSON_IsArray(item->json) || json_count(item->json) != 2)
        return REFUSE_VALUE(reader, item, "a list of two hosts, as in [[\"h0\", \"h1\"]]");
    struct host_pair *pair = &traffic->pairs[traffic->pair_count++];
    struct item from = item_first(item);
    struct item to = item_next(&from);
    if (!host_find(reader, &from, &pair->from) || !host_find(reader, &to, &pair->to))
        return NULL;
    if (pair->from == pair->to)
        return REFUSE(reader, item, "%s would send to itself; use two different hosts",
                      json_describe(from.json).text);
    return json_copy(reader->arena, item->json);
}

cJSON *read_pairs(struct reader *reader, const struct key *key, const struct item *item,
                  void *target)
{
    struct traffic_description *traffic = target;
    if (!item->json->child)
        return REFUSE_VALUE(reader, item, "at least one pair, such as [[\"h0\", \"h1\"]]");
    traffic->pairs = arena_alloc(reader->arena, json_count(item->json), sizeof *traffic->pairs);
    return traffic->pairs ? read_entries(reader, key, item, read_pair, traffic) : NULL;
}

static bool *used_hosts(struct reader *reader)
{
    struct scenario_document *document = reader->scenario->document;
    if (!document->host_is_used)
        document->host_is_used =
            arena_alloc(reader->arena, reader->scenario->topology.host_count, sizeof(bool));
    return document->host_is_used;
}

/* A host's name comes first, should it look like a number. */
static bool is_host_count(const struct reader *reader, const cJSON *json, uint64_t *count)
{
    if (cJSON_IsNumber(json))
        return quantity_parse(json_describe(json).text, DIMENSION_NONE, count);
    return cJSON_IsString(json) &&
           topology_find(&reader->scenario->topology, json->valuestring) == NO_NODE &&
           quantity_parse(json->valuestring, DIMENSION_NONE, count);
}

static bool add_free_hosts(struct reader *reader, struct host_list *set)
{
    const bool *is_used = used_hosts(reader);
    for (uint32_t host = 0; is_used && host < reader->scenario->topology.host_count; host++)
        if (!is_used[host])
            host_set_add(reader, set, host);
    return is_used != NULL;
}

static bool shuffle(struct reader *reader, struct host_list list, uint64_t random_key)
{
    gsl_rng *random = random_stream(reader->arena, random_key);
    for (uint32_t i = 0; random && i + 1 < list.count; i++) {
        uint32_t *other = &list.hosts[i + random_below(random, list.count - i)];
        uint32_t host = list.hosts[i];
        list.hosts[i] = *other;
        *other = host;
    }
    return random != NULL;
}

/* Chooses among all but the entry's hub and servers, which are skipped wherever they match. */
static cJSON *choose_hosts(struct reader *reader, const struct key *key, const struct item *item,
                           const struct traffic_description *traffic, struct host_list *chosen)
{
    struct host_list set;
    if (!host_set_clear(reader, &set))
        return NULL;
    if (traffic_is_among(traffic, HUB_PATTERNS))
        host_set_add(reader, &set, traffic->hub);
    for (uint32_t i = 0; i < traffic->servers.count; i++)
        host_set_add(reader, &set, traffic->servers.hosts[i]);
    uint32_t skipped = set.count;
    uint64_t wanted = 0;
    bool is_count = is_host_count(reader, item->json, &wanted);
    if (is_count && !add_free_hosts(reader, &set))
        return NULL;
    cJSON *resolved = is_count ? json_integer(reader->arena, wanted)
                               : read_host_patterns(reader, key, item, &set);
    if (!resolved)
        return NULL;
    *chosen = (struct host_list){set.hosts + skipped, set.count - skipped};
    if (wanted > chosen->count)
        return REFUSE(reader, item,
                      "got %" PRIu64 ", but only %" PRIu32 " of the %" PRIu32
                      " hosts are not yet used; use fewer, or name hosts to share them",
                      wanted, chosen->count, reader->scenario->topology.host_count);
    uint64_t random_key = random_key_with_text(reader->scenario->seed, key->name);
    if (traffic->placement == PLACEMENT_RANDOM &&
        !shuffle(reader, *chosen, random_key_with_text(random_key, traffic->name)))
        return NULL;
    if (is_count)
        chosen->count = (uint32_t)wanted;
    return host_set_keep(reader, chosen) ? resolved : NULL;
}

cJSON *read_servers(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = choose_hosts(reader, key, item, traffic, &traffic->servers);
    if (resolved && !traffic->servers.count)
        return REFUSE_VALUE(reader, item, "at least one host");
    return resolved;
}

cJSON *read_traffic_hosts(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = choose_hosts(reader, key, item, traffic, &traffic->hosts);
    if (!resolved)
        return NULL;
    if (traffic->servers.count && !traffic->hosts.count)
        return REFUSE_VALUE(reader, item, "at least one client that is not among the servers");
    if (traffic->hosts.count + traffic->servers.count + traffic_is_among(traffic, HUB_PATTERNS) < 2)
        return REFUSE(reader, item,
                      "got %s; use at least two different hosts in all, as none can send to itself",
                      json_describe(item->json).text);
    return resolved;
}

cJSON *read_shift(struct reader *reader, const struct key *key, const struct item *item,
                  void *target)
{
    (void)key;
    struct traffic_description *traffic = target;
    struct json_text described = json_describe(item->json);
    const char *text = cJSON_IsString(item->json) ? item->json->valuestring : described.text;
    bool is_negative = *text == '-';
    uint64_t distance = 0;
    uint32_t count = traffic->hosts.count;
    if (!quantity_parse(text + is_negative, DIMENSION_NONE, &distance))
        return REFUSE_VALUE(reader, item, "a whole number, which may be negative");
    uint32_t by = (uint32_t)(distance % count);
    if (by == 0)
        return REFUSE(reader, item,
                      "got %s, so each of the %" PRIu32
                      " hosts would send to itself; use 1 to %" PRIu32,
                      described.text, count, count - 1);
    traffic->shift_by = is_negative ? count - by : by;
    return json_integer(reader->arena, traffic->shift_by);
}

static int compare_hosts(const void *left, const void *right)
{
    return (*(const uint32_t *)left > *(const uint32_t *)right) -
           (*(const uint32_t *)left < *(const uint32_t *)right);
}

bool list_members(struct reader *reader, struct traffic_description *traffic)
{
    struct host_list *set = &traffic->members;
    bool *is_used = used_hosts(reader);
    if (!is_used || !host_set_clear(reader, set))
        return false;
    for (uint32_t i = 0; i < traffic->hosts.count; i++)
        host_set_add(reader, set, traffic->hosts.hosts[i]);
    for (uint32_t i = 0; i < traffic->servers.count; i++)
        host_set_add(reader, set, traffic->servers.hosts[i]);
    for (uint32_t i = 0; i < traffic->pair_count; i++) {
        host_set_add(reader, set, traffic->pairs[i].from);
        host_set_add(reader, set, traffic->pairs[i].to);
    }
    if (traffic_is_among(traffic, HUB_PATTERNS))
        host_set_add(reader, set, traffic->hub);
    for (uint32_t i = 0; i < set->count; i++)
        is_used[set->hosts[i]] = true;
    qsort(set->hosts, set->count, sizeof *set->hosts, compare_hosts);
    return host_set_keep(reader, set);
}

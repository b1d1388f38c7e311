/* `traffic`: who sends what to whom. */
#include <inttypes.h>
#include <math.h>

#include "model/time.h"
#include "model/wire/packet.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/sections.h"

#define MAX_CONNECTIONS (1 << 24)
#define USUAL_SIZE_BYTES (64 << 10)
#define TRAFFIC(member) FIELD(struct traffic_description, member)

static const char *const patterns[] = {
    [PATTERN_PAIRS] = "pairs",     [PATTERN_PERMUTATION] = "permutation",
    [PATTERN_SHIFT] = "shift",     [PATTERN_INCAST] = "incast",
    [PATTERN_OUTCAST] = "outcast", [PATTERN_ALL_TO_ALL] = "all_to_all",
    [PATTERN_UNIFORM] = "uniform",
};
static const char *const ops[] = {[TRAFFIC_WRITE] = "write",
                                  [TRAFFIC_READ] = "read",
                                  [TRAFFIC_SEND] = "send",
                                  [TRAFFIC_FETCH_ADD] = "fetch_add"};
static const char *const verbs_ops[] = {[TRAFFIC_WRITE] = "RDMA_WRITE",
                                        [TRAFFIC_READ] = "RDMA_READ",
                                        [TRAFFIC_SEND] = "SEND",
                                        [TRAFFIC_FETCH_ADD] = "ATOMIC_FETCH_AND_ADD"};

DEFINE_CHOICES(pattern_name, patterns)
DEFINE_CHOICES(op_name, ops)
DEFINE_CHOICES(verbs_op_name, verbs_ops)

static bool has_hub(const struct traffic_description *traffic)
{
    return traffic->pattern == PATTERN_INCAST || traffic->pattern == PATTERN_OUTCAST;
}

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

static cJSON *read_pairs(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct traffic_description *traffic = target;
    if (!item->json->child)
        return REFUSE_VALUE(reader, item, "at least one pair, such as [[\"h0\", \"h1\"]]");
    traffic->pairs = arena_alloc(reader->arena, json_count(item->json), sizeof *traffic->pairs);
    return traffic->pairs ? read_entries(reader, key, item, read_pair, traffic) : NULL;
}

static cJSON *read_traffic_hosts(struct reader *reader, const struct key *key,
                                 const struct item *item, void *target)
{
    struct traffic_description *traffic = target;
    struct host_list set;
    if (!host_set_clear(reader, &set))
        return NULL;
    /* Being in the set already, the hub is skipped wherever a pattern matches it. */
    uint32_t hubs = has_hub(traffic);
    if (hubs)
        host_set_add(reader, &set, traffic->hub);
    cJSON *resolved = read_host_patterns(reader, key, item, &set);
    if (!resolved || !host_set_keep(reader, &set))
        return NULL;
    if (set.count < 2)
        return REFUSE(reader, item,
                      "got %s; use at least two different hosts in all, as none can send to itself",
                      json_describe(item->json).text);
    traffic->hosts = (struct host_list){set.hosts + hubs, set.count - hubs};
    return resolved;
}

static cJSON *read_shift(struct reader *reader, const struct key *key, const struct item *item,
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

static cJSON *read_op(struct reader *reader, const struct key *key, const struct item *item,
                      void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    traffic->size_bytes = traffic->op == TRAFFIC_FETCH_ADD ? sizeof(uint64_t) : USUAL_SIZE_BYTES;
    return resolved;
}

static cJSON *read_size(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    const struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (resolved && traffic->op == TRAFFIC_FETCH_ADD && traffic->size_bytes != sizeof(uint64_t))
        return REFUSE_VALUE(reader, item, "8, the size of every atomic");
    return resolved;
}

static cJSON *read_traffic_connection(struct reader *reader, const struct key *key,
                                      const struct item *item, void *target)
{
    (void)key;
    struct traffic_description *traffic = target;
    struct host_list set;
    if (!host_set_clear(reader, &set))
        return NULL;
    for (uint32_t i = 0; i < traffic->hosts.count; i++)
        host_set_add(reader, &set, traffic->hosts.hosts[i]);
    for (uint32_t i = 0; i < traffic->pair_count; i++) {
        host_set_add(reader, &set, traffic->pairs[i].from);
        host_set_add(reader, &set, traffic->pairs[i].to);
    }
    if (has_hub(traffic))
        host_set_add(reader, &set, traffic->hub);
    if (!host_set_keep(reader, &set))
        return NULL;
    return read_connection(reader, item, set, traffic);
}

/* With a duration this is the mean, and a little high, as it counts one header for each message. */
static double uniform_message_count(const struct scenario *scenario,
                                    const struct traffic_description *traffic)
{
    if (traffic->count)
        return (double)traffic->count * traffic->hosts.count;
    const struct topology *topology = &scenario->topology;
    double gbps = 0;
    for (uint32_t i = 0; i < traffic->hosts.count; i++) {
        uint32_t cable = topology->nodes[traffic->hosts.hosts[i]].ports[1].cable;
        gbps += cable_gbps(&topology->cables[cable].settings);
    }
    double duration_ns = (double)min_u64(traffic->duration_ps, scenario->time_limit_ps) / PS_PER_NS;
    return ceil(traffic->load * gbps * duration_ns / 8 /
                (double)(traffic->size_bytes + WIRE_BARE_BYTES));
}

static bool count_connections(struct reader *reader, const struct item *item, void *target)
{
    const struct traffic_description *traffic = target;
    double count = traffic->pattern == PATTERN_PAIRS ? traffic->pair_count : traffic->hosts.count;
    if (traffic->pattern == PATTERN_ALL_TO_ALL || traffic->pattern == PATTERN_UNIFORM)
        count *= count - 1;
    count *= traffic->qps;
    /* These are made on first use. */
    if (traffic->pattern == PATTERN_UNIFORM)
        count = fmin(count, uniform_message_count(reader->scenario, traffic));
    uint64_t *total = &reader->scenario->document->connection_count;
    *total += (uint64_t)count;
    if (*total <= MAX_CONNECTIONS)
        return true;
    return REFUSE(reader, item,
                  "this makes %" PRIu64 " connections in all, and the limit is %d; use fewer hosts "
                  "or qps",
                  *total, MAX_CONNECTIONS);
}

static const struct key traffic_keys[] = {
    {"pattern", VALUE_CHOICE, KEY_REQUIRED | KEY_SELECTS, .help = "who sends to whom",
     .choice = pattern_name, TRAFFIC(pattern)},
    {"pairs", VALUE_LIST, KEY_REQUIRED, .help = "the flows, each [FROM, TO]",
     .only_for = ONLY(PATTERN_PAIRS), .read = read_pairs},
    {"to", VALUE_TEXT, KEY_REQUIRED, .help = "the host that the others send to",
     .only_for = ONLY(PATTERN_INCAST), TRAFFIC(hub), .read = read_host},
    {"from", VALUE_TEXT, KEY_REQUIRED, .help = "the host that sends to the others",
     .only_for = ONLY(PATTERN_OUTCAST), TRAFFIC(hub), .read = read_host},
    {"hosts", VALUE_LIST, .help = "the hosts that take part, as names, globs or ranges",
     .fallback = "*", .only_for = ~ONLY(PATTERN_PAIRS), .read = read_traffic_hosts},
    {"by", VALUE_INTEGER, KEY_REQUIRED, .help = "how far along the hosts each one sends",
     .only_for = ONLY(PATTERN_SHIFT), .read = read_shift},
    {"load", VALUE_REAL, KEY_REQUIRED | KEY_ABOVE_MIN,
     .help = "the share of its link each host asks for", .only_for = ONLY(PATTERN_UNIFORM),
     .real_max = 1, TRAFFIC(load)},
    {"op", VALUE_CHOICE, .help = "the operation", .fallback = "write", .choice = op_name,
     .alias = verbs_op_name, PREFIXES("IBV_WR_"), TRAFFIC(op), .read = read_op},
    {"size", VALUE_SIZE, KEY_PRESET, .help = "the payload of each message",
     .max = WIRE_MAX_MESSAGE_BYTES, TRAFFIC(size_bytes), .read = read_size},
    {"count", VALUE_INTEGER, .help = "the messages of each flow", .fallback = "1",
     .excludes = "duration", .min = 1, .max = UINT64_C(1000000000000), TRAFFIC(count)},
    {"duration", VALUE_TIME, .help = "how long to keep posting", .min = 1, .max = TIME_MAX_PS,
     TRAFFIC(duration_ps)},
    {"depth", VALUE_INTEGER, .help = "the messages outstanding on each QP", .fallback = "16",
     .min = 1, .max = MAX_QUEUE_DEPTH, TRAFFIC(depth)},
    {"qps", VALUE_INTEGER, .help = "the QPs of each flow", .fallback = "1", .min = 1,
     .max = MAX_CONNECTIONS, TRAFFIC(qps)},
    {"start", VALUE_TIME, .help = "when posting starts", .fallback = "0", .max = TIME_MAX_PS,
     TRAFFIC(start_ps)},
    {"background", VALUE_BOOLEAN, .help = "whether the run may end before it does",
     .fallback = "false", TRAFFIC(background)},
    {"connection", VALUE_OBJECT, .help = "the attributes of its connections",
     .section = &connection_section, .read = read_traffic_connection},
};
const struct section traffic_section = {KEYS(traffic_keys), .finish = count_connections};

static cJSON *read_traffic_entry(struct reader *reader, const struct key *key,
                                 const struct item *item, void *target)
{
    struct scenario *scenario = target;
    struct traffic_description *traffic = &scenario->traffic[scenario->traffic_count++];
    traffic->name = item->name;
    return read_section(reader, key->section, item, traffic);
}

cJSON *read_traffic(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    struct scenario *scenario = target;
    scenario->traffic =
        arena_alloc(reader->arena, json_count(item->json), sizeof *scenario->traffic);
    if (!scenario->traffic)
        return NULL;
    cJSON *resolved = read_entries(reader, key, item, read_traffic_entry, scenario);
    if (!name_index_build(&scenario->document->traffic_names, resolved, reader->arena))
        return NULL;
    return resolved;
}

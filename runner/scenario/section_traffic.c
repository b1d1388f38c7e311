/* `traffic`: who sends what to whom. */
#include "runner/scenario/section_traffic.h"

#include <inttypes.h>
#include <math.h>

#include "model/time.h"
#include "model/wire/packet.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/section_ipoib.h"
#include "runner/scenario/traffic_rates.h"

#define MAX_CONNECTIONS (1 << 24)
#define MAX_COUNT UINT64_C(1000000000000)
#define MAX_COLLECTIVE_BYTES (UINT64_C(1) << 40)
#define TRAFFIC(member) FIELD(struct traffic_description, member)

enum {
    USUAL_SIZE_BYTES = 64 << 10,
    USUAL_DEPTH = 16,
    MAX_INLINE_BYTES = 1024,
    MAX_THREADS = 1024,
    MAX_WINDOW_BYTES = 1 << 30, /* TCP's own */
    PERFTEST = 1 << PATTERN_PERFTEST,
    IPOIB = 1 << PATTERN_IPOIB,
};

static const char *const patterns[] = {
    [PATTERN_PAIRS] = "pairs",
    [PATTERN_PERMUTATION] = "permutation",
    [PATTERN_SHIFT] = "shift",
    [PATTERN_INCAST] = "incast",
    [PATTERN_OUTCAST] = "outcast",
    [PATTERN_ALL_TO_ALL] = "all_to_all",
    [PATTERN_UNIFORM] = "uniform",
    [PATTERN_PERFTEST] = "perftest",
    [PATTERN_RPC] = "rpc",
    [PATTERN_STORAGE] = "storage",
    [PATTERN_ALLREDUCE] = "allreduce",
    [PATTERN_ALLGATHER] = "allgather",
    [PATTERN_REDUCE_SCATTER] = "reduce_scatter",
    [PATTERN_BROADCAST] = "broadcast",
    [PATTERN_IPOIB] = "ipoib",
};
static const char *const ops[] = {[TRAFFIC_WRITE] = "write",
                                  [TRAFFIC_READ] = "read",
                                  [TRAFFIC_SEND] = "send",
                                  [TRAFFIC_FETCH_ADD] = "fetch_add"};
static const char *const verbs_ops[] = {[TRAFFIC_WRITE] = "RDMA_WRITE",
                                        [TRAFFIC_READ] = "RDMA_READ",
                                        [TRAFFIC_SEND] = "SEND",
                                        [TRAFFIC_FETCH_ADD] = "ATOMIC_FETCH_AND_ADD"};
static const char *const storage_ops[] = {[TRAFFIC_WRITE] = "write", [TRAFFIC_READ] = "read"};
static const char *const tests[] = {
    [TEST_WRITE_BW] = "ib_write_bw",   [TEST_READ_BW] = "ib_read_bw",
    [TEST_SEND_BW] = "ib_send_bw",     [TEST_ATOMIC_BW] = "ib_atomic_bw",
    [TEST_WRITE_LAT] = "ib_write_lat", [TEST_READ_LAT] = "ib_read_lat",
    [TEST_SEND_LAT] = "ib_send_lat",   [TEST_ATOMIC_LAT] = "ib_atomic_lat",
};
static const char *const algorithms[] = {[ALGORITHM_RING] = "ring",
                                         [ALGORITHM_TREE] = "tree",
                                         [ALGORITHM_RECURSIVE_DOUBLING] = "recursive_doubling"};
static const char *const placements[] = {
    [PLACEMENT_PACKED] = "packed", [PLACEMENT_RANDOM] = "random"};

DEFINE_CHOICES(pattern_name, patterns)
DEFINE_CHOICES(op_name, ops)
DEFINE_CHOICES(verbs_op_name, verbs_ops)
DEFINE_CHOICES(storage_op_name, storage_ops)
DEFINE_CHOICES(test_name, tests)
DEFINE_CHOICES(algorithm_name, algorithms)
DEFINE_CHOICES(placement_name, placements)

static cJSON *read_pattern(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (traffic_is_among(traffic, CALL_PATTERNS))
        traffic->op = TRAFFIC_SEND;
    if (traffic->pattern == PATTERN_RPC)
        traffic->reply_bytes = USUAL_SIZE_BYTES;
    if (resolved && traffic->pattern == PATTERN_IPOIB && !begin_ipoib(reader, item, traffic))
        return NULL;
    return resolved;
}

/* The tool's defaults, as far as the test alone settles them. */
static cJSON *read_test(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    bool is_latency = traffic_is_latency_test(traffic);
    traffic->op = (enum traffic_op)(traffic->test % TEST_WRITE_LAT);
    if (traffic->op == TRAFFIC_FETCH_ADD)
        traffic->size_bytes = sizeof(uint64_t);
    else if (is_latency)
        traffic->size_bytes = 2;
    traffic->count = traffic->test == TEST_WRITE_BW ? 5000 : 1000;
    traffic->depth = is_latency ? 1 : 128;
    return resolved;
}

static cJSON *read_algorithm(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    const struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    bool is_broadcast = traffic->pattern == PATTERN_BROADCAST;
    if (traffic->algorithm == ALGORITHM_TREE && !is_broadcast &&
        traffic->pattern != PATTERN_ALLREDUCE)
        return REFUSE_VALUE(reader, item,
                            "ring or recursive_doubling, as a tree would take every rank's part "
                            "through its root");
    if (traffic->algorithm == ALGORITHM_RECURSIVE_DOUBLING && is_broadcast)
        return REFUSE_VALUE(reader, item, "ring or tree, as a broadcast has nothing to exchange");
    return resolved;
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
    struct traffic_description *traffic = target;
    cJSON *resolved = key->section ? read_sizes(reader, key, item, target, &traffic->sizes)
                                   : read_by_type(reader, key, item, target);
    if (resolved && traffic->op == TRAFFIC_FETCH_ADD &&
        (traffic->sizes || traffic->size_bytes != sizeof(uint64_t)))
        return REFUSE_VALUE(reader, item, "8, the size of every atomic");
    return resolved;
}

static cJSON *read_reply_size(struct reader *reader, const struct key *key, const struct item *item,
                              void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = read_sizes(reader, key, item, target, &traffic->reply_sizes);
    uint64_t largest =
        traffic->reply_sizes ? traffic->reply_sizes->max_bytes : traffic->reply_bytes;
    if (resolved && traffic->pattern == PATTERN_STORAGE && largest > WIRE_MAX_MESSAGE_BYTES / 2)
        return REFUSE_VALUE(reader, item, "at most 1GiB, as a size or a distribution's max");
    return resolved;
}

/* A number in a second, or else a rate of payload. */
static cJSON *read_rate(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct traffic_description *traffic = target;
    const char *text = cJSON_GetStringValue(item->json);
    uint64_t bits_per_second = 0;
    if (!text || !quantity_parse(text, DIMENSION_RATE, &bits_per_second) || !bits_per_second) {
        cJSON *resolved = read_by_type(reader, key, item, target);
        return resolved ? resolved
                        : REFUSE_VALUE(reader, item,
                                       "arrivals in a second, above 0 and up to 1e10, or a rate of "
                                       "payload such as \"10Gb/s\"");
    }
    traffic->offered_gbps = (double)bits_per_second / 1e9;
    if (traffic_mean_gap_ps(reader->scenario, traffic, 0) < (double)PS_PER_S / key->real_max)
        return REFUSE_VALUE(reader, item,
                            "a lower rate or a larger size, for at most 1e10 arrivals in a second");
    return json_string(reader->arena, quantity_text(bits_per_second, DIMENSION_RATE).text);
}

/* Enough chunks to fill the pipeline, but none so small that posting them would be the limit. */
static uint64_t usual_chunk_bytes(const struct traffic_description *traffic)
{
    bool goes_round = traffic->algorithm == ALGORITHM_RING && traffic->pattern != PATTERN_BROADCAST;
    uint64_t pieces = traffic->algorithm == ALGORITHM_RING ? 4 * traffic->hosts.count : 256;
    uint64_t packets = divide_up(traffic->size_bytes, pieces * WIRE_MAX_MTU_BYTES);
    return min_u64(max_u64(packets, 4), goes_round ? 64 : 32) * WIRE_MAX_MTU_BYTES;
}

static uint32_t usual_perftest_cq_mod(const struct traffic_description *traffic)
{
    if (traffic_is_latency_test(traffic) && traffic->test != TEST_SEND_LAT)
        return 1;
    if (traffic->post_list > 1)
        return traffic->post_list;
    bool is_kept = traffic->uses_events || traffic->connection.usual.type == IBTWIN_QPT_UD;
    return traffic->size_bytes <= 8192 || is_kept ? (uint32_t)min_u64(100, traffic->depth) : 1;
}

/* The keys before `connection` and its type settle the defaults of those after it. */
static cJSON *read_traffic_connection(struct reader *reader, const struct key *key,
                                      const struct item *item, void *target)
{
    struct traffic_description *traffic = target;
    if (traffic->pattern == PATTERN_IPOIB)
        return read_ipoib_connection(reader, key, item, target);
    if (!list_members(reader, traffic))
        return NULL;
    cJSON *resolved = read_connection(reader, item, traffic->members, traffic);
    if (traffic_is_collective(traffic))
        traffic->chunk_bytes = usual_chunk_bytes(traffic);
    if (traffic->pattern != PATTERN_PERFTEST)
        return resolved;
    traffic->cq_mod = usual_perftest_cq_mod(traffic);
    if (traffic->test == TEST_WRITE_LAT)
        traffic->inline_bytes = 220;
    if (traffic->test == TEST_SEND_LAT)
        traffic->inline_bytes = traffic->connection.usual.type == IBTWIN_QPT_UD ? 188 : 236;
    return resolved;
}

static cJSON *read_inline(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    const struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (resolved && traffic->inline_bytes && traffic_fetches(traffic))
        return REFUSE_VALUE(reader, item, "0, as Reads and atomics have no data to put inline");
    return resolved;
}

static cJSON *read_events(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    const struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (traffic->uses_events && traffic->test == TEST_WRITE_LAT)
        return REFUSE_VALUE(reader, item,
                            "false, as ib_write_lat spins on memory; or the test ib_send_lat");
    return resolved;
}

/* `post_list` and `cq_mod`. */
static cJSON *read_batch(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    bool is_cq_mod = key->offset == offsetof(struct traffic_description, cq_mod);
    uint32_t *batch = is_cq_mod ? &traffic->cq_mod : &traffic->post_list;
    if (is_cq_mod && traffic->pattern == PATTERN_PERFTEST && *batch > traffic->depth) {
        *batch = traffic->depth;
        resolved = json_integer(reader->arena, *batch);
    }
    if (!resolved || *batch == 1)
        return resolved;
    if (traffic_is_open_loop(traffic))
        return REFUSE_VALUE(reader, item, "1, as an open loop takes each message by itself");
    if (traffic_is_latency_test(traffic) && !(is_cq_mod && traffic->test == TEST_SEND_LAT))
        return REFUSE_VALUE(reader, item, "1, as this test waits for each message");
    if (*batch > traffic->depth)
        return REFUSE(reader, item, "got %" PRIu32 "; use at most %" PRIu32 ", or raise depth",
                      *batch, traffic->depth);
    return resolved;
}

static cJSON *read_qps(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    const struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (resolved && traffic->qps > 1 && traffic_is_latency_test(traffic))
        return REFUSE_VALUE(reader, item, "1, as a latency test has one message in flight");
    return resolved;
}

/* With a duration this is the mean. */
static double uniform_message_count(const struct scenario *scenario,
                                    const struct traffic_description *traffic)
{
    if (traffic->count)
        return (double)traffic->count * traffic->hosts.count;
    double duration_ps = (double)min_u64(traffic->duration_ps, scenario->time_limit_ps);
    double count = 0;
    for (uint32_t i = 0; i < traffic->hosts.count; i++)
        count += duration_ps / traffic_mean_gap_ps(scenario, traffic, traffic->hosts.hosts[i]);
    return ceil(count);
}

/* For a collective it may be a little high. */
static double flow_count(const struct traffic_description *traffic)
{
    double hosts = traffic->hosts.count;
    if (traffic_is_among(traffic, PAIRED_PATTERNS))
        return traffic->pair_count;
    if (traffic->pattern == PATTERN_ALL_TO_ALL || traffic->pattern == PATTERN_UNIFORM)
        return hosts * (hosts - 1);
    if (traffic_is_among(traffic, CALL_PATTERNS))
        return hosts * traffic->servers.count;
    if (traffic->algorithm == ALGORITHM_RECURSIVE_DOUBLING)
        return hosts * ceil(log2(hosts));
    return traffic->algorithm == ALGORITHM_TREE ? 4 * hosts : hosts;
}

/* Those of other patterns exist from the start, and are counted when the run is built. */
static bool check_uniform_qps(struct reader *reader, const struct item *item,
                              const struct traffic_description *traffic, double connections)
{
    double each = ceil(2 * connections / traffic->hosts.count);
    for (uint32_t i = 0; i < traffic->hosts.count; i++) {
        uint32_t host = traffic->hosts.hosts[i];
        uint64_t most = reader->scenario->hosts[host].hca->max_qp;
        if (each > (double)most)
            return REFUSE(reader, item,
                          "may need %.0f QPs at %s, whose adapter has %" PRIu64
                          "; use fewer qps or hosts, or raise hca.max_qp",
                          each, json_quote(reader->scenario->topology.nodes[host].name).text, most);
    }
    return true;
}

static bool finish_entry(struct reader *reader, const struct item *item, void *target)
{
    struct traffic_description *traffic = target;
    if (traffic->duration_ps)
        traffic->count = 0;
    /* Its flows share QPs, which are counted as they are made. */
    if (traffic->pattern == PATTERN_IPOIB)
        return true;
    double count = flow_count(traffic) * traffic->qps;
    if (traffic->pattern == PATTERN_UNIFORM) {
        struct item load = item_member(item, "load");
        if (!traffic_is_open_loop(traffic))
            return REFUSE(reader, &load, "missing; add a number above 0 up to 1, or a rate");
        /* Its connections are made on first use. */
        count = fmin(count, uniform_message_count(reader->scenario, traffic));
    }
    uint64_t *total = &reader->scenario->document->connection_count;
    traffic->most_connections = (uint64_t)count;
    *total += traffic->most_connections;
    if (*total <= MAX_CONNECTIONS)
        return traffic->pattern != PATTERN_UNIFORM ||
               check_uniform_qps(reader, item, traffic, count);
    return REFUSE(reader, item,
                  "this makes %" PRIu64 " connections in all, and the limit is %d; use fewer hosts "
                  "or qps",
                  *total, MAX_CONNECTIONS);
}

#define COUNT_KEY .excludes = "duration", .min = 1, .max = MAX_COUNT, TRAFFIC(count)
#define TIMEOUT_KEY .only_for = IPOIB, .min = PS_PER_US, .max = 120 * PS_PER_S
#define BATCH_KEY .only_for = PLAIN_PATTERNS | PERFTEST, .min = 1, .max = MAX_QUEUE_DEPTH

static const struct key name_or_count = {.type = VALUE_TEXT,
                                         .also = SHAPE(VALUE_INTEGER, .min = 1, .max = MAX_NODES)};

static const struct key traffic_keys[] = {
    {"pattern", VALUE_CHOICE, KEY_REQUIRED | KEY_SELECTS, .help = "who sends to whom",
     .choice = pattern_name, TRAFFIC(pattern), .read = read_pattern},
    {"test", VALUE_CHOICE, KEY_REQUIRED, .help = "the tool that it follows", .only_for = PERFTEST,
     .choice = test_name, TRAFFIC(test), .read = read_test},
    {"algorithm", VALUE_CHOICE, .help = "how the ranks exchange their data", .fallback = "ring",
     .only_for = COLLECTIVE_PATTERNS, .choice = algorithm_name, TRAFFIC(algorithm),
     .read = read_algorithm},
    {"mode", VALUE_CHOICE, .help = "whether IP packets go by UD or by RC", .fallback = "datagram",
     .only_for = IPOIB, .choice = ipoib_mode_name, TRAFFIC(ipoib.mode)},
    {"pairs", VALUE_LIST, KEY_REQUIRED, .help = "the flows, each [FROM, TO]",
     .only_for = PAIRED_PATTERNS, .read = read_pairs, .min = 1,
     .entry = SHAPE(VALUE_LIST, TWO_ENTRIES)},
    {"to", VALUE_TEXT, KEY_REQUIRED, .help = "the host that the others send to",
     .only_for = ONLY(PATTERN_INCAST), TRAFFIC(hub), .read = read_host},
    {"from", VALUE_TEXT, KEY_REQUIRED, .help = "the host that sends to the others",
     .only_for = ONLY(PATTERN_OUTCAST), TRAFFIC(hub), .read = read_host},
    {"placement", VALUE_CHOICE, .help = "how its hosts are chosen and ordered",
     .fallback = "packed", .only_for = ~(uint32_t)PAIRED_PATTERNS, .choice = placement_name,
     TRAFFIC(placement)},
    {"servers", VALUE_LIST, KEY_REQUIRED,
     .help = "the hosts that answer, as names, globs or ranges, or a number of unused ones",
     .only_for = CALL_PATTERNS, .read = read_servers, .also = &name_or_count},
    {"hosts", VALUE_LIST,
     .help = "the hosts that take part, as names, globs or ranges, or a number of unused ones",
     .fallback = "*", .only_for = ~(uint32_t)PAIRED_PATTERNS, .read = read_traffic_hosts,
     .also = &name_or_count},
    {"by", VALUE_INTEGER, KEY_REQUIRED, .help = "how far along the hosts each one sends",
     .only_for = ONLY(PATTERN_SHIFT), .read = read_shift},
    {"op", VALUE_CHOICE, .help = "the operation", .fallback = "write", .only_for = PLAIN_PATTERNS,
     .choice = op_name, .alias = verbs_op_name, PREFIXES("IBV_WR_"), TRAFFIC(op), .read = read_op},
    {"op", VALUE_CHOICE, .help = "what the clients ask for", .fallback = "write",
     .only_for = ONLY(PATTERN_STORAGE), .choice = storage_op_name, TRAFFIC(storage_op)},
    {"size", VALUE_SIZE, KEY_PRESET, .help = "the payload of each message",
     .only_for = PLAIN_PATTERNS | CALL_PATTERNS, .max = WIRE_MAX_MESSAGE_BYTES,
     .section = &sizes_section, TRAFFIC(size_bytes), .read = read_size},
    {"size", VALUE_SIZE, KEY_PRESET, .help = "the payload of each message",
     .only_for = PERFTEST | IPOIB, .min = 1, .max = WIRE_MAX_MESSAGE_BYTES, TRAFFIC(size_bytes),
     .read = read_size},
    {"size", VALUE_SIZE, KEY_PRESET, .help = "the whole buffer, as nccl-tests gives it",
     .only_for = COLLECTIVE_PATTERNS, .min = 1, .max = MAX_COLLECTIVE_BYTES, TRAFFIC(size_bytes)},
    {"reply_size", VALUE_SIZE, KEY_PRESET, .help = "the payload of each reply",
     .only_for = CALL_PATTERNS, .max = WIRE_MAX_MESSAGE_BYTES, .section = &sizes_section,
     TRAFFIC(reply_bytes), .read = read_reply_size},
    {"service_time", VALUE_TIME, .help = "how long a server takes over a call", .fallback = "0",
     .only_for = CALL_PATTERNS, .max = 1000 * PS_PER_S, TRAFFIC(service_ps)},
    {"load", VALUE_REAL, KEY_NO_DEFAULT | KEY_ABOVE_MIN,
     .help = "the share of its link that each requester asks for", .excludes = "rate",
     .only_for = PLAIN_PATTERNS | CALL_PATTERNS, .real_max = 1, TRAFFIC(load)},
    {"rate", VALUE_REAL, KEY_NO_DEFAULT | KEY_ABOVE_MIN,
     .help = "each requester's arrivals in a second, or their payload as a rate",
     .only_for = PLAIN_PATTERNS | CALL_PATTERNS, .real_max = 1e10, TRAFFIC(arrivals_per_second),
     .read = read_rate, .also = SHAPE(VALUE_RATE, .min = 1)},
    {"count", VALUE_INTEGER, .help = "the messages of each flow, or the operations",
     .fallback = "1", .only_for = ~(uint32_t)PERFTEST, COUNT_KEY},
    {"count", VALUE_INTEGER, KEY_PRESET, .help = "the iterations", .only_for = PERFTEST, COUNT_KEY},
    {"duration", VALUE_TIME, .help = "how long to keep posting", .min = 1, .max = TIME_MAX_PS,
     TRAFFIC(duration_ps)},
    {"depth", VALUE_INTEGER, KEY_PRESET, .help = "the messages outstanding on each QP", .min = 1,
     .max = MAX_QUEUE_DEPTH, TRAFFIC(depth)},
    {"qps", VALUE_INTEGER, .help = "the QPs of each flow", .fallback = "1",
     .only_for = ~(uint32_t)IPOIB, .min = 1, .max = MAX_CONNECTIONS, TRAFFIC(qps),
     .read = read_qps},
    {"start", VALUE_TIME, .help = "when posting starts", .fallback = "0", .max = TIME_MAX_PS,
     TRAFFIC(start_ps)},
    {"background", VALUE_BOOLEAN, .help = "whether the run may end before it does",
     .fallback = "false", TRAFFIC(background)},
    {"threads", VALUE_INTEGER, .help = "the threads that post and poll on each host",
     .fallback = "1", .only_for = ~(uint32_t)(PERFTEST | IPOIB), .min = 1, .max = MAX_THREADS,
     TRAFFIC(threads)},
    {"events", VALUE_BOOLEAN, .help = "whether threads sleep until a completion, and do not poll",
     .fallback = "false", .only_for = ~(uint32_t)IPOIB, TRAFFIC(uses_events), .read = read_events},
    {"post_list", VALUE_INTEGER, .help = "the requests in one call that posts", .fallback = "1",
     BATCH_KEY, TRAFFIC(post_list), .read = read_batch},
    {"relaxed_ordering", VALUE_BOOLEAN, .help = "whether its buffers are registered so",
     .fallback = "true", TRAFFIC(is_relaxed)},
    {"connection", VALUE_OBJECT, .help = "the attributes of its connections",
     .section = &connection_section, .read = read_traffic_connection},
    {"cq_mod", VALUE_INTEGER, KEY_PRESET, .help = "the requests for each one that is signalled",
     BATCH_KEY, TRAFFIC(cq_mod), .read = read_batch},
    {"inline", VALUE_SIZE, KEY_PRESET, .help = "the largest payload that is posted inline",
     .only_for = ~(uint32_t)IPOIB, .max = MAX_INLINE_BYTES, TRAFFIC(inline_bytes),
     .read = read_inline},
    {"chunk", VALUE_SIZE, KEY_PRESET, .help = "the most payload in one message of a collective",
     .only_for = COLLECTIVE_PATTERNS, .min = 1, .max = WIRE_MAX_MESSAGE_BYTES,
     TRAFFIC(chunk_bytes)},
    {"mtu", VALUE_SIZE, KEY_PRESET, .help = "the largest IP packet", .only_for = IPOIB,
     .min = IPOIB_LEAST_MTU_BYTES, .max = IPOIB_CONNECTED_MTU_BYTES, TRAFFIC(ipoib.mtu_bytes),
     .read = read_ipoib_mtu},
    {"window", VALUE_SIZE, .help = "the most payload that a flow has unacknowledged",
     .fallback = "1MiB", .only_for = IPOIB, .min = 1, .max = MAX_WINDOW_BYTES,
     TRAFFIC(ipoib.window_bytes), .read = read_ipoib_window},
    {"tcp_timeout", VALUE_TIME, .help = "how long a flow first waits before it resends",
     .fallback = "200ms", .word = "none", .word_value = TIME_NEVER, TIMEOUT_KEY,
     TRAFFIC(ipoib.tcp_timeout_ps)},
    {"arp_timeout", VALUE_TIME, .help = "how long a host waits for an ARP reply", .fallback = "1s",
     TIMEOUT_KEY, TRAFFIC(ipoib.arp_timeout_ps)},
};
const struct section traffic_section = {KEYS(traffic_keys), .finish = finish_entry};

static cJSON *read_traffic_entry(struct reader *reader, const struct key *key,
                                 const struct item *item, void *target)
{
    struct scenario *scenario = target;
    struct traffic_description *traffic = &scenario->traffic[scenario->traffic_count++];
    /* perftest has no key for threads: each pair is a process at either end. */
    *traffic = (struct traffic_description){.name = item->name,
                                            .size_bytes = USUAL_SIZE_BYTES,
                                            .depth = USUAL_DEPTH,
                                            .post_list = 1,
                                            .cq_mod = 1,
                                            .threads = MAX_THREADS};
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

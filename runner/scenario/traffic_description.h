/* One entry of a scenario's `traffic`. */
#ifndef IBTWIN_RUNNER_SCENARIO_TRAFFIC_DESCRIPTION_H
#define IBTWIN_RUNNER_SCENARIO_TRAFFIC_DESCRIPTION_H

#include "runner/scenario/connection_description.h"
#include "runner/scenario/ipoib_description.h"

enum traffic_pattern {
    PATTERN_PAIRS,
    PATTERN_PERMUTATION,
    PATTERN_SHIFT,
    PATTERN_INCAST,
    PATTERN_OUTCAST,
    PATTERN_ALL_TO_ALL,
    PATTERN_UNIFORM,
    PATTERN_PERFTEST,
    PATTERN_RPC,
    PATTERN_STORAGE,
    PATTERN_ALLREDUCE,
    PATTERN_ALLGATHER,
    PATTERN_REDUCE_SCATTER,
    PATTERN_BROADCAST,
    PATTERN_IPOIB,
};

/* Sets of patterns, a bit for each. */
enum {
    PLAIN_PATTERNS = (1 << PATTERN_PERFTEST) - 1,
    CALL_PATTERNS = 1 << PATTERN_RPC | 1 << PATTERN_STORAGE,
    COLLECTIVE_PATTERNS = 1 << PATTERN_ALLREDUCE | 1 << PATTERN_ALLGATHER |
                          1 << PATTERN_REDUCE_SCATTER | 1 << PATTERN_BROADCAST,
    PAIRED_PATTERNS = 1 << PATTERN_PAIRS | 1 << PATTERN_PERFTEST | 1 << PATTERN_IPOIB,
    HUB_PATTERNS = 1 << PATTERN_INCAST | 1 << PATTERN_OUTCAST,
};

enum traffic_op {
    TRAFFIC_WRITE,
    TRAFFIC_READ,
    TRAFFIC_SEND,
    TRAFFIC_FETCH_ADD,
};

/* Each four are in the order of enum traffic_op. */
enum perftest_test {
    TEST_WRITE_BW,
    TEST_READ_BW,
    TEST_SEND_BW,
    TEST_ATOMIC_BW,
    TEST_WRITE_LAT,
    TEST_READ_LAT,
    TEST_SEND_LAT,
    TEST_ATOMIC_LAT,
};

enum collective_algorithm {
    ALGORITHM_RING,
    ALGORITHM_TREE,
    ALGORITHM_RECURSIVE_DOUBLING,
};

enum placement {
    PLACEMENT_PACKED,
    PLACEMENT_RANDOM,
};

enum size_shape {
    SIZES_UNIFORM,
    SIZES_EXPONENTIAL,
    SIZES_LOGNORMAL,
    SIZES_WEIGHTED,
    SIZES_CDF,
};

struct size_point {
    uint64_t bytes;
    double share; /* of the messages, at this point and those before it */
};

struct size_distribution {
    enum size_shape shape;
    uint64_t min_bytes, max_bytes;
    uint64_t scale_bytes; /* an exponential's mean or a lognormal's median, before the cut at max */
    double sigma;
    struct size_point *points;
    uint32_t point_count;
    double mean_bytes;
};

/* NVMe over Fabrics: a submission queue entry, and a completion queue entry. */
enum {
    STORAGE_COMMAND_BYTES = 64,
    STORAGE_RESPONSE_BYTES = 16,
};

struct traffic_description {
    const char *name;
    enum traffic_pattern pattern;
    struct host_list hosts; /* unless it has `pairs`; without `hub` and `servers`; in rank order */
    struct host_list servers;
    struct host_list members; /* all that take part, in rising order */
    enum placement placement;
    struct host_pair *pairs;
    uint32_t pair_count;
    uint32_t shift_by; /* from 1 to hosts.count - 1 */
    uint32_t hub;      /* incast's `to`, or outcast's `from` */
    enum perftest_test test;
    enum collective_algorithm algorithm;

    /* An open loop has one of these, for each requester. */
    double load, arrivals_per_second, offered_gbps;

    enum traffic_op op;               /* what a flow's `from` posts */
    enum traffic_op storage_op;       /* what the client asks for: a write or a read */
    uint64_t size_bytes, reply_bytes; /* of a distribution, its rounded mean */
    const struct size_distribution *sizes, *reply_sizes; /* NULL for one size */
    uint64_t chunk_bytes;
    uint64_t service_ps;
    uint64_t count;       /* for each flow, sender of uniform or collective; 0 with a duration */
    uint64_t duration_ps; /* 0 with a count */
    uint64_t start_ps;
    uint32_t depth, qps;
    uint64_t most_connections; /* exact, but for collectives and uniform traffic */
    uint32_t inline_bytes, post_list, cq_mod, threads;
    bool uses_events, is_relaxed;
    bool background;
    struct connection_attributes connection;
    struct ipoib_description ipoib;
};

static inline bool traffic_is_among(const struct traffic_description *traffic, uint32_t patterns)
{
    return patterns >> traffic->pattern & 1;
}

static inline bool traffic_is_collective(const struct traffic_description *traffic)
{
    return traffic_is_among(traffic, COLLECTIVE_PATTERNS);
}

static inline bool traffic_is_open_loop(const struct traffic_description *traffic)
{
    return traffic->load > 0 || traffic->arrivals_per_second > 0 || traffic->offered_gbps > 0;
}

static inline bool traffic_is_latency_test(const struct traffic_description *traffic)
{
    return traffic->pattern == PATTERN_PERFTEST && traffic->test >= TEST_WRITE_LAT;
}

/* Whether the requester's operation is answered with data, and counts against its Read depth. */
static inline bool traffic_fetches(const struct traffic_description *traffic)
{
    return traffic->op == TRAFFIC_READ || traffic->op == TRAFFIC_FETCH_ADD;
}

static inline bool traffic_is_ping_pong(const struct traffic_description *traffic)
{
    return traffic_is_latency_test(traffic) && !traffic_fetches(traffic);
}

/* Whether the servers Read their clients' data. */
static inline bool traffic_is_storage_write(const struct traffic_description *traffic)
{
    return traffic->pattern == PATTERN_STORAGE && traffic->storage_op == TRAFFIC_WRITE;
}

/* The messages, or calls, that one QP may have outstanding. */
static inline uint32_t traffic_window(const struct traffic_description *traffic)
{
    return traffic_is_latency_test(traffic) ? 1 : traffic->depth;
}

/* perftest's iterations are for each QP, and other counts are shared among a flow's. */
static inline uint64_t traffic_flow_messages(const struct traffic_description *traffic)
{
    return traffic->count * (traffic->pattern == PATTERN_PERFTEST ? traffic->qps : 1);
}

/* A flow's messages go round its QPs, so a few of them leave the last QPs idle. */
static inline uint32_t traffic_busy_qps(const struct traffic_description *traffic)
{
    return traffic->count && !traffic_is_collective(traffic)
               ? (uint32_t)min_u64(traffic->qps, traffic_flow_messages(traffic))
               : traffic->qps;
}

/* Where a host that takes part is in `members`. */
static inline uint32_t traffic_member_place(const struct traffic_description *traffic,
                                            uint32_t host)
{
    uint32_t place = 0;
    for (uint32_t end = traffic->members.count; end - place > 1;) {
        uint32_t middle = (place + end) / 2;
        *(traffic->members.hosts[middle] <= host ? &place : &end) = middle;
    }
    return place;
}

#endif

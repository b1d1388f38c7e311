/* A scenario as plain C: validated, with every default filled in and every name resolved. */
#ifndef IBTWIN_RUNNER_SCENARIO_DESCRIPTION_H
#define IBTWIN_RUNNER_SCENARIO_DESCRIPTION_H

#include "fabric/routing/routing.h"
#include "fabric/topology/topology.h"
#include "hca/profiles/profile.h"
#include "model/findings.h"

/* An optional number that the scenario leaves open. */
#define UNSET UINT32_MAX

/* Hosts as node numbers, with none twice. */
struct host_list {
    uint32_t *hosts;
    uint32_t count;
};

struct host_pair {
    uint32_t from, to;
};

/* The attributes of one end of a connection, under their verbs names. */
struct connection_end {
    uint32_t path_mtu;
    uint32_t sl;
    uint32_t sq_psn;
    uint32_t rq_psn; /* UNSET for the peer's sq_psn */
    uint32_t timeout, retry_cnt;
    uint32_t max_rd_atomic, max_dest_rd_atomic;
    uint32_t max_send_wr;
};

struct connection_attributes {
    struct connection_end usual;
    const struct connection_end **by_host; /* NULL without `at`; else an entry for every host */
};

static inline const struct connection_end *
connection_end_at(const struct connection_attributes *attributes, uint32_t host)
{
    return attributes->by_host ? attributes->by_host[host] : &attributes->usual;
}

enum traffic_pattern {
    PATTERN_PAIRS,
    PATTERN_PERMUTATION,
    PATTERN_SHIFT,
    PATTERN_INCAST,
    PATTERN_OUTCAST,
    PATTERN_ALL_TO_ALL,
    PATTERN_UNIFORM,
};

enum traffic_op {
    TRAFFIC_WRITE,
    TRAFFIC_READ,
    TRAFFIC_SEND,
};

struct traffic_description {
    const char *name;
    enum traffic_pattern pattern;
    struct host_list hosts; /* every pattern but pairs; without `hub` for incast and outcast */
    struct host_pair *pairs;
    uint32_t pair_count;
    uint32_t shift_by; /* from 1 to hosts.count - 1 */
    uint32_t hub;      /* incast's `to`, or outcast's `from` */
    double load;       /* uniform */
    enum traffic_op op;
    uint64_t size_bytes;
    uint64_t count;       /* for each flow, or for each sender of uniform; 0 with a duration */
    uint64_t duration_ps; /* 0 with a count */
    uint64_t start_ps;
    uint32_t depth, qps;
    struct connection_attributes connection;
};

/* Packets as adapters send them. A field that is UNSET matches any. */
struct packet_filter {
    uint32_t from;      /* a host */
    uint32_t traffic;   /* an index into the scenario's traffic, from the key `connection` */
    uint32_t operation; /* an enum wire_operation */
    uint32_t psn;
    uint64_t nth; /* from 1; 0 to hit each match with `probability` */
    double probability;
};

enum fault_kind {
    FAULT_DROP,
};

struct fault_description {
    enum fault_kind kind;
    struct packet_filter filter;
};

struct host_description {
    const struct hca_profile *hca;
};

struct scenario {
    const char *file_name; /* for error messages only: no result may depend on it */
    const char *description;
    uint64_t seed;
    uint64_t time_limit_ps; /* TIME_NEVER for none */

    struct topology topology;
    enum routing_engine routing;
    uint64_t switch_latency_ps, switch_buffer_bytes;
    struct host_description *hosts; /* one for each host of the topology */

    struct traffic_description *traffic;
    uint32_t traffic_count;
    struct fault_description *faults;
    uint32_t fault_count;

    struct findings findings; /* what the reader noticed */

    struct arena arena;
    struct scenario_document *document; /* the reader's own */
};

#endif

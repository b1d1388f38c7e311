/* The parts of a scenario. Each has a file, and a row in the table of scenario.c. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTIONS_H
#define IBTWIN_RUNNER_SCENARIO_SECTIONS_H

#include "runner/scenario/keys.h"
#include "runner/scenario/scenario.h"

/* A buffer must have room for a packet's headers beside its payload. */
#define HEADROOM_BYTES 64
#define MIN_MTU_BYTES 256
#define BUFFER_RANGE .min = MIN_MTU_BYTES + HEADROOM_BYTES, .max = 1 << 30
#define MAX_QUEUE_DEPTH (1 << 20)

struct scenario_document {
    cJSON *resolved;
    struct attachment topology_file;
    struct hca_profile hca; /* of the hosts that `hosts` does not name */
    struct name_index traffic_names;
    uint64_t connection_count;
    uint32_t largest_mtu_bytes;
    /* For host_set.c: a host is in the current set if its mark is the set's. */
    uint32_t *host_marks, mark;
    uint32_t *hosts_found;
};

extern const struct section scenario_section, fabric_section, hca_section, host_section,
    traffic_section, connection_section, fault_section, bounds_section, variant_section;

/* The readers of top-level keys. Their target is the scenario. */
key_reader read_fabric, read_hca, read_hosts, read_traffic, read_faults, read_expect;

/* Checks an `expect` whose params have not been put in. */
key_reader check_expect;

/* For the hosts that take part in a traffic entry. */
cJSON *read_connection(struct reader *reader, const struct item *item, struct host_list hosts,
                       uint32_t depth, struct connection_attributes *attributes);

/* Refuses a buffer that could never hold a whole packet. */
bool check_buffers(struct reader *reader, const struct item *root);

#endif
